"""Checks on the counters themselves: too brief, dead, stuck, overflowed, not counted, or at odds with the clock.

Each probe measures every reading. GX judges each event's worst measure in each run, which is exact for a range rule.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from counterhouse.catalog.model import Affects, Event
from counterhouse.expectations.findings import ERROR, VERDICTS, WARNING, Finding, amount, chosen, extent, finite
from counterhouse.expectations.gx import Comparison
from counterhouse.transforms.arrays import Floats, Mask, any_of, positions, ratio, sum_by
from counterhouse.transforms.derive.batch import Derived
from counterhouse.transforms.derive.grid import Grid

THRESHOLD_SPECS = ("min_running_share", "min_running_time", "max_count_rate", "multiplexing_noise")
WRAPPED = 2.0**60  # no counter gets here by counting; a difference that went below zero does
STUCK_SAMPLES = 5
STUCK_KERNELS = 3
STUCK_MIN_COUNT = 1000  # smaller counts repeat by chance
STUB_SHARE = 0.2  # of the usual interval: perf's last one can be so short that most counters get no turn
CLOCK_TOLERANCE = 1.25


@dataclass
class Probe:
    """One rule over every series of a grid. A measure above 1 is a fault."""

    rule: str
    grid: Grid
    measure: Floats  # by series and row
    describe: Callable[[int, int], str]  # the fault of a series at a row
    level: int = WARNING
    affects: Affects = "everything"
    spreads: bool = False  # to metrics that do not read the series
    comparison: Comparison = field(init=False)

    def __post_init__(self) -> None:
        grid = self.grid
        mean_duration = ratio(
            sum_by(grid.sample_run, grid.duration, len(grid.runs)), np.bincount(grid.sample_run) * 1.0
        )
        stub = (grid.row_duration < STUB_SHARE * mean_duration[grid.row_run]) & (
            self.level == WARNING and not grid.kernels
        )
        starts = np.searchsorted(grid.row_run, np.arange(len(grid.runs)))
        worst = [np.fmax.reduceat(np.where(rows, self.measure, np.nan), starts, axis=1) for rows in (~stub, stub)]
        self.comparison = Comparison("counters", self.rule, "ceiling", np.stack(worst), np.array(1.0))

    @property
    def runs(self) -> Mask:
        """By series and run. A fault in a stub alone marks that sample, and not the run."""
        return self.comparison.failed[0]

    def rows(self, series: list[int]) -> Mask:
        """Those with a fault in any of some series."""
        failed = any_of(self.comparison.failed)
        series = [index for index in series if failed[index].any()]
        return any_of((self.measure[series] > 1) & failed[series][:, self.grid.row_run])

    def findings(self) -> Iterator[Finding]:
        grid = self.grid
        reported = set()
        for series, run in np.argwhere(self.runs):
            event = grid.layout.series[series].event
            if (event, run) in reported:  # an event that was read twice
                continue
            reported.add((event, run))
            rows = chosen(self.measure[series] > 1, grid.row_run, run)
            worst = rows[np.argmax(self.measure[series, rows])]
            samples = len(np.unique(grid.row_sample[rows]))
            yield Finding(
                run_id=grid.runs[run].run_id,
                rule=self.rule,
                severity=VERDICTS[self.level],
                message=f"{event} {self.describe(series, worst)}".replace("{extent}", extent(grid, run, samples)),
                event=event,
                samples=samples,
                scope=grid.places[grid.row_place[worst]],
                worst=finite((grid.percent if self.rule == "brief_running_time" else grid.value)[series, worst]),
            )


def probes(derived: Derived) -> list[Probe]:
    grid = derived.grid
    return [_overflow(grid), _brief(grid), _dead(derived), _stuck(derived), *_uncounted(grid), _timestamps(grid)]


def _flag(mask: Mask) -> Floats:
    return np.where(mask, np.float32(2), np.float32(0))


def _series_of(derived: Derived, wanted: Callable[[Event], bool]) -> Mask:
    found = {
        index for event in derived.platform.events.values() if wanted(event) for index in derived.binder.find(event)
    }
    return np.array([index in found for index in range(len(derived.grid.layout.series))])[:, None]


def _skew(grid: Grid) -> Floats:
    return np.array([run.facts.clock_skew_s for run in grid.runs])[grid.row_run]


def _overflow(grid: Grid) -> Probe:
    per_counter = grid.per_run("max_count_rate")[grid.row_run] * (grid.row_duration + _skew(grid))
    counters = np.where(grid.instances_known, grid.instances, np.nan)[:, grid.row_place]
    measure = np.where(grid.value < 0, WRAPPED, grid.value / np.fmin(WRAPPED, per_counter * counters))

    def describe(series: int, row: int) -> str:
        return f"has overflowed or wrapped{{extent}}: no counter can read {grid.value[series, row]:.4g} in that time"

    return Probe("overflow", grid, measure, describe, ERROR)


def _brief(grid: Grid) -> Probe:
    each_ran_s = grid.running_s / grid.instances[:, grid.row_place]
    shortfall = np.fmax(
        grid.per_run("min_running_share")[grid.row_run] / np.maximum(grid.share, 1e-9),
        grid.per_run("min_running_time")[grid.row_run] / np.maximum(each_ran_s, 1e-12),
    )

    def describe(series: int, row: int) -> str:
        time = f" ({amount(each_ran_s[series, row] * 1e3, 'ms')})" if np.isfinite(each_ran_s[series, row]) else ""
        share = f"{grid.percent[series, row]:g}%" if grid.percent[series, row] else "under 1%"
        return f"had too little running time to trust{{extent}}: multiplexing left it {share} of the time{time}"

    multiplexed = (grid.percent < 100) & ~np.isnan(grid.value)
    return Probe("brief_running_time", grid, np.where(multiplexed, shortfall, 0), describe)


def _dead(derived: Derived) -> Probe:
    grid = derived.grid
    silent = grid.value == 0
    if grid.layout.scope_kind not in ("all", "socket"):  # one CPU or thread may well be idle
        starts = np.searchsorted(grid.row_sample, np.unique(grid.row_sample))
        busy = np.logical_or.reduceat(grid.value > 0, starts, axis=1)
        silent &= ~np.repeat(busy, np.diff(starts, append=len(grid.row_sample)), axis=1)
    moves = np.array([run.facts.moves_between_core_types for run in grid.runs])[grid.row_run]
    silent &= ~(np.array([one.name.on_core_type for one in grid.layout.series])[:, None] & moves)
    dead = silent & _series_of(derived, lambda event: event.never_zero)
    return Probe("dead_counter", grid, _flag(dead), lambda *_: "reads zero{extent}, which it never should: it is dead")


def _stuck(derived: Derived) -> Probe:
    grid = derived.grid
    order = np.argsort(grid.row_place, kind="stable")
    value = grid.value[:, order]
    repeats = (
        (value[:, 1:] == value[:, :-1]) & (value[:, 1:] >= STUCK_MIN_COUNT) & (np.diff(grid.row_place[order]) == 0)
    )
    measure = np.zeros(value.shape, np.float32)
    should_vary = _series_of(derived, lambda event: not event.steady)
    for series in positions(any_of(repeats & should_vary, axis=1)):
        streak = np.cumsum(np.r_[False, ~repeats[series]])
        measure[series, order] = np.bincount(streak)[streak] / (STUCK_SAMPLES - 0.5)
        if grid.kernels:  # one kernel may well repeat itself
            kernels = np.unique(np.stack([streak, grid.kernels.of_sample[grid.row_sample[order]]]), axis=1)[0]
            measure[series, order] = np.bincount(kernels)[streak] / (STUCK_KERNELS - 0.5)
    if grid.kernels and (frozen := any_of(measure > 1)).any():
        # Where a count of time has frozen, a count of work that stands still with it is no coincidence.
        for run in np.unique(grid.row_run[frozen]):
            rows = chosen(frozen, grid.row_run, run)
            still = (grid.value[:, rows] == grid.value[:, rows[:1]]).all(axis=1) & (grid.value[:, rows[0]] > 0)
            measure[np.ix_(still, rows)] = 2

    def describe(series: int, row: int) -> str:
        return f"is stuck at {amount(grid.value[series, row])}{{extent}}, though it should vary: the counter is frozen"

    return Probe("stuck_counter", grid, measure, describe)


def _uncounted(grid: Grid) -> Iterator[Probe]:
    is_counter = np.array([not one.name.name.endswith("_time") for one in grid.layout.series])[:, None]
    blank = grid.printed & np.isnan(grid.value) & is_counter
    others_ran = any_of(~np.isnan(grid.value) & is_counter) & (grid.layout.scope_kind == "all")
    asleep = grid.idle & ~others_ran & (grid.layout.scope_kind in ("all", "thread", "cgroup"))

    def describe(series: int, row: int) -> str:
        if grid.percent[series, row] < 100:
            return "was not counted{extent}: it got no turn on the counters"
        return "was not counted{extent}" if grid.idle[series, row] else "is not supported, or was not counted{extent}"

    yield Probe("not_counted", grid, _flag(blank & ~asleep), describe)
    if grid.layout.scope_kind == "all":
        message = "was not counted{extent}, as its target never ran; rates cover only the samples in which it did"
        yield Probe("idle_target", grid, _flag(blank & asleep), lambda *_: message, affects="rates")


def _timestamps(grid: Grid) -> Probe:
    """duration_time must agree with the sample's length, and one counter cannot run for longer than that."""
    names = [one.name for one in grid.layout.series]
    is_clock = np.array([name.name == "duration_time" for name in names])[:, None]
    one_box = np.array([name.is_one_box for name in names])[:, None]
    own_s = np.where(is_clock, grid.value / 1e9, np.where(one_box, grid.running_s, np.nan))
    longer = own_s / (CLOCK_TOLERANCE * grid.row_duration + _skew(grid))
    shorter = np.where(is_clock & (own_s > 0), grid.row_duration / (CLOCK_TOLERANCE * own_s + _skew(grid)), np.nan)

    def describe(series: int, row: int) -> str:
        own, elapsed = amount(own_s[series, row], "s"), amount(grid.row_duration[row], "s")
        return f"contradicts the timestamps{{extent}}: it ran for {own} in a sample of {elapsed}"

    return Probe("timestamps", grid, np.fmax(longer, shorter), describe, affects="rates", spreads=True)
