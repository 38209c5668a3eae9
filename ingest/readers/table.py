"""Reads a plain table of readings, as CSV or Parquet: `event` and `value`, and any of the columns in rows.py."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from counterhouse.ingest.readers.base import Dump, Reject, UnreadableError
from counterhouse.ingest.readers.content import starts_with
from counterhouse.ingest.readers.digit_groups import DecimalMark, ungrouped
from counterhouse.ingest.readers.long_text import Text, blocks_of, count_lines, head_of, whole
from counterhouse.ingest.readers.rows import COLUMNS, NUMBERS, dump_of_rows

MAX_ROWS = 3_000_000  # each takes about a kilobyte of memory while it is read
MAX_BYTES = 512 << 20
_TITLE_LINES = 10
_SEPARATORS = ",;\t|"


def read(text: Text, _companions: Mapping[str, Text]) -> Dump | None:
    head = head_of(text, 1 << 14).decode().split("\n")[:_TITLE_LINES]
    found = next(((at, one) for at, line in enumerate(head) if (one := _separator_of_header(line))), None)
    if found is None:
        return None
    start, separator = found
    _refuse_past_limits(size=len(text))
    _refuse_past_limits(rows=sum(map(count_lines, blocks_of(text))) - start - 1)
    lines = whole(text).decode().split("\n", start)[-1]
    rejects: list[Reject] = []
    return dump_of_rows("table", _rows(lines, separator, start, rejects), rejects)


def export(path: Path) -> dict[str, bytes]:
    """Returns a Parquet table of readings as CSV, and nothing for any other file."""
    if not starts_with(path, b"PAR1"):
        return {}
    try:
        with pq.ParquetFile(path) as file:
            names = [name for name in file.schema_arrow.names if _key(name) in COLUMNS]
            if not {"event", "value"} <= set(map(_key, names)):
                return {}
            _refuse_past_limits(rows=file.metadata.num_rows, size=_unpacked_bytes(file.metadata, names))
            if nested := [field.name for field in file.schema_arrow if field.name in names and field.type.num_fields]:
                raise UnreadableError(f"the column {nested[0]} holds lists or structures, and not single values")
        # One long text can stand in every row of a small file, so texts are measured before they are written out.
        with pq.ParquetFile(path, read_dictionary=names) as file:
            table = file.read(names)
        _refuse_past_limits(size=sum(_text_bytes(chunk) for column in table.columns for chunk in column.chunks))
        pyarrow.csv.write_csv(table, written := io.BytesIO())
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, OSError) and error.errno:  # Arrow reports damage as an OSError without a number
            raise
        raise UnreadableError(f"this Parquet file cannot be read: {error}") from error
    return {"table.csv": written.getvalue()}


def _refuse_past_limits(rows: int = 0, size: int = 0) -> None:
    if rows > MAX_ROWS:
        raise UnreadableError(f"this table has {rows:,} rows, and the limit is {MAX_ROWS:,}; split it")
    if size > MAX_BYTES:
        raise UnreadableError(f"this table holds more than {MAX_BYTES >> 20} MiB; split it")


def _unpacked_bytes(metadata: pq.FileMetaData, names: list[str]) -> int:
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    # Arrow aborts the process on a column's damaged statistics, so they are opened only where they matter.
    if (whole := sum(group.total_byte_size for group in groups)) <= MAX_BYTES:
        return whole
    chunks = (group.column(index) for group in groups for index in range(group.num_columns))
    return sum(chunk.total_uncompressed_size for chunk in chunks if chunk.path_in_schema in names)


def _text_bytes(chunk: pa.Array) -> int:
    if not pa.types.is_dictionary(chunk.type):
        return 0
    return pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py()


def _key(heading: str) -> str:
    return heading.strip(' "').lower().replace(" ", "_")


def _separator_of_header(line: str) -> str | None:
    return next((one for one in _SEPARATORS if {"event", "value"} <= set(map(_key, line.split(one)))), None)


def _rows(text: str, separator: str, skipped: int, rejects: list[Reject]) -> Iterator[tuple[int, dict[str, object]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    mark = _decimal_mark(text, separator)
    try:
        header = list(map(_key, next(reader)))
        if twice := [name for name in COLUMNS if header.count(name) > 1]:
            raise UnreadableError(f"this table has two columns named {twice[0]}", skipped + 1)
        for cells in (row for row in reader if any(map(str.strip, row)) and not row[0].startswith("#")):
            if any(cells[len(header) :]):
                cause = f"has {len(cells)} fields, and the header {len(header)}; a cell with '{separator}' needs quotes"
                rejects.append(Reject(skipped + reader.line_num, cause))
            elif list(map(_key, cells)) != header:
                row = {name: cell.strip() for name, cell in zip(header, cells, strict=False)}
                numbers = {name: _with_point(row[name], mark, name) for name in NUMBERS if name in row}
                yield skipped + reader.line_num, {**row, **numbers}
    except csv.Error as error:
        raise UnreadableError(str(error), skipped + reader.line_num) from error


def _decimal_mark(text: str, separator: str) -> DecimalMark | None:
    """What the table's own numbers show it to be. One mark before just three digits shows nothing."""
    edge = f'[{re.escape(separator)}"\n]'
    for mark, other in ((".", ","), (",", ".")):
        inside = edge if mark != separator else '"'
        fraction = rf"[\d{other if other != separator else ''}]+\{mark}(\d\d?|\d{{4,}})|0\{mark}\d+"
        groups = rf"\d+(\{other}\d{{3}}){{2,}}"
        if re.search(rf"{inside}({fraction}){inside}", text) or re.search(
            rf"""{edge if other != separator else '"'}{groups}""", text
        ):
            return "." if mark == "." else ","
    return "." if separator == "," else None


def _with_point(cell: str, mark: DecimalMark | None, column: str) -> str:
    """Returns a number as Python reads it. Without a known decimal mark, only a count can be in doubt."""
    if mark is None and column == "value" and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell):
        return f"{cell}, whose mark may be a decimal one or may group digits"
    return ungrouped(cell, mark).replace(mark, ".") if mark else cell.replace(",", ".")
