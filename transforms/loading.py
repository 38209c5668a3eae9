"""Loads a batch's runs, samples and readings into DuckDB, with numbers in place of names.

SQL joins and groups small integers many times faster than text. A run, a sample, a scope of a run, a series (a printed
event on one platform) and a counter (a series in one scope) each get a number that is unique in the batch.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from counterhouse.catalog.model import Catalog, Platform
from counterhouse.common.arrays import Floats, Ints, factorize, factorize_together, floats, nullable, sorted_distinct
from counterhouse.common.threads import batches
from counterhouse.ingest.readers.nvidia.dcgm import enclosing_gpus
from counterhouse.ingest.readers.perf_stat.scopes import enclosing_cgroups, is_in_scope, socket_of
from counterhouse.transforms.binding import Series, events_named, unit_factor
from counterhouse.warehouse.engine import Session
from counterhouse.warehouse.schemas import FLAG, ID, NUMBER, READINGS, TEXT, Row, conformed, rows_table, schema

_READINGS_PER_INSERT = 1_500_000
_SCOPE_BITS = 32  # a row's key is its sample, followed by its scope
_READINGS = schema(
    counter=ID, sample_id=ID, value=NUMBER, percent=NUMBER, running_s=NUMBER, is_supported=FLAG, is_printed=FLAG
)
_ENCLOSING_SCOPES = {"cgroup": enclosing_cgroups, "gpu": enclosing_gpus}
_SERIES = schema(
    series=ID,
    **dict.fromkeys(("event", "event_group", "unit", "core_type", "core_event", "mode"), TEXT),
    known_as=pa.list_(TEXT),  # the catalog's names for it
    unit_factor=NUMBER,
    **dict.fromkeys(
        ("is_per_cpu", "is_one_box", "is_duration", "is_time", "is_level", "never_zero", "should_vary"), FLAG
    ),
)


@dataclass
class Numbering:
    """What the numbers in DuckDB's tables stand for."""

    runs: list[Row]
    samples: pa.Table  # as given, with `sample_id`
    series: list[tuple[Series, bool]]  # each with whether it is a level
    scope_names: list[str]
    scope_run: Ints
    counter_series: Ints
    counter_scope: Ints
    # A row is a sample and a scope that has any reading in it. They are sorted by sample.
    row_keys: Ints
    counted_before: list[int]  # the counters that stored health shows to have a value
    scope_sockets: Floats
    # By sample_id. A sample of no kernel has -1.
    sample: Ints
    kernel: Ints
    duration: Floats
    rounding: Floats

    def by_sample_id(self, values: Floats) -> Floats:
        """A column of `samples`, laid out so that a sample_id is its index."""
        scattered = np.full(len(self.sample), np.nan)
        scattered[self.samples["sample_id"].to_numpy()] = values
        return scattered

    @cached_property
    def row_sample(self) -> Ints:
        return (self.row_keys >> _SCOPE_BITS).astype(np.int32)

    @cached_property
    def row_scope(self) -> Ints:
        return (self.row_keys & (1 << _SCOPE_BITS) - 1).astype(np.int32)

    def rows_of(self, sample_id: Ints, scope: Ints) -> Ints:
        """Most samples have every scope of their run, and then a row's place can be worked out without a search."""
        keys = sample_id.astype(np.int64) << _SCOPE_BITS | scope
        first = self._first_rows.take(sample_id)
        rows = np.minimum(first + scope - self.row_scope.take(first), len(self.row_keys) - 1).clip(0)
        elsewhere = np.flatnonzero(self.row_keys.take(rows) != keys)
        rows[elsewhere] = np.searchsorted(self.row_keys, keys[elsewhere])
        return rows

    @cached_property
    def _first_rows(self) -> Ints:
        return np.searchsorted(self.row_sample, np.arange(self.row_sample.max(initial=0) + 1))


