"""Parses what ncu prints (details CSV, raw CSV and text) into launches whose values are still text."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from counterhouse.ingest.readers.base import Reject, UnreadableError

CSV_HEADER = re.compile(r'^[ \t,;]*"?ID"? *([,;\t])(?=.*Kernel Name)(?=.*(?:Metric Name|\w__\w))', re.I | re.M)
HEADING = re.compile(
    r"^[ \t]*(?P<kernel>\S.*?)(?:(?<!\s)\s++\([\d, ]+\)x\([\d, ]+\))?(?:, (?P<time>\d{4}-\w+-\d+ [\d:]+))?"
    r"(?P<about>(?:, (?:Context|Stream|Device|CC|Invocations|Block Size|Grid Size) [\d.]+){2,12})[ \t]*$",
    re.I,
)
HEADING_END = re.compile(r", (?:Context \d+, Stream|Invocations) \d", re.I)
_ID_WIDTH = 200  # a row starts with its ID, which is a number
_PROCESS = re.compile(r"\[\d+\] \S.*@(\S+)")
_PARAGRAPH = re.compile(r"(OPT|INF|WRN|ERR)\s|Note: |==\w+==")
_UNIT = re.compile(r"[a-z%][\w/%]*|[KMGT](byte|hz)\S*")
_ABOUT = {"device": "device", "cc": "cc", "kernel time": "time", "host name": "host"}


class Cell(NamedTuple):
    line: int
    section: str
    name: str
    unit: str
    text: str


@dataclass
class Launch:
    kernel: str
    about: dict[str, str]  # any of device, cc, time, host and invocations
    cells: list[Cell] = field(default_factory=list)


def csv_launches(lines: list[str], rejects: list[Reject]) -> list[Launch]:
    """IDs start again in each table, so a log of several ranks may repeat them."""
    launches: dict[tuple[int, str, str], Launch] = {}
    for table, line, row, units in _csv_rows(lines, rejects):
        columns = {name.lower(): text for name, text in row.items()}
        key = table, columns.get("process id", ""), columns["id"]
        if key not in launches:
            about = {ours: text for theirs, ours in _ABOUT.items() if (text := columns.get(theirs))}
            launches[key] = Launch(columns.get("kernel name", ""), about)
        if "metric name" not in columns:
            launches[key].cells += [
                Cell(line, "", name, units.get(name, ""), row[name]) for name in row if "__" in name
            ]
        elif columns["metric name"]:  # a rule's row has none
            cell = (columns.get(name, "") for name in ("section name", "metric name", "metric unit", "metric value"))
            launches[key].cells.append(Cell(line, *cell))
    return list(launches.values())


def _csv_rows(lines: list[str], rejects: list[Reject]) -> Iterator[tuple[int, int, dict[str, str], dict[str, str]]]:
    """Yields the line of each row's header, its own line, its cells by column, and the raw page's units."""
    header: list[str] = []
    table, separator, needed, units = 0, "", 0, dict[str, str]()
    for at, line in enumerate(lines, 1):
        if found := CSV_HEADER.match(line):
            table, separator, units = at, found[1], {}
            header = _header(line, separator, at)
            names = [name.lower() for name in header]
            needed = names.index("metric value") + 1 if "metric value" in names else len(names)
        # Any other line is the program's output.
        elif header and re.match(rf'[ \t,;]*"?[\d.]*"? *{separator}', line[:_ID_WIDTH]):
            try:
                cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True, strict=True))
            except csv.Error as error:
                rejects.append(Reject(at, f"is not valid CSV, or is cut off: {error}"))
                continue
            row = dict(zip(header, map(str.strip, cells), strict=False))
            if not next((text for name, text in row.items() if name.lower() == "id"), ""):
                units = units or {name: text for name, text in row.items() if text}
            elif needed <= len(cells) and not any(cells[len(header) :]):
                yield table, at, row, units
            else:
                rejects.append(Reject(at, f"has {len(cells)} fields where the header has {len(header)}"))


def _header(line: str, separator: str, at: int) -> list[str]:
    try:
        header = [name.strip() for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise UnreadableError(f"ncu's header is not valid CSV: {error}", at) from error
    if not {"id", "kernel name"} <= {name.lower() for name in header}:
        raise UnreadableError("ncu's header is damaged: it lacks the column ID or Kernel Name", at)
    return header


def text_launches(lines: list[str], rejects: list[Reject]) -> list[Launch]:
    launches: list[Launch] = []
    host = section = ""
    is_open, rows, values, width = False, 0, 1, 0
    for at, line in enumerate(lines, 1):
        text = line.strip()
        if found := _PROCESS.fullmatch(text):
            host, is_open = found[1], False
        elif HEADING_END.search(text) and (found := HEADING.match(text)):
            about = {key.lower(): value for key, value in re.findall(r", ([A-Za-z ]+) ([\d.]+)", found["about"])}
            launches.append(Launch(found["kernel"], about | {"host": host, "time": found["time"] or ""}))
            is_open, rows, section = True, 0, ""
        elif text.lower().startswith("section:"):
            is_open, rows, section = True, 0, text.partition(":")[2].strip()
        elif text.lower().split()[:2] == ["metric", "name"]:
            is_open, rows, values = True, 0, 3 if "average" in text.lower() else 1
        elif text.startswith("---"):
            is_open, width = is_open and not rows, len(line.rstrip())
        elif _PARAGRAPH.match(text):
            is_open = False
        elif text and is_open and launches:
            rows += 1
            if at == len(lines) and len(line) < width:  # values end where the dashes do
                rejects.append(Reject(at, "the last line is cut off"))
            elif cell := _text_cell(text, values):
                launches[-1].cells.append(Cell(at, section, *cell))
    return launches


def _text_cell(text: str, values: int) -> tuple[str, str, str] | None:
    """The name, unit and last value of a row. Going by words, and not by columns, survives pasting."""
    words = re.sub(r"\s\([^()]*\)$", "", text).split()  # the values of single instances follow in brackets
    if words[0].startswith("device__attribute_"):
        return words[0], "", " ".join(words[1:])
    if len(words) <= values:
        return None
    name = words[:-values]
    has_unit = len(name) > 1 and (_UNIT.fullmatch(name[-1]) or name[:2] == ["#", "SMs"] != name or "__" in name[0])
    return " ".join(name[:-1] if has_unit else name), name[-1] if has_unit else "", words[-1]
