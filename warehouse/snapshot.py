"""Reads the stored tables as one manifest lists them."""

import glob
from collections.abc import Collection, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from counterhouse.warehouse.engine import literal
from counterhouse.warehouse.manifest import Manifest, StoredFile
from counterhouse.warehouse.schemas import TABLES, TEXT


class Snapshot:
    def __init__(self, root: Path, manifest: Manifest) -> None:
        self.root = root
        self.manifest = manifest

    def read(self, table: str, columns: Sequence[str] | None = None, **among: Collection[str]) -> pa.Table:
        """A table's rows, narrowed to those whose named columns hold one of the given values."""
        files = self.manifest.files.get(table, [])
        if "part" in among:
            files = [file for file in files if not file.parts or set(file.parts) & set(among["part"])]
        empty = TABLES[table].empty_table()
        pieces = [self.read_file(file, columns, **among) for file in files if file.rows]
        return pa.concat_tables(pieces or [empty.select(columns) if columns else empty])

    def read_file(self, file: StoredFile, columns: Sequence[str] | None = None, **among: Collection[str]) -> pa.Table:
        wanted = columns and list(dict.fromkeys([*columns, *among]))
        with pq.ParquetFile(self.root / file.path) as parquet:
            rows = parquet.read(wanted)
        for column, values in among.items():
            keep = is_among(rows[column], values)
            rows = rows if pc.all(keep).as_py() else rows.filter(keep)
        return rows.select(columns) if columns else rows

    def scan(self, table: str) -> str:
        """SQL that reads a table's live files, by their absolute paths."""
        paths = ", ".join(literal(glob.escape(str(self.root / file.path))) for file in self.manifest.files[table])
        return f"read_parquet([{paths}], hive_partitioning = false)"


def is_among(column: pa.ChunkedArray, values: Collection[str]) -> pa.ChunkedArray:
    return pc.is_in(column, value_set=pa.array(list(values), TEXT))
