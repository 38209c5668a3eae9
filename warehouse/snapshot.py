"""Reads the stored tables as one manifest lists them. A file that does not match its digest is never read."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from pathlib import Path
from typing import NamedTuple, Protocol

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from counterhouse.common.errors import Location
from counterhouse.common.text import shown
from counterhouse.common.threads import ahead
from counterhouse.warehouse.manifest import DamagedError, Manifest, StoredFile, read_manifest, required_manifest
from counterhouse.warehouse.migrations import pending_steps
from counterhouse.warehouse.parquet_files import Source, whole_source
from counterhouse.warehouse.schemas import BULK_OWNERS, READ_TABLES, TABLES, TEXT, Row, owners_of

_FEW_ROWS = 2_000  # which are read sooner than searched first


class StoredRows(Protocol):
    """How a stage looks up stored rows, where its work decides which ones it needs."""

    def read(self, table: str, columns: Sequence[str] | None = None, **among: Collection[str]) -> pa.Table: ...


class ResultState(NamedTuple):
    """The versions with which the stored results were derived, and the parts that are out of service."""

    catalog_version: str
    result_versions: Mapping[str, Mapping[str, str]]
    unreadable: set[str]  # parts of the samples and readings
    lost_health: set[str]


class Snapshot:
    def __init__(self, root: Path, manifest: Manifest) -> None:
        self.root = root
        self.manifest = manifest

    @property
    def unreadable_parts(self) -> set[str]:
        return self.manifest.damaged_parts(*READ_TABLES)

    @property
    def result_state(self) -> ResultState:
        manifest = self.manifest
        lost_health = manifest.damaged_parts("counter_health")
        return ResultState(manifest.catalog_version, manifest.result_versions, self.unreadable_parts, lost_health)

    def tables(self, names: Sequence[str]) -> dict[str, pa.Table]:
        return {name: self.read(name) for name in names}

    def checksums(self, names: Sequence[str]) -> list[str | None]:
        """Those of the tables' files. They change whenever a row does."""
        return [file.sha256 for name in names for file in self.manifest.files[name]]

    def read(self, table: str, columns: Sequence[str] | None = None, **among: Collection[str]) -> pa.Table:
        """A table's rows, narrowed to those whose named columns hold one of the given values."""
        empty = TABLES[table].empty_table()
        steps = pending_steps(self.manifest.format_version, table)
        if steps and self.manifest.files[table]:  # no writer has migrated this warehouse yet
            rows = pa.concat_tables(self.read_file(file) for file in self.manifest.files[table])
            rows = _narrowed(reduce(lambda old, step: step(old, self.read), steps, rows), among)
            return rows.select(columns) if columns else rows
        pieces = [self.read_file(file, columns, **among) for file in self._files(table, among)]
        return pa.concat_tables(pieces or [empty.select(columns) if columns else empty])

    def stream(self, table: str, columns: Sequence[str], **among: Collection[str]) -> Iterator[pa.Table]:
        """Like `read`, but yields a row group at a time. The first condition is tested before the rest is read."""
        first, values = next(iter(among.items()))
        others = [name for name in dict.fromkeys([*columns, *among]) if name != first]

        def read_group(place: tuple[Source, pq.FileMetaData, int]) -> pa.Table | None:
            source, metadata, group = place
            with pq.ParquetFile(source, metadata=metadata) as parquet:
                leading = parquet.read_row_group(group, [first], use_threads=False)[first]
                if not pc.any(is_among(leading, values)).as_py():
                    return None
                rows = parquet.read_row_group(group, others, use_threads=False).append_column(first, leading)
            return _narrowed(rows, among).select(columns)

        sources = (whole_source(self.root, file) for file in self._files(table, among))
        described = ((source, pq.read_metadata(source)) for source in sources)
        places = ((one, metadata, group) for one, metadata in described for group in range(metadata.num_row_groups))
        return filter(None, ahead(read_group, places))

    def runs_in(self, table: str, file: StoredFile) -> list[Row]:
        """The id and source of the runs that own rows in a file. For a small table's, all runs. It is not read."""
        if not file.parts:
            return self.read("runs", ["run_id", "source"]).sort_by("source").to_pylist()
        owner, part_column = BULK_OWNERS[table]
        if table in READ_TABLES:
            run_ids = self.runs_stored_in(file.parts)
        else:
            run_ids = set(self.read(owner, ["run_id"], **{part_column: file.parts})["run_id"].to_pylist())
        return self.read("runs", ["run_id", "source"], run_id=run_ids).sort_by("source").to_pylist()

    def runs_stored_in(self, parts: Collection[str], owner: str = "runs") -> set[str]:
        """The ids of the runs, or removed runs, that have samples and readings in any of these parts."""
        if not parts:
            return set()
        rows = self.read(owner, ["run_id", "part", "extents"]).combine_chunks()
        is_named = is_among(pc.struct_field(pc.list_flatten(rows["extents"]), "part"), parts)
        by_extent = rows["run_id"].take(pc.list_parent_indices(rows["extents"]).filter(is_named))
        return {*by_extent.to_pylist(), *rows["run_id"].filter(is_among(rows["part"], parts)).to_pylist()}

    def extents(self, table: str) -> list[pa.Table]:
        """The run_id and part of a bulk table's rows that runs and removed runs name in their extents."""
        lists = (self.read(owner, ["extents"])["extents"] for owner, _ in owners_of(table) if table in READ_TABLES)
        return [pa.table(pc.list_flatten(column).flatten()[:2], ["run_id", "part"]) for column in lists]

    def _files(self, table: str, among: Mapping[str, Collection[str]]) -> list[StoredFile]:
        files = [file for file in self.manifest.files.get(table, []) if file.rows]
        parts = set(among.get("part", ()))
        for damage in (one for one in self.manifest.damaged if one.table == table and parts & set(one.file.parts)):
            raise DamagedError(damage.fault, Location(shown(self.root / damage.file.path)))
        files = [file for file in files if "part" not in among or not file.parts or parts.intersection(file.parts)]
        for column in among.keys() & {"run_id", "dump_id", "part", "health_part"}:
            files = [
                file for file in files if file.parts or file.rows < _FEW_ROWS or self.holds(file, column, among[column])
            ]
        return files

    def holds(self, file: StoredFile, column: str, values: Collection[str]) -> bool:
        """Whether a small table's file has any of the values. A night asks each file that many times."""
        return bool(pc.any(is_among(self._distinct_in(file, column), values)).as_py())

    def distinct(self, table: str, column: str) -> set[str]:
        """The values of a text column of a small table."""
        return {one for file in self.manifest.files[table] for one in self._distinct_in(file, column).to_pylist()}

    def _distinct_in(self, file: StoredFile, column: str) -> pa.ChunkedArray:
        return _distinct(self.root, file.path, file.rows, file.size, file.sha256, column)

    def read_file(self, file: StoredFile, columns: Sequence[str] | None = None, **among: Collection[str]) -> pa.Table:
        wanted = columns and list(dict.fromkeys([*columns, *among]))
        with pq.ParquetFile(whole_source(self.root, file)) as parquet:
            groups = range(parquet.num_row_groups) if among else ()
            pieces = [_narrowed(parquet.read_row_group(group, wanted), among) for group in groups]
            rows = pa.concat_tables(pieces) if pieces else parquet.read(wanted)
        return rows.select(columns) if columns else rows


