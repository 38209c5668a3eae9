"""Reads the CSV of `nvidia-smi --query-gpu`, with or without units in its cells."""

import csv
import re
from collections.abc import Mapping
from contextlib import suppress

from counterhouse.common.ranges import TIME_RANGE, is_time_in_range
from counterhouse.common.times import parse_time
from counterhouse.ingest.readers.base import Caveat, Dump, Reject
from counterhouse.ingest.readers.digit_groups import DecimalMark
from counterhouse.ingest.readers.long_text import Text, head_of
from counterhouse.ingest.readers.nvidia import common
from counterhouse.ingest.readers.nvidia.rounds import Poll, dump_of_polls

_KNOWN_COLUMN = re.compile(
    r'(^|[,;\t])[ "]*+((utilization|power|clocks|memory)\.[\w.]+ \[\w*%?\]|temperature\.gpu)"? *($|[,;\t])', re.I
)
_COLUMN = re.compile(r"(.*?)(?: \[([^[]+)\])?")
_QUANTITY = re.compile(r"(temperature|ecc\.errors|retired_pages|remapped_rows|pcie\.link)\.")  # those with no unit
_BLANK = re.compile(r"\[.*\]|n/a|", re.I)
_UNITS = {"%": "percent", "w": "W", "mhz": "MHz", "mib": "MiB"}
_SPECS = {"clocks.max.sm": ("max_clock", "MHz"), "power.default_limit": ("tdp", "W")}
_MOST_TITLE_LINES = 20


def read(text: Text, _companions: Mapping[str, Text]) -> Dump | None:
    start = common.plain(head_of(text, 1 << 16)).split("\n", _MOST_TITLE_LINES)[:_MOST_TITLE_LINES]
    first = next((at for at, line in enumerate(start) if "." in line and _KNOWN_COLUMN.search(line)), None)
    if first is None:
        return None
    lines, separator = common.lines_of(text, "nvidia-smi"), max(",;\t", key=start[first].count)
    rows = [(at, _cells(line, separator)) for at, line in enumerate(lines[first:], first + 1)]
    header = [name.lower() for name in rows[0][1]]
    columns = [(found[1], found[2]) for found in map(_COLUMN.fullmatch, header) if found]
    figures = (cell for _, cells in rows[1:] for (_, unit), cell in zip(columns, cells, strict=False) if unit)
    mark = common.decimal_mark(map(_bare, figures))
    polls, rejects = [], list[Reject]()
    gpus: dict[str, int] = {}
    for at, cells in rows[1:]:
        if not re.search(r"\w", "".join(cells)) or [cell.lower() for cell in cells] == header:  # a loop repeats it
            continue
        if len(cells) != len(header):
            rejects.append(Reject(at, f"has {len(cells)} fields where the header has {len(header)}"))
            continue
        row = {name: cell for (name, _), cell in zip(columns, cells, strict=True) if not _BLANK.fullmatch(cell)}
        identity = next(filter(None, map(row.get, ("uuid", "pci.bus_id", "serial"))), "")
        poll = Poll(f"GPU{row.get('index') or gpus.setdefault(identity, len(gpus))}", {})
        for name, unit in ((name, unit) for name, unit in columns if unit or _QUANTITY.match(name)):
            figure = common.number(_bare(row[name]), mark) if name in row else None
            if unit and figure is None and name in row:
                rejects.append(common.not_a_number(at, name, _bare(row[name])))
            poll.values[name] = figure, unit and _UNITS.get(unit, unit)
        _describe(poll, row, mark)
        if poll.time and not is_time_in_range(poll.time):
            rejects.append(Reject(at, f"its timestamp is out of range: {TIME_RANGE}"))
            poll.time = None
        polls.append(poll)
    dump = dump_of_polls("nvidia-smi", polls, rejects)
    if not {"index", "uuid", "pci.bus_id", "serial"} & {name for name, _ in columns} and len(polls) > 1:
        message = "no column tells GPUs apart, so all rows are taken for one GPU's; add index to the query"
        for recording in dump.recordings:
            recording.facts.caveats.append(
                Caveat(rule="unnumbered_gpus", message=message, affects="nothing", severity="ok")
            )
    return dump


def _cells(line: str, separator: str) -> list[str]:
    """nvidia-smi quotes nothing, but a spreadsheet may."""
    return [
        cell.strip()
        for cell in next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
    ]


def _bare(cell: str) -> str:
    return re.sub(r"(%|W|MHz|MiB|[mu]s|C)$", "", cell, flags=re.I).rstrip()


def _describe(poll: Poll, row: dict[str, str], mark: DecimalMark) -> None:
    if capability := common.number(row.get("compute_cap", ""), mark):
        poll.machine["gpu_arch"] = common.architecture(f"{capability:.1f}")
    if name := row.get("name"):
        poll.machine["gpu_model"] = name
    for column, (spec, unit) in _SPECS.items():
        if figure := poll.values.get(column, (None, None))[0]:
            poll.specs[spec] = f"{figure:g} {unit}"
    with suppress(ValueError):  # without times, every round weighs the same
        poll.time = parse_time(row["timestamp"].replace("/", "-")) if "timestamp" in row else None