def load(
    session: Session,
    catalog: Catalog,
    runs: pa.Table,
    samples: pa.Table,
    readings: Iterable[pa.Table],
    counter_health: pa.Table | None,
) -> Numbering:
    """Creates the tables runs, samples, series, scopes, scope_rows, given_counters and readings.

    Stored counter health adds the counters whose readings were left out, so that formulas bind as they would with all.
    """
    listed = runs.to_pylist()
    _load_runs(session, catalog, runs)
    loader = _Loader(session, listed, samples)
    for pieces in batches(filter(len, chain(readings, _supplied_readings(listed))), len, _READINGS_PER_INSERT):
        loader.insert(pa.concat_tables(pieces, promote_options="default"))
        pa.default_memory_pool().release_unused()
    return loader.finish(catalog, [] if counter_health is None else loader.add_counters(counter_health))


def _load_runs(session: Session, catalog: Catalog, runs: pa.Table) -> None:
    specs = [
        {"platform": platform, "name": name, "value": spec.quantity and spec.quantity.base}
        for platform in runs["platform"].unique().to_pylist()
        for name, spec in catalog.platforms[platform].specs.items()
    ]
    session.register(
        given_runs=runs.append_column("run", pa.array(range(len(runs)), ID)),
        specs=pa.Table.from_pylist(specs, schema(platform=TEXT, name=TEXT, value=NUMBER)),
    )
    session.table("derive/run_specs")
    session.table("derive/runs")


def _supplied_readings(runs: list[Row]) -> Iterator[pa.Table]:
    common = {"scope": "all", "status": "ok"}
    if rows := [one | common | {"run_id": run["run_id"]} for run in runs for one in run["supplied_readings"]]:
        yield conformed(pa.Table.from_pylist(rows), READINGS.append(READINGS.field("scope").with_name("run_id")))


