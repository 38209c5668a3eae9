"""Why a metric has no value. One that a run could nearly compute does not vanish silently."""

from dataclasses import dataclass

import numpy as np

from counterhouse.catalog.formula import refs
from counterhouse.catalog.model import GENERIC, Metric
from counterhouse.expectations.findings import span
from counterhouse.expectations.gx import Comparison
from counterhouse.transforms.derive.batch import Derived, Result
from counterhouse.transforms.derive.binding import Binder
from counterhouse.transforms.derive.grid import Grid

NEARLY_ALL = 0.8  # a run with this share of a platform's own events was meant to have them all
NOT_MET = "no sample meets"
NO_DURATION = "the dump holds no elapsed time; record with -I or -e duration_time, or set duration in run.yaml"


@dataclass
class Coverage:
    derived: Derived

    def __post_init__(self) -> None:
        derived, layout = self.derived, self.derived.grid.layout
        self._asked = Binder(derived.platform, layout, [True] * len(layout.series))
        self._used = {
            index for binding in derived.bindings.values() if not binding.missing for index in binding.series()
        }
        portable = derived.grid.runs[0].catalog.platforms[GENERIC].events
        self._own = {name for name, event in derived.platform.expected_events.items() if event != portable.get(name)}
        present = sum(bool(self._asked.find(derived.platform.events[name])) for name in self._own)
        self._has_nearly_all = len(self._own) >= 5 and present >= NEARLY_ALL * len(self._own)
        self._expected = [metric for metric in derived.platform.metrics.values() if self._is_expected(metric)]
        lacking = np.array([len(derived.bindings[metric.name].missing) for metric in self._expected], float)
        self.comparison = Comparison("missing_event", "ceiling", lacking, np.array(0.0))

    def missing(self) -> list[Metric]:
        """The metrics that these runs were evidently meant to give, and cannot."""
        return [metric for metric, failed in zip(self._expected, self.comparison.failed, strict=True) if failed]

    def lost_parts(self, metric: Metric) -> set[int]:
        """Series that would have been added to a metric's counts, had they ever been counted."""
        if all(self.derived.grid.layout.counted):
            return set()
        asked, bound = self._asked.bind(metric), self.derived.bindings[metric.name]
        fewer = [name for name in metric.events if len(asked.sources.get(name, ())) > len(bound.sources[name])]
        return asked.series(fewer)

    def why_missing(self, metric: Metric) -> str:
        platform, series = self.derived.platform, self.derived.grid.layout.series
        if self.derived.binder.ratios_only and all(
            self.derived.binder.find(platform.events[name]) for name in metric.events
        ):
            return "its counters ran for unknown times, so the dump gives only ratios of events counted together"
        causes = []
        for name in self.derived.bindings[metric.name].missing:
            event = platform.events[name]
            if counted := self.derived.binder.find(event):
                causes.append(
                    f"{series[min(counted)].event} does not count the privilege levels that the formula needs"
                )
            elif printed := self._asked.find(event):
                causes.append(f"{series[min(printed)].event} was not counted or is not supported")
            else:
                causes.append(f"the event {' or '.join(event.written)} is missing from the dump")
        return "; ".join(causes)

    def _is_expected(self, metric: Metric) -> bool:
        binding = self.derived.bindings[metric.name]
        if not binding.missing or not self._asked.choose(metric)[1].missing:
            return True
        lacking = [self.derived.platform.events[name] for name in binding.missing]
        if self.derived.binder.ratios_only or any(event.incidental for event in lacking):
            return False
        if all(self.derived.binder.find(event) and event.spellings[0].mode is None for event in lacking):
            return True
        # Nobody collects an event that no metric uses, unless something else went missing.
        orphans = [name for name in binding.sources if binding.series([name]) - self._used]
        metrics = self.derived.platform.metrics.values()
        # An event that serves many metrics, such as cycles, hints at none of them but the most basic.
        telling = [name for name in orphans if sum(name in other.events for other in metrics) <= 3]
        is_basic = bool(orphans) and all(event.never_zero for event in lacking)
        has_orphan = (bool(telling) or is_basic) and 2 * len(lacking) <= len(metric.events)
        return has_orphan or (self._has_nearly_all and set(binding.missing) <= self._own)


def why_null(grid: Grid, result: Result, run: int) -> tuple[str, str]:
    """The rule and the reason, for a metric that has its events and still no value."""
    computation, samples = result.computation, result.samples
    within = span(grid.sample_run, run)
    own = slice(within.start, within.stop)
    for ref in refs(computation.formula, computation.valid_if):
        if np.isnan(samples.operands.columns[ref][own]).all() and ref.kind != "count":
            if ref.kind == "duration":
                return "no_duration", "no dispatch has a duration" if grid.kernels else NO_DURATION
            if samples.operands.complete[own].any():
                return "no_value", f"{ref} is not known for this run"
    if not samples.operands.complete[own].any():
        return "no_value", "its events were never all counted in the same sample and scope"
    if not samples.valid[own].any():
        condition = computation.entry.valid_if if isinstance(computation, Metric) else None
        if condition and any(limit.discards for limit in computation.limits):
            condition += " with a plausible value"
        return (
            "no_value",
            f"{NOT_MET} {f'valid_if: {condition}' if condition else 'the conditions in its formula'}",
        )
    return "no_value", "its formula divides by zero"


def why_no_peak(result: Result, run: int) -> str:
    assert isinstance(result.computation, Metric)
    columns = result.runs.operands.columns
    unknown = [ref for ref in refs(result.computation.peak) if ref not in columns or np.isnan(columns[ref][run])]
    hint = (
        "; give it with --spec or under specs in run.yaml"
        if any(r.kind in ("spec", "sockets") for r in unknown)
        else ""
    )
    return f"{', '.join(map(str, unknown))} is not known{hint}" if unknown else "its formula gives no value"
