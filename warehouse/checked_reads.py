"""Checks the digests of the files that queries read, as DuckDB checks neither Parquet's checksums nor a codec's."""

import copy
import json
import logging
import math
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from counterhouse.common.text import listed, plural, shown
from counterhouse.common.threads import ahead
from counterhouse.warehouse.engine import Connection
from counterhouse.warehouse.integrity import fault_of, forget_digests, spare_name, whole_path
from counterhouse.warehouse.manifest import Damage, Manifest, StoredFile

_log = logging.getLogger(__name__)
_CHEAP_BYTES = 1 << 20  # a file this small is checked even if only its footer was read
_NEWEST_BYTES = 64 << 20
_BOOKKEEPING = ("sources", "dumps", "validations", "removed_runs")  # no public view reads these tables
Choice = Callable[[StoredFile], bool]


@dataclass
class Reads:
    """The stored files that DuckDB opened, by their path below the warehouse's root."""

    first_ends: dict[str, float] = field(default_factory=dict)  # the lowest offset at which a read of each ended
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def note(self, full_path: str, end: float) -> None:
        if (path := "/".join(full_path.split("/")[-3:])).startswith("tables/"):
            with self._lock:
                self.first_ends[path] = min(end, self.first_ends.get(path, end))

    @property
    def tables(self) -> set[str]:
        return {path.split("/")[1] for path in self.first_ends}

    def took_rows_from(self, file: StoredFile) -> bool:
        """DuckDB opens every file of a table, but reads only the footer of one whose rows it can rule out."""
        if file.path not in self.first_ends:
            return False
        return not (file.parts and file.size) or file.size <= _CHEAP_BYTES or self.first_ends[file.path] < file.size - 8


@contextmanager
def watching(connection: Connection, reads: Reads) -> Iterator[None]:
    """Enters into `reads` what the connection reads during the block. DuckDB's own log covers local files only."""
    reads.first_ends.clear()  # making the views has read a footer of each table
    connection.execute("CALL enable_logging('FileSystem', storage = 'memory')")
    try:
        yield
    finally:
        for (message,) in connection.execute("SELECT message FROM duckdb_logs() WHERE type = 'FileSystem'").fetchall():
            entry = json.loads(message)
            reads.note(entry["path"], int(entry["pos"]) + int(entry["bytes"]) if entry["op"] == "READ" else math.inf)
        connection.execute("CALL disable_logging(); CALL truncate_duckdb_logs()")


def likely_read(manifest: Manifest) -> Choice:
    """For queries that are not known yet: the tables with rows for runs and kernels, and the newest other files."""
    paths = {
        file.path
        for table, file in manifest.in_service()
        if table in ("kernel_metrics", "sample_verdicts") or not (file.parts or table in _BOOKKEEPING)
    }
    for table in ("samples", "readings", "metrics"):
        budget = _NEWEST_BYTES // 3
        for file in reversed(manifest.files[table]):
            budget -= file.size or 0
            if budget >= 0:
                paths.add(file.path)
    return lambda file: file.path in paths


def without_damage(root: Path, manifest: Manifest, is_chosen: Choice) -> Manifest | None:
    """Checks the chosen files. Returns None if all are whole, or else a manifest that avoids the damaged ones.

    A small table's file gives way to its spare, and raises DamagedError if that is damaged too.
    """
    forget_digests()
    chosen = [(table, file) for table, file in manifest.in_service() if is_chosen(file)]
    faults = ahead(lambda entry: fault_of(root / entry[1].path, entry[1]), chosen)
    damaged = [Damage(table, file, fault) for (table, file), fault in zip(chosen, faults, strict=True) if fault]
    if not damaged:
        return None
    manifest = copy.deepcopy(manifest)
    for damage in damaged:
        files = manifest.files[damage.table]
        if damage.file.parts:
            files.remove(damage.file)
            manifest.damaged.append(damage)
        else:
            whole_path(root, damage.file)
            files[files.index(damage.file)] = replace(damage.file, path=spare_name(damage.file))
            advice = "its copy was read instead. The next night restores it"
            _log.warning("warning: %s %s; %s", shown(root / damage.file.path), damage.fault, advice)
    return manifest


def warn_of_missing_rows(manifest: Manifest, tables_read: Collection[str]) -> None:
    """A loss that a repair has already listed is told only to those who read its table."""
    if missing := [damage for damage in manifest.damaged if not damage.is_lost or damage.table in tables_read]:
        _log.warning(
            "warning: rows of %s are missing from the views, because of %s (%s); `counterhouse verify` names the runs",
            listed([damage.table for damage in missing]),
            plural(len(missing), "damaged file"),
            listed([damage.file.path for damage in missing], 3),
        )