class _Loader:
    def __init__(self, session: Session, runs: list[Row], samples: pa.Table) -> None:
        self.session, self.runs = session, runs
        self.run_numbers = {run["run_id"]: number for number, run in enumerate(runs)}
        self.checked = [run["checked_events"] and set(run["checked_events"]) for run in runs]
        self.scopes: dict[tuple[int, str], int] = {}
        self.counters: dict[tuple[int, Series], int] = {}  # by scope and series
        self.last_value, self.stated_cpus, self.has_streak = np.zeros(0), np.zeros(0), np.zeros(0, bool)
        self.row_keys: list[Ints] = []
        self._load_samples(samples)
        session.register(piece=_READINGS.empty_table())
        session.execute("CREATE TEMP TABLE readings AS FROM piece")

    def _load_samples(self, samples: pa.Table) -> None:
        codes, run_ids = factorize(samples["run_id"])
        run, number = (
            np.array([self.run_numbers[one] for one in run_ids], np.int32)[codes],
            samples["sample"].to_numpy(),
        )
        # Each run has a spare id before and after its samples, for a tool's own totals and for samples left out.
        self.sizes = np.zeros(len(self.runs), np.int32)
        np.maximum.at(self.sizes, run, number + 1)
        self.first_sample = (np.cumsum(self.sizes + 2) - self.sizes - 1).astype(np.int32)
        sample_id, size = self.first_sample[run] + number, int((self.sizes + 2).sum())
        rounding = np.full(size, np.nan)
        for first, count, own in zip(self.first_sample, self.sizes, self.runs, strict=True):
            if cases := own["cases"][: max(count - own["first_case"], 0)]:
                rounding[first + own["first_case"] :][: len(cases)] = [case["rounding_s"] for case in cases]
        kernel, kernels = factorize_together(pa.array(run), samples["kernel"])
        self.samples = samples.append_column("sample_id", pa.array(sample_id)).append_column("run", pa.array(run))
        self.session.register(
            given_samples=self.samples.select(["sample_id", "run", "sample", "time_s", "duration_s"])
            .append_column("kernel", pc.if_else(samples["kernel"].is_valid(), pa.array(kernel, ID), None))
            .append_column("rounding_s", nullable(rounding[sample_id])),
            kernels=pa.table(
                [pa.array(range(len(kernels)), ID), pa.array([name for _, name in kernels], TEXT)],
                ["kernel", "kernel_name"],
            ),
        )
        self.session.table("derive/samples")
        self.session.table("derive/run_extents")
        kept = self.session.query("SELECT sample_id, sample, coalesce(kernel, -1) AS kernel, duration_s FROM samples")
        self.sample, self.kernel = np.full((2, size), -1, np.int32)
        self.duration, self.rounding = np.full(size, np.nan), rounding
        for by_id, name in ((self.sample, "sample"), (self.kernel, "kernel"), (self.duration, "duration_s")):
            by_id[kept["sample_id"].to_numpy()] = kept[name].to_numpy()
        self.in_window = self.sample >= 0

    def insert(self, readings: pa.Table) -> None:
        """Appends readings counter by counter, so that DuckDB can skip those that a query does not need."""
        readings = readings.unify_dictionaries()
        codes, run_ids = factorize(readings["run_id"])
        run = np.array([self.run_numbers[one] for one in run_ids], np.int32).take(codes)
        sample_id = self.first_sample.take(run) + np.minimum(readings["sample"].to_numpy(), self.sizes.take(run))
        if not (in_window := self.in_window.take(sample_id)).all():
            readings, sample_id = readings.filter(in_window), sample_id[in_window]
        if not len(readings):
            return
        codes, keys = factorize_together(*readings.select(["run_id", "scope", "event", "event_group", "unit"]).columns)
        counter_of, scope_of = np.array([self._numbered(*key) for key in keys], np.int32).T
        order = np.argsort(codes.astype(np.min_scalar_type(len(keys))), kind="stable")
        if (counter_of < 0).any():
            order = order[counter_of[codes[order]] >= 0]
        if len(order):
            own_keys = (sample_id.astype(np.int64) << _SCOPE_BITS | scope_of[codes])[scope_of[codes] >= 0]
            self.row_keys.append(sorted_distinct(own_keys[np.r_[True, own_keys[1:] != own_keys[:-1]]]))
            self._append(readings, order, counter_of[codes[order]], sample_id[order])

    def _numbered(self, run_id: str, scope_name: str, *series: str) -> tuple[int, int]:
        """The counter and its scope, or -1 for an event that is not checked."""
        run = self.run_numbers[run_id]
        if self.checked[run] and series[0] not in self.checked[run]:
            return -1, -1
        scope = self.scopes.setdefault((run, scope_name), len(self.scopes))
        return self.counters.setdefault((scope, Series(*series)), len(self.counters)), scope

    def _append(self, readings: pa.Table, order: Ints, counter: Ints, sample_id: Ints) -> None:
        value, percent, running_ns, cpus = (
            floats(readings[name]).take(order) for name in ("value", "running_pct", "running_ns", "cpus")
        )
        status, statuses = factorize(readings["status"])
        is_supported = np.array([name != "not supported" for name in statuses])[status.take(order)]
        columns = [
            counter,
            sample_id,
            *map(nullable, (value, percent, running_ns / 1e9)),
            is_supported,
            is_in_scope(cpus),
        ]
        self.session.register(piece=pa.table(columns, schema=_READINGS))
        self.session.execute("INSERT INTO readings FROM piece")

        # Finding the counters that ever hold a value for three readings here spares SQL a sort of all the others.
        self._make_room()
        starts = np.flatnonzero(np.r_[True, counter[1:] != counter[:-1]])
        ends, previous = np.r_[starts[1:], len(counter)] - 1, np.roll(value, 1)
        previous[starts] = self.last_value[counter[starts]]
        repeats = (value == previous) & (value > 0)
        follows_a_repeat = np.roll(repeats, 1)
        follows_a_repeat[starts] = True  # it may, at the end of the piece before
        self.has_streak[counter[repeats & follows_a_repeat]] = True
        self.last_value[counter[ends]], self.stated_cpus[counter[ends]] = value[ends], cpus[ends]

    def add_counters(self, counter_health: pa.Table) -> list[int]:
        """Returns those that ever had a value."""
        keys = ["run_id", "scope", "event", "event_group", "unit", "is_counted"]
        _, counters = factorize_together(*counter_health.select(keys).columns) if len(counter_health) else ((), [])
        numbered = [(self._numbered(*key)[0], is_counted) for *key, is_counted in counters]
        return [counter for counter, is_counted in numbered if is_counted]

    def _make_room(self) -> None:
        more = (0, len(self.counters) - len(self.last_value))
        self.last_value, self.stated_cpus, self.has_streak = (
            np.pad(one, more) for one in (self.last_value, self.stated_cpus, self.has_streak)
        )

    def finish(self, catalog: Catalog, counted_before: list[int]) -> Numbering:
        self._make_room()
        scope_run = np.array([run for run, _ in self.scopes], np.int32)
        counter_scope = np.array([scope for scope, _ in self.counters], np.int32)
        keys = [
            (run["platform"], series, series.event in run["levels"])
            for run, (_, series) in zip((self.runs[at] for at in scope_run[counter_scope]), self.counters, strict=True)
        ]
        numbers = {key: at for at, key in enumerate(sorted(set(keys), key=lambda key: (key[1].sort_key(), key[::2])))}
        series_rows = [_series_row(at, catalog.platforms[key[0]], *key[1:]) for key, at in numbers.items()]
        self.session.copy(series=pa.Table.from_pylist(series_rows, _SERIES), **self._scope_tables())
        numbering = Numbering(
            runs=self.runs,
            samples=self.samples,
            series=[(key[1], row["is_level"]) for key, row in zip(numbers, series_rows, strict=True)],
            scope_names=[name for _, name in self.scopes],
            scope_run=scope_run,
            counter_series=np.array([numbers[key] for key in keys], np.int32),
            counter_scope=counter_scope,
            row_keys=sorted_distinct(np.concatenate([np.zeros(0, np.int64), *self.row_keys])),
            counted_before=counted_before,
            scope_sockets=floats(self.session.select("derive/scope_sockets")["sockets"]),
            sample=self.sample,
            kernel=self.kernel,
            duration=self.duration,
            rounding=self.rounding,
        )
        counters = {
            "counter": np.arange(len(keys), dtype=np.int32),
            "run": scope_run[counter_scope],
            "series": numbering.counter_series,
            "scope": counter_scope,
            "stated_cpus": nullable(np.where(self.stated_cpus > 0, self.stated_cpus, np.nan)),
            "has_streak": self.has_streak,
        }
        rows = pa.table({"sample_id": numbering.row_sample, "scope": numbering.row_scope})
        self.session.register(given_counters=pa.table(counters), scope_rows=rows)
        return numbering

    def _scope_tables(self) -> dict[str, pa.Table]:
        scopes, nesting = [], []
        for (run, name), scope in self.scopes.items():
            kind, socket = self.runs[run]["scope_kind"], socket_of(name)
            in_one_socket = (kind == "cpu" and name != "all") or (kind in ("socket", "cgroup") and socket is not None)
            scopes.append((scope, run, name, socket, in_one_socket))
            around = _ENCLOSING_SCOPES[kind](name) if kind in _ENCLOSING_SCOPES else ()
            outer = (self.scopes.get((run, one)) for one in around)
            nesting += [(scope, one) for one in outer if one is not None]
        return {
            "scopes": rows_table(scopes, schema(scope=ID, run=ID, scope_name=TEXT, socket=ID, is_in_one_socket=FLAG)),
            "nesting": rows_table(nesting, schema(inner_scope=ID, outer_scope=ID)),
        }


def _series_row(number: int, platform: Platform, series: Series, is_level: bool) -> Row:
    name, events = series.name, events_named(platform, series)
    is_level = is_level or any(event.level for event in events)
    return {
        "series": number,
        "event": series.event,
        "event_group": series.group,
        "unit": series.unit,
        "core_type": name.pmu if name.on_core_type else None,
        "core_event": f"{name.name}:{name.mode}",
        "mode": name.mode or "",
        "known_as": [event.name for event in events],
        "unit_factor": unit_factor(events[0], series.unit) if events else None,
        "is_per_cpu": name.is_surely_per_cpu,
        "is_one_box": name.is_one_box,
        "is_duration": name.name == "duration_time",
        "is_time": name.name.endswith("_time"),
        "is_level": is_level,
        "never_zero": any(event.never_zero for event in events),
        "should_vary": not is_level and any(not event.steady for event in events),
    }
