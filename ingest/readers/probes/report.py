"""The report of `kernbench probe`. Its own verdicts, percentages and sweeps are not read: they are computed again."""

import re
from dataclasses import dataclass, field

from counterhouse.catalog.topology import Breakdown, Hop
from counterhouse.ingest.readers.base import Case, Reject
from counterhouse.ingest.readers.probes.cases import NUMBER, nodes_of, number, rounding

_HEADING = r"(?<!=)=++ *+((?>[^=\n]*?Latency)[^=\n]*?)data=(\d{1,20}) ?B\) *="
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ROUTE = re.compile(r"\[([^\]]{2,})\].*")
_PATH = re.compile(r"(?:Leg ?\d+|Path|Fwd)\b[^:]*:(.+)")
_TRACE = re.compile(r"(\S+) .*trace.*:")
_HOP = re.compile(r"(\d{1,30}(?:\.\d+)?) ?ns\s+(\S+)(.*)")
_LEGS = {"Forward": "command", "Reverse": "data"}
_NEEDED = ("Actual", "Ovhd", "Drain", "Wire", "BN.BW")


def is_report(content: bytes) -> bool:
    return b"=" in content and b"data=" in content and bool(re.search(_HEADING.encode(), content))


def read_report(text: str, rejects: list[Reject]) -> list[list[Case]]:
    """Returns the cases of each report in a file."""
    reports = [_Report()]
    for line, printed in enumerate(text.split("\n"), 1):
        row = _COLOUR.sub("", printed).strip()
        if heading := re.search(_HEADING, row):
            if reports[-1].in_routes or heading[0] in reports[-1].headings:
                reports.append(_Report())
            reports[-1].open_table(heading)
        elif row:
            try:
                reports[-1].read(row, line)
            except ValueError as error:
                rejects.append(Reject(line, str(error)))
    last, lines = reports[-1], text.count("\n")
    if last.in_table and (not last.table_has_rows or (last.cases[-1].line > lines and not text.endswith(("%", "-")))):
        rejects.append(Reject(lines + 1, f"the report is cut off within its {last.kind} table"))
    return [report.cases for report in reports]


@dataclass
class _Report:
    cases: list[Case] = field(default_factory=list)
    headings: set[str] = field(default_factory=set)
    kind: str = ""
    size: float = 0
    in_table: bool = False
    table_has_rows: bool = False
    columns: list[str] = field(default_factory=list)  # those after the case and its target
    in_routes: bool = False
    routed: list[Case] = field(default_factory=list)
    leg: str = "data"

    def open_table(self, heading: re.Match[str]) -> None:
        self.headings.add(heading[0])
        first_word = heading[1].split()[0].lower()
        self.kind, self.size = "dma" if first_word == "pe" else first_word, float(heading[2])
        self.in_table, self.table_has_rows, self.columns = True, False, []

    def read(self, row: str, line: int) -> None:
        cells = row.split()
        if row.startswith(("ROUTE DETAILS", "BW Saturation")):
            self.in_table, self.in_routes = False, row.startswith("ROUTE")
        elif self.in_routes:
            self._read_route(row)
        elif cells[0] == "Case" and "Actual" in cells:
            self.in_table, self.columns = True, cells[2:]
        elif self.in_table and _looks_like_case(cells):
            self.cases.append(self._case(cells, line))
            self.table_has_rows = True

    def _case(self, cells: list[str], line: int) -> Case:
        if lacking := [name for name in _NEEDED if name not in self.columns]:
            raise ValueError(f"{cells[0]} is under no heading with the column {lacking[0]}")
        if len(cells) < len(self.columns) + 2:
            raise ValueError(f"{cells[0]} has {len(cells)} fields, and its heading has {len(self.columns) + 2}")
        row = dict(zip(self.columns, cells[-len(self.columns) :], strict=True))
        actual, overhead, drain, wire = (number(name, row[name]) for name in _NEEDED[:4])
        bottleneck = None if row["BN.BW"] == "-" else number("BN.BW", row["BN.BW"])
        slack = rounding(row["Actual"]) + rounding(row["Ovhd"]) + rounding(row["Wire"]) + rounding(row["Drain"])
        if bottleneck is not None and drain and abs(self.size / drain - bottleneck) <= rounding(row["BN.BW"]):
            # Both are rounded. Where the bandwidth does not give the drain back, the drain has more of the digits.
            fits = bottleneck and abs(self.size / bottleneck - drain) <= rounding(row["Drain"])
            bottleneck = bottleneck if fits else self.size / drain
        return Case(
            name=cells[0],
            line=line,
            kind=self.kind,
            hops=number("Hops", row["Hops"]) if "Hops" in row else None,
            size=self.size,
            latency_ns=actual,
            rounding_ns=slack,
            printed=Breakdown(wire, overhead, bottleneck or None),
            printed_drain_ns=drain,
        )

    def _read_route(self, row: str) -> None:
        if found := _ROUTE.fullmatch(row):
            self.routed = [case for case in self.cases if case.name == found[1]]
        elif found := _PATH.fullmatch(row):
            nodes = nodes_of(found[1])
            for case in self.routed:  # a leg starts where the last one ended
                case.path += nodes[1:] if case.path[-1:] == nodes[:1] else nodes
        elif found := _HOP.fullmatch(row):
            for case in self.routed:
                case.trace.append(Hop(self.leg, found[2], float(found[1]), "<BN" in found[3]))
        elif found := _TRACE.fullmatch(row):
            self.leg = _LEGS.get(found[1], "data")


def _looks_like_case(cells: list[str]) -> bool:
    """Tells a case's row from the verdicts, notes and other programs' output around it."""
    numbers = sum(bool(NUMBER.fullmatch(cell.rstrip("%"))) for cell in cells)
    return cells[0].startswith(("h2d-", "d2h-", "pe-")) or (numbers >= 5 and cells[0][0] not in "[*")
