"""Intel's Memory Latency Checker: any of its sections, together or alone. A section that comes again starts a run."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from counterhouse.catalog.units import parse_quantity
from counterhouse.ingest.readers.base import Caveat, Dump, Recording, Reject
from counterhouse.ingest.readers.long_text import Text
from counterhouse.ingest.readers.silicon.measurements import (
    DECIMAL,
    Measurement,
    dump_of,
    lines_of,
    number,
    recording,
    timed,
)

LEAST_DRAM_BUFFER = 50e6  # MLC's own buffers are 100 MB or more; people set small ones to measure a cache
_HEADINGS = {
    "idle": "Measuring idle latenc",
    "peak": "Measuring Peak (Injection )?Memory Bandwidths",
    "max": "Measuring Maximum Memory Bandwidths",
    "bandwidth": "Measuring Memory Bandwidths between nodes",
    "loaded": "Measuring Loaded Latencies",
    "transfer": "Measuring cache-to-cache",
    "single": "Each iteration took",
}
_HEADING = re.compile("|".join(f"(?P<{name}>{text})" for name, text in _HEADINGS.items()))
_COLUMNS = re.compile(r"(?i)(writer )?(numa node|socket)((?: \d{1,4})+)")
_MATRIX_ROW = re.compile(rf"\d{{1,4}}( ({DECIMAL}|-))+")
_MIX = re.compile(rf"(?i)(ALL Reads|ALL NT writes|\d+:\d+ [\w -]+?|Stream-triad like) ?: ?({DECIMAL})")
_LOADED_ROW = re.compile(rf"(\d{{1,9}}) ({DECIMAL}) ({DECIMAL})")
_LOCAL_TRANSFER = re.compile(rf"Local Socket \S+ (HITM?) latency ({DECIMAL})")
_LOOKS_LIKE_DATA = re.compile(r"\d+ [-\d]|\d+:\d+ Reads|ALL Reads|Stream-triad|Local Socket")


@dataclass
class _Section:
    name: str
    buffer: float | None
    lines: list[tuple[int, str]] = field(default_factory=list)  # those that are understood are taken out

    @property
    def is_dram(self) -> bool:
        return self.buffer is None or self.buffer >= LEAST_DRAM_BUFFER

    def take(self, pattern: re.Pattern[str]) -> list[tuple[int, re.Match[str]]]:
        found = {at: match for at, text in self.lines if (match := pattern.fullmatch(text))}
        self.lines = [line for line in self.lines if line[0] not in found]
        return list(found.items())


class _Cell(NamedTuple):
    line: int
    node: int
    to_node: int
    value: float
    place: str  # local, remote, or expansion for memory without CPUs
    title: str


def read(text: Text, _companions: Mapping[str, Text]) -> Dump | None:
    if not isinstance(text, bytes) or not (b"Measuring " in text or b"Each iteration took" in text):
        return None
    runs: list[dict[str, _Section]] = [{}]
    for section in _sections(text):
        if section.name in runs[-1]:
            runs.append({})
        runs[-1][section.name] = section
    rejects: list[Reject] = []
    return dump_of(text, [one for sections in runs if (one := _recording(sections, rejects))], rejects)


def _sections(content: bytes) -> list[_Section]:
    sections, buffer, is_open = list[_Section](), None, False
    for at, line in lines_of(content):
        if "Memory Latency Checker" in line:
            buffer, is_open = None, False
        elif size := re.search(r"Using buffer size of (\d{1,15}(?:\.\d{0,20})?) ?([KMG]i?B)", line):
            buffer = parse_quantity(f"{size[1]} {size[2].replace('KB', 'kB')}").base
        elif (heading := _HEADING.search(line)) and heading.lastgroup:
            sections.append(_Section(heading.lastgroup, buffer))
            is_open = True
        if is_open:
            sections[-1].lines.append((at, line))
    return sections


def _recording(sections: dict[str, _Section], rejects: list[Reject]) -> Recording | None:
    found: dict[str, list[Measurement]] = {}
    for name, section in sections.items():
        start, heading = section.lines[0]
        found[name] = list(_READERS[name](section))
        last = max((one.line for one in found[name]), default=start)
        # What follows the last row may be another program's output, unless it is on the very next line.
        damaged = [(at, text) for at, text in section.lines if at <= last + 1 and _LOOKS_LIKE_DATA.match(text)]
        rejects += [Reject(at, f"this row of MLC's is damaged or cut off: {text[:60]}") for at, text in damaged]
        if not (found[name] or damaged or name in ("transfer", "single")):
            rejects.append(Reject(start, f"MLC's section '{heading[:60]}' has no row that can be read"))
    _add_quoted({name: own for name, own in found.items() if sections[name].is_dram})
    small = [name for name, section in sections.items() if not section.is_dram and name != "transfer"]
    message = "its buffer is too small to measure memory, so those cases give no figure of the run"
    caveats = [Caveat(rule="small_buffer", message=message, affects="everything", severity="ok")] if small else []
    measurements = [one for own in found.values() for one in own]
    return recording("mlc", measurements, caveats=caveats) if measurements else None


def _cells(section: _Section) -> list[_Cell]:
    rows, columns, title, are_sockets = [], list[int](), "", False
    for at, text in section.lines:
        if homed := re.search(r"homed in (\w+)", text):
            title = homed[1]
        elif found := _COLUMNS.fullmatch(text):
            columns, are_sockets = list(map(int, found[3].split())), found[2].lower() == "socket"
        elif _MATRIX_ROW.fullmatch(text) and len(cells := text.split()) == len(columns) + 1:
            rows.append((at, int(cells[0]), dict(zip(columns, cells[1:], strict=True)), title))
    taken = {at for at, *_ in rows}
    section.lines = [line for line in section.lines if line[0] not in taken]
    with_cpus = {node for _, node, _, _ in rows}
    # Where rows are sockets and columns are their several nodes, the diagonal is not what is local.
    is_split = are_sockets and len(columns) > len(with_cpus)

    def place(node: int, to_node: int) -> str:
        if is_split:
            return "local" if node == to_node == 0 else "expansion"
        return "local" if node == to_node else "remote" if to_node in with_cpus else "expansion"

    return [
        _Cell(at, node, to_node, number(text), place(node, to_node), title)
        for at, node, values, title in rows
        for to_node, text in values.items()
        if text != "-"
    ]


def _moved(rate: float, section: _Section) -> dict[str, float]:
    return {"bandwidth": rate} | ({"in_dram": 1} if section.is_dram else {})


def _matrix(section: _Section) -> Iterator[Measurement]:
    for cell in _cells(section):
        is_latency, place = section.name == "idle", "dram" if section.is_dram else "l1"
        yield Measurement(
            f"{section.name} {cell.node} to {cell.to_node}",
            f"{section.name}_{cell.place if section.is_dram else 'cached'}",
            cell.line,
            timed(cell.value, place) if is_latency else _moved(cell.value, section),
            {"node": cell.node, "to_node": cell.to_node},
        )


def _mixes(section: _Section) -> Iterator[Measurement]:
    for at, found in section.take(_MIX):
        yield Measurement(f"{section.name} {found[1].lower()}", section.name, at, _moved(number(found[2]), section))


def _loaded(section: _Section) -> Iterator[Measurement]:
    rows = section.take(_LOADED_ROW)
    delays = [int(found[1]) for _, found in rows]
    shortest, longest = min(delays, default=0), max(delays, default=0)
    for (at, found), delay in zip(rows, delays, strict=True):
        latency, rate = number(found[2]), number(found[3])
        # MLC prints zero where it ran no thread to measure the latency.
        readings = _moved(rate, section) | (timed(latency, "dram" if section.is_dram else "l1") if latency else {})
        end = "_most" if delay == shortest else "_least" if delay == longest else ""
        kind = f"loaded{end}" if section.is_dram else "cached"
        yield Measurement(f"loaded, delay {delay}", kind, at, readings, {"delay": delay, "load": rate / 1000})


def _transfers(section: _Section) -> Iterator[Measurement]:
    for at, found in section.take(_LOCAL_TRANSFER):
        quoted = {"cache_to_cache": number(found[2])} if found[1] == "HITM" else {}
        yield Measurement(f"transfer, local {found[1]}", "transfer", at, timed(number(found[2]), "core") | quoted)
    for cell in _cells(section):
        name = f"transfer {cell.node} to {cell.to_node}, homed at the {cell.title or 'writer'}"
        yield Measurement(
            name, "transfer", cell.line, timed(cell.value, "core"), {"node": cell.node, "to_node": cell.to_node}
        )


def _single(section: _Section) -> Iterator[Measurement]:
    for at, found in section.take(re.compile(rf".*Each iteration took .*\( ?({DECIMAL}) ?ns ?\).*")):
        size = {"size": section.buffer} if section.buffer else {}
        yield Measurement("idle", "single", at, timed(number(found[1]), "dram" if section.is_dram else "l1"), size)


def _add_quoted(found: dict[str, list[Measurement]]) -> None:
    """Gives each figure that people quote to the case that it comes from."""

    def of_kind(kind: str, event: str) -> list[Measurement]:
        return [one for own in found.values() for one in own if one.kind == kind and event in one.readings]

    local, rates = of_kind("idle_local", "latency"), of_kind("bandwidth_local", "bandwidth")
    reads = [one for name in ("peak", "max") for one in found.get(name, ()) if one.name.endswith("all reads")]
    for quoted, event, cases in (
        ("idle_local", "latency", local or of_kind("single", "latency")),
        ("idle_remote", "latency", of_kind("idle_remote", "latency")),
        ("slowest_local", "latency", sorted(local, key=lambda one: -one.readings["latency"])),
        ("loaded", "latency", of_kind("loaded_most", "latency")),
        ("peak_reads", "bandwidth", reads),
        ("lowest_local", "bandwidth", sorted(rates, key=lambda one: one.readings["bandwidth"])),
    ):
        for case in cases[:1]:
            case.readings[quoted] = case.readings[event]


_READERS = {
    **dict.fromkeys(("idle", "bandwidth"), _matrix),
    **dict.fromkeys(("peak", "max"), _mixes),
    **{"loaded": _loaded, "transfer": _transfers, "single": _single},
}
