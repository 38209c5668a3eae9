"""Readings pivoted wide: a row for each sample and scope, and an array of values for each printed event."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from counterhouse.catalog.event_names import EventName, parse_event
from counterhouse.catalog.units import parse_seconds
from counterhouse.transforms.arrays import Floats, Ints, Mask, factorize, factorize_together, floats
from counterhouse.transforms.derive.multiplexing import Counts, undo_multiplexing
from counterhouse.transforms.derive.paths import with_path_figures
from counterhouse.transforms.intake.run import Run
from counterhouse.transforms.readers.base import Case, Caveat, ScopeKind


class Series(NamedTuple):
    """The readings of one printed event."""

    event: str
    group: str | None
    unit: str | None

    @property
    def name(self) -> EventName:
        return parse_event(self.event)


class Layout(NamedTuple):
    """Runs with one layout can be derived together."""

    platform: str
    scope_kind: ScopeKind
    series: tuple[Series, ...]
    counted: tuple[bool, ...]  # whether each series ever has a value
    ratios_only: bool


class Kernels(NamedTuple):
    """The distinct kernels of each run."""

    of_sample: Ints
    run: Ints
    names: list[str]


@dataclass
class Grid:
    layout: Layout
    runs: list[Run]
    caveats: list[list[Caveat]]  # by run
    samples: pa.Table
    sample_run: Ints
    duration: Floats  # by sample
    places: list[str]  # a place is one scope of one run
    place_run: Ints
    row_sample: Ints
    row_place: Ints
    # By series and row:
    printed: Mask
    idle: Mask  # not counted because its target never ran
    value: Floats  # scaled for multiplexing, in the printed unit
    percent: Floats
    share: Floats  # the percent as a fraction, made exact where the running time allows
    running_s: Floats
    # By series and place:
    instances: Floats
    instances_known: Mask

    @cached_property
    def row_run(self) -> Ints:
        return self.sample_run[self.row_sample]

    @cached_property
    def row_duration(self) -> Floats:
        return self.duration[self.row_sample]

    @cached_property
    def place_socket(self) -> Ints:
        """-1 where a scope does not name its socket."""
        return np.array([int(found[1]) if (found := re.match(r"S(\d+)\b", place)) else -1 for place in self.places])

    @cached_property
    def nesting(self) -> tuple[Ints, Ints]:
        """Pairs of a place and another that contains it: cgroups nest, and `all` contains every one."""
        index = {(int(run), place): at for at, (run, place) in enumerate(zip(self.place_run, self.places, strict=True))}
        pairs = [
            (inner, index[run, outer])
            for (run, place), inner in (index.items() if self.layout.scope_kind == "cgroup" else ())
            for outer in _enclosing(place)
            if (run, outer) in index
        ]
        return np.array([pair[0] for pair in pairs], int), np.array([pair[1] for pair in pairs], int)

    @property
    def has_one_scope(self) -> bool:
        """Whether each sample's one row is the whole machine. A dispatch runs on one GPU, however many there are."""
        one_each = len(self.places) == len(self.runs) or self.layout.scope_kind == "gpu"
        return one_each and len(self.row_sample) == len(self.sample_run)

    @cached_property
    def kernels(self) -> "Kernels | None":
        if self.samples["kernel"].null_count:
            return None
        of_sample, pairs = factorize_together(pa.array(self.sample_run), self.samples["kernel"])
        return Kernels(of_sample, np.array([run for run, _ in pairs]), [name for _, name in pairs])

    @cached_property
    def cases(self) -> list[Case]:
        """By sample, for the runs of a probe."""
        if not all(run.facts.cases for run in self.runs):
            return []
        numbers = self.samples["sample"].to_pylist()
        return [self.runs[run].facts.cases[number] for run, number in zip(self.sample_run, numbers, strict=True)]

    def per_run(self, spec: str) -> Floats:
        return np.array([run.spec(spec) for run in self.runs], np.float64)


