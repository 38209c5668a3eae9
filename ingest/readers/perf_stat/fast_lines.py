"""Clean intervals of perf's text or JSON, with no Python loop per line. At anything unexpected, the scanner takes over.

Lines that differ only in their digits have their fields in the same places. So each shape is parsed once, and Arrow
cuts the fields out of all lines.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from counterhouse.common.arrays import Ints, coded, factorize, factorize_together, floats, nullable
from counterhouse.ingest.readers.perf_stat import scanner, text_lines
from counterhouse.ingest.readers.perf_stat.records import RECORDS, Block, are_in_range
from counterhouse.ingest.readers.perf_stat.shapes import ZEROS, shape_of

_FIRST_READING = re.compile(rb'^(?:(\{"interval")| *\d+\.\d{9} ).*\n', re.MULTILINE)
_HEAD_BYTES = 1 << 16
_LEAST_BYTES = 1 << 14  # the scanner is as quick on less
_STATUSES = {"<not counted>": "not counted", "<not supported>": "not supported"}


def read(section: bytes, first_line: int) -> list[Block] | None:
    """Reads a section's intervals. The lines before them, and an end that is not plain, go to the scanner."""
    first = _FIRST_READING.search(section, 0, _HEAD_BYTES) if _LEAST_BYTES <= len(section) < 1 << 31 else None
    if first is None:
        return None
    before = scanner.scan(section[: first.end()], 1)
    if len(before) > 1 or len(before[0].records) != 1 or before[0].rejects or before[0].system_wide is not None:
        return None
    lines = _Lines(section[first.start() :], is_json=bool(first[1]))
    try:
        records = lines.records() if len(lines.readings) else None
    except pa.ArrowInvalid:
        return None
    if records is None or lines.are_all_plain:
        return records and [Block(records, is_text=not first[1])]
    # The scanner judges the end by the events before it, so it gets the last two intervals too.
    time = records["time"].to_numpy()
    kept = int(np.searchsorted(time, np.unique(time)[-2:][0]))
    start = first.start() + int(lines.starts[lines.readings[kept]])
    after = scanner.scan(section[start:], first_line + section.count(b"\n", 0, start))
    if len(after[0].records) < len(records) - kept:
        return None
    after[0].records = pa.concat_tables([records[:kept], after[0].records]).unify_dictionaries().combine_chunks()
    return after


class _Lines:
    """The whole lines of a text, up to the first that is not plain."""

    def __init__(self, text: bytes, *, is_json: bool) -> None:
        self.text, self.is_json = pa.py_buffer(text), is_json
        self.starts = np.r_[0, np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1].astype(np.int32)
        self.codes, blanked = factorize(_pieces(pa.py_buffer(text.translate(ZEROS)), self.starts))
        self.blanked = [line[:-1] for line in blanked]
        self.shapes = [shape_of(line, is_json) for line in self.blanked]
        others = self._of_kind("other")
        self.are_all_plain = not len(others) and text.endswith(b"\n")
        self.codes = self.codes[: others[0]] if len(others) else self.codes
        self.readings = self._of_kind("reading")
        used = [self.shapes[code] for code in np.flatnonzero(np.bincount(self.codes))]
        self.group_marks = {shape.group_mark for shape in used if shape.group_mark}
        self.decimal_marks = {shape.decimal_mark for shape in used if shape.decimal_mark}

    def records(self) -> pa.Table | None:
        # 1.234 is a count only where commas are seen to be the decimal mark.
        marks = self.decimal_marks or {"."}
        if len(self.group_marks) > 1 or len(marks) > 1 or self.group_marks & marks:
            return None
        value = self._field("value", self.readings)
        if any(pc.any(pc.starts_with(value, f"0{mark}")).as_py() for mark in self.group_marks):
            return None
        status = pc.index_in(value, pa.array(_STATUSES)).fill_null(-1).to_numpy() + 1
        for mark in self.group_marks:
            value = pc.replace_substring(value, mark, "")
        columns = {
            "value": self._number(pc.if_else(status > 0, None, value) if status.any() else value),
            "status": coded(status, ["ok", *_STATUSES.values()]),
            **{name: self._words(name) for name in ("place", "unit", "event", "cgroup")},
            **{name: self._number(self._field(name, self.readings)) for name in ("time", "running_pct", "spread_pct")},
            **{
                name: self._field(name, self.readings).cast(RECORDS.field(name).type) for name in ("cpus", "running_ns")
            },
        }
        if not self.is_json:
            columns["running_pct"] = self._with_later_percents(columns["running_pct"], columns["event"])
        percent, is_in_order = floats(columns["running_pct"]), (np.diff(floats(columns["time"])) >= 0).all()
        if not is_in_order or (percent > 101).any():
            return None
        records = pa.table([columns[name] for name in RECORDS.names], schema=RECORDS)
        return records if are_in_range(records) else None

    def _of_kind(self, kind: str) -> Ints:
        return np.flatnonzero(np.array([shape.kind == kind for shape in self.shapes], bool)[self.codes])

    def _field(self, name: str, lines: Ints) -> pa.Array:
        """The text of a field in each of some lines, or null where a line lacks it."""
        spans = np.array([shape.spans.get(name, (0, 0)) for shape in self.shapes], np.int32)
        if not spans.any():
            return pa.nulls(len(lines), pa.string())
        edges = spans[self.codes[lines]] + self.starts[lines, None]
        every_other = pa.array(np.arange(0, edges.size, 2), mask=edges[:, 0] == edges[:, 1])
        return _pieces(self.text, edges.ravel()).take(every_other)

    def _number(self, field: pa.Array) -> pa.Array:
        return (pc.replace_substring(field, ",", ".") if "," in self.decimal_marks else field).cast(pa.float64())

    def _words(self, name: str) -> pa.Array:
        codes, words = factorize(self._field(name, self.readings))
        if self.is_json:
            words = [word and word.replace("\\/", "/") for word in words]
            if name == "place":  # JSON gives a CPU as a bare number
                words = [f"CPU{word}" if word and word.isdigit() else word for word in words]
        return coded(codes, words)

    def _with_later_percents(self, own: pa.Array, events: pa.Array) -> pa.Array:
        """perf prints a reading's percent after its last metric, which may be on a line of its own."""
        percent, metrics = np.nan_to_num(floats(own), nan=100), self._of_kind("metric")
        if len(metrics):
            owner = np.searchsorted(self.readings, metrics) - 1
            lines = pa.array(self.codes[metrics]), pa.array(self.codes[self.readings[owner]])
            codes, cases = factorize_together(*lines, events.take(owner))
            continues = np.array(
                [text_lines.continues(self.blanked[line], self.blanked[above], event) for line, above, event in cases]
            )[codes]
            later = floats(self._number(self._field("running_pct", metrics)))
            closing = np.flatnonzero(~continues | ~np.isnan(later))
            closing = closing[np.unique(owner[closing], return_index=True)[1]]
            closing = closing[continues[closing]]
            percent[owner[closing]] = later[closing]
        return nullable(percent)


def _pieces(text: pa.Buffer, edges: Ints) -> pa.Array:
    """The pieces of a text between each edge and the next, without copying it."""
    return pa.StringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), text)
