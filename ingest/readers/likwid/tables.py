"""likwid-perfctr's tables, from its text or its CSV. Other programs' output may stand around them."""

import csv
import re
from dataclasses import dataclass, field
from itertools import dropwhile

from counterhouse.common.ranges import checked_number
from counterhouse.ingest.readers.base import Reject

_TITLE = re.compile(r"(?:Region:? (?P<region>.+?), ?)?Group \d+(?:: ?| (?:Raw|Metric)(?: STAT)?,)(?P<group>[^,]*).*")
_BANNER = re.compile(r"CPU (name|clock):[\s,;]*+(.*[^\s,;]|)[\s,;]*")
_HEADINGS = {"Region Info": "times", "Event": "events", "Metric": "metrics"}
_PLACE = re.compile(r"(?i)(?:HWThread|Core) ?(\d{1,6})|(GPU) ?(\d{1,3})|Sum|Min|Max|Avg")
_VALUE = re.compile(r"-|-?nan|-?inf|-?\d{1,25}([.,]\d{1,30})?(e[-+]?\d{1,2})?", re.IGNORECASE)
Values = dict[str, float | None]  # by scope, or by Sum, Min, Max and Avg


@dataclass
class Block:
    """One group of events, in one region."""

    region: str | None
    group: str
    banner: dict[str, str]
    times: dict[str, Values] = field(default_factory=dict)
    events: dict[tuple[str, str], Values] = field(default_factory=dict)  # by name and counter
    metrics: dict[str, Values] = field(default_factory=dict)


def read_blocks(content: bytes, rejects: list[Reject]) -> list[Block]:
    parser = _Parser()
    lines = content.decode().split("\n")
    for at, line in enumerate(lines, 1):
        try:
            parser.read(re.sub(r"^[\s>]+", "", line).rstrip(), is_last=at == len(lines))
        except ValueError as error:
            rejects.append(Reject(at, str(error)))
    return [block for block in parser.blocks if block.events]


class _Parser:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.banner: dict[str, str] = {}
        self.title: tuple[str | None, str] = (None, "")
        self.table, self.columns, self.separator = "", list[str](), ","

    def read(self, line: str, *, is_last: bool) -> None:
        if found := re.match(r'"?(?:TABLE|Event|Metric|Region Info)"?([,;\t])', line):
            self.separator = found[1]
        cells = self._cells(line)
        if banner := _BANNER.fullmatch(line.replace('"', "")):
            self.banner, self.table = self.banner | {banner[1]: banner[2]}, ""
        elif title := _TITLE.fullmatch(",".join(cells[1:]) if cells[:1] == ["TABLE"] else line):
            self.title, self.table = (title["region"], title["group"].strip()), ""
        elif cells[:1] == ["TABLE"]:
            self.title, self.table = (None, line), ""
            raise ValueError(f"this title of likwid's is damaged: {line[:60]}")
        elif region := re.fullmatch(r"Region: (.+)", line):  # older versions
            self.title, self.table = (region[1], self.title[1]), ""
        elif (
            cells
            and cells[0] in _HEADINGS
            and len(cells) > 1
            and all(map(_PLACE.fullmatch, cells[1 + ("Counter" in cells) :]))
        ):
            self._open(_HEADINGS[cells[0]], [_scope(cell) for cell in cells[1:] if cell != "Counter"])
        elif self.table and len(cells) > 1 and cells[0] != "STRUCT" and (line[0] == "|") == (self.separator == "|"):
            self._add_row(
                cells, is_whole=not is_last or line.endswith(("|", '"', self.separator)) or self.table == "metrics"
            )
        elif cells and not line.startswith("+-"):
            self.table = ""

    def _cells(self, line: str) -> list[str]:
        if line.startswith("|"):
            self.separator = "|"
            return [cell.strip() for cell in line.strip("|").split("|")] if line.endswith("|") else [line, "?"]
        if len(line) > csv.field_size_limit() or self.separator == "|":
            return [line] if line else []
        row = next(csv.reader([line.replace("\r", "").replace("\0", "")], delimiter=self.separator), [])
        return [*dropwhile(lambda cell: not cell, (cell.strip() for cell in reversed(row)))][::-1]  # rows are padded

    def _open(self, table: str, columns: list[str]) -> None:
        """A block starts with its times or its events. STAT tables come after those of the threads, and join them."""
        last = self.blocks[-1] if self.blocks else None
        is_same = last is not None and (last.region, last.group) == self.title
        has_these = last is not None and any(own.keys() & set(columns) for own in last.events.values())
        if not is_same or (table != "metrics" and has_these):
            self.blocks.append(Block(*self.title, self.banner))
        self.table, self.columns = table, columns

    def _add_row(self, cells: list[str], *, is_whole: bool) -> None:
        name, block = cells[0].removesuffix(" STAT"), self.blocks[-1]
        texts = cells[2 if self.table == "events" else 1 :]
        if len(texts) != len(self.columns) or not all(map(_VALUE.fullmatch, texts)) or not is_whole:
            if self.table == "metrics" and self.separator != "|":  # the end of the CSV, and the start of something else
                self.table = ""
                return
            raise ValueError(f"likwid's row for {name[:40]} is damaged or cut off")
        values = {
            column: checked_number(float(text.replace(",", ".")), name[:40]) if text[-1].isdigit() else None
            for column, text in zip(self.columns, texts, strict=True)
        }
        if self.table == "events":
            block.events.setdefault((name, cells[1]), {}).update(values)
        else:
            (block.times if self.table == "times" else block.metrics).setdefault(name, {}).update(values)


def _scope(heading: str) -> str:
    found = _PLACE.fullmatch(heading)
    return f"CPU{found[1]}" if found and found[1] else f"GPU{found[3]}" if found and found[2] else heading.capitalize()
