"""Finds the events that a formula names among the events that a dump printed."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from counterhouse.catalog.event_names import CLOCKS, EventName
from counterhouse.catalog.model import Computation, Event, Metric, Platform
from counterhouse.catalog.units import parse_unit
from counterhouse.transforms.derive.grid import Layout

_BOTH_LEVELS = "u+k"
_PRINTED_UNITS = {"msec": "ms", "ns": "ns", "joules": "J", "mib": "MiB"}
MODE_NOTES = {"u": "counts user space only (:u)", "k": "counts the kernel only (:k)"}


class Part(NamedTuple):
    """What one PMU adds to a count. Its series are estimates of the same thing, so they are averaged."""

    pmu: str
    series: tuple[int, ...]
    factors: tuple[float, ...]  # from each series' printed unit to base units
    is_new_counter: bool  # false for the kernel's half of a count that was split by privilege level


Source = tuple[Part, ...]


@dataclass(frozen=True)
class Binding:
    sources: dict[str, Source]  # by the catalog's name of the event
    missing: tuple[str, ...]
    mode: str = ""

    def series(self, events: Collection[str] | None = None) -> set[int]:
        sources = [source for name, source in self.sources.items() if events is None or name in events]
        return {index for source in sources for part in source for index in part.series}


class Binder:
    def __init__(self, platform: Platform, layout: Layout, usable: Sequence[bool]) -> None:
        self.platform = platform
        self.series = series = layout.series
        self.ratios_only = layout.ratios_only
        self.usable = [index for index, flag in enumerate(usable) if flag]
        self.modes = ["", _BOTH_LEVELS, *sorted({one.name.mode or "" for one in series} - {""}, reverse=True)]
        self._matches: dict[EventName, list[int]] = {}
        # A #1 or #2 only numbers an event's repeats; it does not say what was counted together.
        self.group_of = [(one.group or "").partition("#")[0] for one in series]
        # Readings in no group come first, and then the group in which the platform knows the most events.
        known = Counter(self.group_of[at] for at in set[int]().union(*map(self.find, platform.events.values())))
        named = sorted(set(self.group_of), key=lambda group: (bool(group), -known[group], group))
        self.groups: list[str | None] = [*named] if self.ratios_only else [*named, None]  # None takes them all

    def choose(self, metric: Metric) -> tuple[Metric, Binding]:
        """The first of a metric's formulas that has its events, or else its main one."""
        bound = [(variant, self.bind(variant)) for variant in metric.variants]
        return next((pair for pair in bound if not pair[1].missing), bound[0])

    def bind(self, computation: Computation) -> Binding:
        """All inputs come from one privilege level, and from one group if any holds them all."""
        if self.ratios_only and computation.events and not computation.is_ratio_of_counts:
            return Binding({}, computation.events)
        events = [self.platform.events[name] for name in computation.events]
        best: Binding | None = None
        for mode in self.modes:
            for group in self.groups:
                sources = {event.name: found for event in events if (found := self._source(event, mode, group))}
                missing = tuple(name for name in computation.events if name not in sources)
                if not missing:
                    for name in computation.limit_events:
                        event = self.platform.events[name]
                        if found := self._source(event, mode, group) or self._source(event, mode, None):
                            sources[name] = found
                    return Binding(self._on_shared_pmus(sources, computation.events), (), mode)
                if best is None or len(missing) < len(best.missing):
                    best = Binding(sources, missing, mode)
        assert best is not None, "there is always one mode and one group"
        return best

    def find(self, event: Event) -> set[int]:
        """An event's series at any privilege level."""
        found = {index for spelling in event.spellings for index in self._matching(spelling)}
        return {
            at for at in found if not event.groups or {self.group_of[at], self.series[at].group} & set(event.groups)
        }

    def _matching(self, spelling: EventName) -> list[int]:
        if spelling not in self._matches:
            self._matches[spelling] = [index for index in self.usable if spelling.matches(self.series[index].name)]
        return self._matches[spelling]

    def _source(self, event: Event, mode: str, group: str | None) -> Source:
        for own_group, spelling in product(event.groups or [group], event.spellings):
            found = [
                at for at in self._matching(spelling) if own_group in (None, self.group_of[at], self.series[at].group)
            ]
            wanted = mode if spelling.mode is None else spelling.mode
            parts = self._parts(event, found, wanted)
            if not parts and (wanted == _BOTH_LEVELS or spelling.mode == ""):
                parts = self._parts(event, found, "")
                user, kernel = self._parts(event, found, "u"), self._parts(event, found, "k")
                if user and kernel and not parts:
                    parts = (*user, *(part._replace(is_new_counter=False) for part in kernel))
            if parts:
                return parts
        return ()

    def _parts(self, event: Event, found: list[int], mode: str) -> Source:
        by_counter: dict[tuple[str, str], list[int]] = defaultdict(list)
        for index in found:
            name = self.series[index].name
            if (name.mode or "") == mode or not name.on_cores or name.name in CLOCKS:
                by_counter[name.pmu, name.name].append(index)
        pmus = {pmu for pmu, _ in by_counter}
        return tuple(
            Part(pmu, tuple(indices), tuple(_factor(event, self.series[index].unit) for index in indices), True)
            for (pmu, _), indices in by_counter.items()
            if not _is_within_total(pmu, pmus)
        )

    def _on_shared_pmus(self, sources: dict[str, Source], required: Collection[str]) -> dict[str, Source]:
        """Two sockets' latency sum over one socket's reads is no latency: inputs from one family of PMUs must agree."""
        families: dict[str, list[set[str]]] = defaultdict(list)
        for name in required:
            pmus = {part.pmu for part in sources[name]}
            if not any(re.search(r"\d$|^cpu_", spelling.pmu) for spelling in self.platform.events[name].spellings):
                families[_family(sources[name][0].pmu)].append(pmus)
        shared = {family: set.intersection(*pmus) for family, pmus in families.items()}
        return {
            name: tuple(part for part in source if part.pmu in shared.get(_family(part.pmu), ())) or source
            for name, source in sources.items()
        }


def _family(pmu: str) -> str:
    return "core types" if EventName(pmu, "", None).on_core_type else re.sub(r"_\d+$", "", pmu)


def _is_within_total(pmu: str, printed: set[str]) -> bool:
    """Whether the dump also prints the sum that this PMU is a part of."""
    return bool(pmu) and ("" in printed or (_family(pmu) != pmu and _family(pmu) in printed))


def _factor(event: Event, printed_unit: str | None) -> float:
    """A value that perf printed with a unit is already converted, and must not be multiplied again."""
    if printed_unit:
        with suppress(ValueError):  # a driver's own unit, such as RPM: the catalog's word then stands
            unit = parse_unit(_PRINTED_UNITS.get(printed_unit.lower(), printed_unit))
            if unit.dimension == event.unit.dimension:
                return unit.factor
    return event.unit.factor
