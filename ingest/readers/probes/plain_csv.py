"""The plain probe CSV: case,kind,hops,bytes,latency_ns,path, in any order."""

import csv
import re
from contextlib import suppress
from itertools import dropwhile

from counterhouse.ingest.readers.base import Case, Reject, UnreadableError
from counterhouse.ingest.readers.digit_groups import DecimalMark, ungrouped
from counterhouse.ingest.readers.long_text import Text, head_of
from counterhouse.ingest.readers.probes.cases import nodes_of, number, rounding
from counterhouse.ingest.readers.probes.summaries import is_summary_label

_HEAD = 1 << 16
_TITLE_LINES = 5


def is_plain_csv(text: Text) -> bool:
    head = head_of(text, _HEAD)
    return b"case" in head.lower() and any(_is_header(row) for _, row in _lines(head.decode())[:_TITLE_LINES])


def _is_header(row: str) -> bool:
    names = {cell.strip(' "').lower() for cell in re.split("[,;\t]", row)}
    return {"case", "latency_ns"} <= names or {"case", "kind", "hops", "bytes"} <= names


def read_plain_csv(text: str, rejects: list[Reject]) -> list[Case]:
    (first, heading), *lines = dropwhile(lambda line: not _is_header(line[1]), _lines(text))
    separator = max(",;\t", key=heading.count)
    try:
        header = [name.lower() for name in _cells(heading, separator)]
    except csv.Error as error:
        raise UnreadableError(f"this probe CSV's header cannot be read: {error}", first) from error
    if lacking := [name for name in ("case", "bytes", "latency_ns") if name not in header]:
        raise UnreadableError(f"this probe CSV has no column {' or '.join(lacking)}", first)
    cases, mark = [], _decimal_mark(separator, header, lines)
    for line, row in lines:
        cells: list[str] = []
        try:
            cells = _cells(row, separator)
            if len(cells) != len(header):
                hint = "; a number with commas in it needs quotes" if re.search(r"\d,\d{3}\b", row) else ""
                raise ValueError(f"has {len(cells)} fields, and the header has {len(header)}{hint}")
            if any(cells) and [cell.lower() for cell in cells] != header:
                cases.append(_case(dict(zip(header, cells, strict=True)), line, mark))
        except (ValueError, csv.Error) as error:
            if not is_summary_label(next(filter(None, cells), "")):  # a total often leaves cells empty
                rejects.append(Reject(line, str(error)))
    if cases and (last := cases[-1]).line > text.count("\n") and 0 < len(last.path) <= (last.hops or 1):
        rejects.append(Reject(cases.pop().line, f"the file is cut off within the path of {last.name}"))
    return cases


def _lines(text: str) -> list[tuple[int, str]]:
    return [(at, row) for at, row in enumerate(text.split("\n"), 1) if row.strip() and not row.lstrip().startswith("#")]


def _cells(row: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([row], delimiter=separator, skipinitialspace=True))]


def _decimal_mark(separator: str, header: list[str], lines: list[tuple[int, str]]) -> DecimalMark | None:
    """What the file's own numbers show it to be. Failing that, it is a comma if semicolons separate the cells."""
    rows = csv.DictReader((row for _, row in lines if len(row) < _HEAD), header, restval="", delimiter=separator)
    with suppress(csv.Error):  # such a line is set aside as its case is read
        for size, latency in ((row["bytes"].strip(), row["latency_ns"].strip()) for row in rows):
            if found := re.search(r"([.,])(\d{1,2}|\d{4,})$", latency):  # not three digits, which may be a group
                return "," if found[1] == "," else "."
            if re.search(r",(?!000)\d{3}", size):  # bytes have no fraction
                return "."
    return "," if separator == ";" else None


def _case(row: dict[str, str], line: int, mark: DecimalMark | None) -> Case:
    size, latency = ungrouped(row["bytes"], mark or "."), row["latency_ns"]
    if mark == "." or (mark == "," and "," in latency):  # without a comma, 1.234 stays a little over one
        latency = ungrouped(latency, mark)
    latency = latency.replace(",", ".") if mark == "," else latency
    path = nodes_of(row.get("path", ""))
    if not row["case"] or not all(path):
        raise ValueError("its path has a node without a name" if row["case"] else "the case has no name")
    if not size.isdigit() and not re.fullmatch(r"\d+\.0|[\d.]+[eE]\+?\d+", size):
        raise ValueError(f"bytes is '{size[:40]}', not a whole number")
    return Case(
        name=row["case"],
        line=line,
        kind=row.get("kind", "").lower(),
        hops=number("hops", row["hops"]) if row.get("hops", "") not in ("", "-") else None,
        size=number("bytes", size),
        latency_ns=number("latency_ns", latency),
        rounding_ns=rounding(latency),
        path=path,
    )