def pivot(run: Run, samples: pa.Table, readings: pa.Table) -> Grid:
    caveats = list(run.caveats)
    readings = with_path_figures(run, readings) if run.facts.cases else readings
    keep = _in_window(run, samples)
    if not keep.any():
        message = "the window in run.yaml leaves no sample of this run, so it was not applied"
        caveats.append(Caveat(rule="window", message=message, affects="everything"))
    elif not keep.all():
        samples = samples.filter(keep)
    numbers = samples["sample"].to_numpy()
    number = readings["sample"].to_numpy()
    if not (wanted := np.isin(number, numbers) & _of_use(run, readings)).all():
        readings, number = readings.filter(wanted), number[wanted]
    sample = np.searchsorted(numbers, number)
    duration = floats(samples["duration_s"])
    if run.facts.duration_s is None and run.duration_s and len(samples) == 1:
        duration = np.array([run.duration_s])

    codes, keys = factorize_together(readings["event"], readings["event_group"], readings["unit"])
    series = tuple(sorted((Series(*key) for key in keys), key=str))
    position = {one: index for index, one in enumerate(series)}
    column = np.array([position[Series(*key)] for key in keys])[codes]
    place, places = factorize(readings["scope"])
    row_keys, row = np.unique(sample * len(places) + place, return_inverse=True)
    counts = Counts.of(readings, [one.name for one in series], column, places, place, row, duration[sample])
    caveats += undo_multiplexing(counts, run)

    def wide(values: Floats | Mask) -> np.ndarray:
        matrix = np.full((len(series), len(row_keys)), False if values.dtype == bool else np.nan)
        matrix[column, row] = values
        return matrix

    value = wide(counts.value)
    return Grid(
        layout=Layout(
            run.platform.name,
            run.facts.scope_kind,
            series,
            tuple((~np.isnan(value)).any(axis=1).tolist()),
            run.facts.ratios_only,
        ),
        runs=[run],
        caveats=[caveats],
        samples=samples.select(["sample", "time_s", "kernel", "attributes"]),
        sample_run=np.zeros(len(samples), int),
        duration=duration,
        places=places,
        place_run=np.zeros(len(places), int),
        row_sample=row_keys // len(places),
        row_place=row_keys % len(places),
        printed=wide(counts.cpus != 0),  # perf 6.1 prints an uncore event on every core, with 0 CPUs on most
        idle=wide(np.isnan(counts.value) & counts.supported & (counts.percent == 100)),
        value=value,
        percent=wide(counts.percent),
        share=wide(counts.share),
        running_s=wide(counts.running_s),
        instances=counts.instances,
        instances_known=counts.instances_known,
    )


def concatenate(grids: Sequence[Grid]) -> Grid:
    """One grid of many runs that share a layout."""

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(grid, name) for grid in grids], axis=-1)

    def renumbered(name: str, counted: str) -> Ints:
        offsets = np.cumsum([0, *(len(getattr(grid, counted)) for grid in grids)])
        return np.concatenate([getattr(grid, name) + offset for grid, offset in zip(grids, offsets, strict=False)])

    matrices = ("printed", "idle", "value", "percent", "share", "running_s", "instances", "instances_known")
    return Grid(
        layout=grids[0].layout,
        runs=[run for grid in grids for run in grid.runs],
        caveats=[caveats for grid in grids for caveats in grid.caveats],
        samples=pa.concat_tables(grid.samples for grid in grids),
        sample_run=renumbered("sample_run", "runs"),
        places=[place for grid in grids for place in grid.places],
        place_run=renumbered("place_run", "runs"),
        row_sample=renumbered("row_sample", "samples"),
        row_place=renumbered("row_place", "places"),
        **{name: joined(name) for name in ("duration", *matrices)},
    )


def _of_use(run: Run, readings: pa.Table) -> Mask | bool:
    """A GPU dump has thousands of counters, of which formulas read a few dozen. The rest are only stored."""
    if run.facts.scope_kind != "gpu":
        return True
    codes, events = factorize(readings["event"])
    spellings = {spelling.name for event in run.platform.events.values() for spelling in event.spellings}
    globs = [name for name in spellings if "*" in name]
    names = [parse_event(event).name for event in events]
    used = np.array([name in spellings or any(fnmatchcase(name, glob) for glob in globs) for name in names])
    used[0] = True  # so that every dispatch keeps its row
    return used[codes]


def _in_window(run: Run, samples: pa.Table) -> Mask:
    """A sample is in the window if its middle is."""
    window = {key: parse_seconds(text) for key, text in run.settings.window if text}
    if not window or run.facts.cases:
        return np.ones(len(samples), bool)
    time = floats(samples["time_s"])
    middle = time - np.nan_to_num(floats(samples["duration_s"])) / 2
    end = np.fmax.reduce(time) - window.get("skip_last", 0)
    return (middle >= max(window.get("skip_first", 0), end - window.get("last", np.inf))) & (middle <= end)


def _enclosing(scope: str) -> list[str]:
    found = re.fullmatch(r"((?:CPU|N|S)\d\S*) (.+)", scope)
    place, cgroup = (found[1], found[2]) if found else ("", scope)
    steps = [step for step in cgroup.split("/") if step]
    paths = ["/".join(steps[:length]) for length in range(len(steps))]
    outer = [f"{place} {spelling}".strip() for path in paths for spelling in (f"/{path}", path, f"{path}/") if spelling]
    return [] if scope == "all" else [*outer, place or "all"]
