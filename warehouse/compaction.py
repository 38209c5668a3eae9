"""Merges the small files that nights leave in the bulk tables, and drops their dead rows on the way."""

import pyarrow as pa
import pyarrow.compute as pc

from counterhouse.warehouse.manifest import StoredFile
from counterhouse.warehouse.schemas import TABLES, TEXT, owners_of
from counterhouse.warehouse.snapshot import Snapshot

SMALL_FILE_ROWS = 200_000
FILES_PER_MERGE = 12  # so that a merge holds a few million rows at most


def due(snapshot: Snapshot, table: str) -> list[StoredFile]:
    """The files to merge next, if there are enough."""
    small = [file for file in snapshot.manifest.files[table] if 0 < file.rows < SMALL_FILE_ROWS]
    return small[:FILES_PER_MERGE] if len(small) >= FILES_PER_MERGE else []


def live_rows(snapshot: Snapshot, table: str, files: list[StoredFile]) -> pa.Table:
    """The rows of the files that an owner still names, in their order."""
    columns = [name for name in ("run_id", "part", "metric") if name in TABLES[table].names]

    def keys(rows: pa.Table) -> pa.ChunkedArray:
        return pc.binary_join_element_wise(*(rows[name].cast(TEXT) for name in columns), " ")

    parts = {part for file in files for part in file.parts}
    owners = (
        snapshot.read(owner, [part_column if name == "part" else name for name in columns], **{part_column: parts})
        for owner, part_column in owners_of(table)
    )
    owned = keys(pa.concat_tables([*(rows.rename_columns(columns) for rows in owners), *snapshot.extents(table)]))
    rows = pa.concat_tables(snapshot.read_file(file).cast(TABLES[table]) for file in files)
    return rows.filter(pc.is_in(keys(rows), owned.combine_chunks()))