@lru_cache(maxsize=1024)
def _distinct(root: Path, path: str, rows: int, size: int | None, sha256: str | None, column: str) -> pa.ChunkedArray:
    source = whole_source(root, StoredFile(path, rows, [], size, sha256))
    with pq.ParquetFile(source, read_dictionary=[column]) as parquet:
        return pa.chunked_array([parquet.read([column])[column].unique().cast(TEXT)])


def is_among(column: pa.ChunkedArray, values: Collection[str]) -> pa.ChunkedArray:
    wanted = pa.array(list(values), TEXT)
    if not pa.types.is_dictionary(column.type) or column.null_count:
        return pc.is_in(column, value_set=wanted)
    verdicts = [(pc.is_in(chunk.dictionary, value_set=wanted), chunk) for chunk in column.chunks]
    return pa.chunked_array(
        [
            pa.repeat(True, len(chunk)) if words.false_count == 0 else words.take(chunk.indices)
            for words, chunk in verdicts
        ],
        pa.bool_(),
    )


def _narrowed(rows: pa.Table, among: Mapping[str, Collection[str]]) -> pa.Table:
    for column, values in among.items():
        keep = is_among(rows[column], values)
        rows = rows if pc.all(keep).as_py() else rows.filter(keep)
    return rows


def open_snapshot(root: Path) -> Snapshot:
    return Snapshot(root.resolve(), required_manifest(root))


def snapshot_if_any(root: Path) -> Snapshot:
    """The last commit, or a snapshot of empty tables where there is no warehouse yet."""
    return Snapshot(root.resolve(), read_manifest(root) or Manifest())
