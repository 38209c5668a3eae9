"""Tells whether a stored file is still as it was written.

A bulk table can be rebuilt from the readings or the dumps. Mutes, removals and run ids cannot, so each file of a small
table has a spare copy.
"""

import errno
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

from counterhouse.common.errors import Location
from counterhouse.common.locations import is_remote
from counterhouse.common.text import shown
from counterhouse.warehouse import storage
from counterhouse.warehouse.manifest import DamagedError, Manifest, StoredFile

SPARES_FOLDER = "counterhouse-spares"
NIGHTS_PER_ROTATION = 30
LEAST_BYTES_PER_NIGHT = 64 << 20
_BOOKMARK = "counterhouse-last-checked"


def described(root: Path, file: StoredFile) -> StoredFile:
    """The file's entry, with the size and the digest that it has now."""
    return replace(file, size=(root / file.path).stat().st_size, sha256=_sha256(root / file.path))


def spare_name(file: StoredFile) -> str:
    return f"{SPARES_FOLDER}/{Path(file.path).stem}.spare"


def spare_path(root: Path, file: StoredFile) -> Path:
    return root / spare_name(file)


def fault_of(path: Path, file: StoredFile, *, size_only: bool = False) -> str | None:
    """How the file at `path` differs from its entry in the manifest, if it does.

    Only a file that was read, or that is certainly absent, has a fault. Any other error is raised.
    """
    try:
        size = path.stat().st_size
        if file.size not in (None, size):
            return f"has {size:,} bytes instead of {file.size:,}"
        if file.sha256 is None:
            return _parquet_fault(path, file.rows)
        return None if size_only or _sha256(path) == file.sha256 else "does not match its digest"
    except (FileNotFoundError, NotADirectoryError):
        return "is missing"
    except OSError as error:
        if error.errno != errno.EIO:
            raise
        advice = "try again, and if the disk has lost this file, move it away and run `counterhouse verify --repair`"
        raise OSError(f"{shown(path)} cannot be read ({error.strerror}); {advice}") from error


def whole_path(root: Path, file: StoredFile) -> Path:
    """Where to read a stored file: in its place, or else in its spare."""
    if not (fault := fault_of(root / file.path, file)):
        return root / file.path
    if not fault_of(spare_path(root, file), file):
        return spare_path(root, file)
    raise DamagedError(fault, Location(shown(root / file.path)))


@contextmanager
def tonights_share(root: Path, manifest: Manifest) -> Iterator[set[str]]:
    """The paths whose turn it is to be checked. Their turn ends with the block."""
    bookmark = root / _BOOKMARK  # not in the manifest, so that a night with nothing new needs no commit
    last = bookmark.read_bytes() if storage.exists(bookmark) else b""
    files = sorted((file for _, file in manifest.in_service()), key=lambda one: (one.path.encode() <= last, one.path))
    sizes = [file.size or 0 for file in files]
    budget = max(LEAST_BYTES_PER_NIGHT, sum(sizes) // NIGHTS_PER_ROTATION)
    due = [file.path for file, before in zip(files, accumulate(sizes, initial=0), strict=False) if before < budget]
    yield set(due)
    if len(due) < len(files):
        with storage.deferrable("noting which files were checked"):
            bookmark.write_text(due[-1])


def forget_digests() -> None:
    """A failing disk changes a file without changing its times, so each check starts afresh."""
    _digest.cache_clear()


def _sha256(path: Path) -> str:
    return _digest(path, storage.version(path))


@lru_cache(maxsize=4096)
def _digest(path: Path, _version: object) -> str:
    if is_remote(path):
        return hashlib.sha256(path.read_bytes()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _parquet_fault(path: Path, rows: int) -> str | None:
    """A file of format 1 has no digest, so it counts as whole if all of it can be read."""
    import pyarrow as pa  # loading it takes longer than most queries
    import pyarrow.parquet as pq

    from counterhouse.warehouse.parquet_files import source_of

    source = source_of(path)
    try:
        with pq.ParquetFile(source) as parquet:
            found = sum(map(len, parquet.iter_batches()))
    except (OSError, ValueError, pa.ArrowNotImplementedError) as error:
        if getattr(error, "errno", None):
            raise
        return f"is not valid Parquet ({str(error).strip()})"
    return None if found == rows else f"has {found:,} rows instead of {rows:,}"
