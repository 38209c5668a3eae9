"""Which printed events have to be read again when only some of a run's metrics are stale."""

from collections.abc import Collection

import pyarrow as pa

from counterhouse.catalog.formula import EVENT_KINDS, READING_KINDS
from counterhouse.catalog.model import Catalog, Computation, Platform
from counterhouse.transforms.binding import Series, events_named
from counterhouse.warehouse.engine import transform
from counterhouse.warehouse.schemas import Row


def needed_events(
    runs: pa.Table, counter_health: pa.Table, catalog: Catalog, skipped: Collection[str]
) -> set[str] | None:
    """None for all of them. The stored counter health stands in for the events that are not read."""
    if not all(map(_has_independent_events, runs.to_pylist())):
        return None
    needed = set()
    for row in transform("derive/printed_series", counter_health=counter_health, runs=runs).to_pylist():
        platform = catalog.platforms[row["platform"]]
        computations = _stale_computations(platform, skipped)
        if not all(computation.events for computation in computations):
            return None  # such a formula has a value wherever any event has a reading
        inputs = {ref for computation in computations for ref in computation.refs if ref.kind in EVENT_KINDS}
        names = {ref.name for ref in inputs}
        # The events that count on every CPU show how many counters lie behind the others.
        reads_counters = any(ref.kind not in READING_KINDS for ref in inputs)
        for series in (Series(**columns) for columns in row["series"]):
            is_input = any(event.name in names for event in events_named(platform, series))
            if is_input or (reads_counters and series.name.is_surely_per_cpu):
                needed.add(series.event)
        needed.update(row["first_events"])
    return needed


def _has_independent_events(run: Row) -> bool:
    """Whether an event's counts can be worked out, and its scopes added, without a look at the other events."""
    is_plain = run["scaled"] and not run["moves_between_core_types"] and run["passes"] is None
    return is_plain and run["scope_kind"] not in ("thread", "cgroup")


def _stale_computations(platform: Platform, skipped: Collection[str]) -> list[Computation]:
    stale = [name for name in platform.metrics if name not in skipped]
    names = set[str]().union(*map(platform.context_of, set(stale).union(*map(platform.witnesses_of, stale))))
    checks = [check for check in platform.checks.values() if names.intersection(check.members) or not check.members]
    named = names.union(*(one.named_metrics for one in (*checks, *map(platform.metrics.__getitem__, names))))
    return [*(variant for name in named for variant in platform.metrics[name].variants), *checks]
