"""Reads and writes Parquet files, in a folder or on object storage, where each travels whole in one request."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from counterhouse.common.locations import is_remote
from counterhouse.warehouse.integrity import whole_path
from counterhouse.warehouse.manifest import StoredFile

Source: TypeAlias = Path | pa.Buffer


def source_of(path: Path) -> Source:
    return pa.py_buffer(path.read_bytes()) if is_remote(path) else path


def whole_source(root: Path, file: StoredFile) -> Source:
    """A stored file, or else its spare, for Arrow to read. One download serves both to check and to read it."""
    if not is_remote(root):
        return whole_path(root, file)
    if file.parts:
        return _downloaded(root, file)
    return _small_file(root, file.path, file.rows, file.size, file.sha256)


def _downloaded(root: Path, file: StoredFile) -> pa.Buffer:
    with suppress(FileNotFoundError):
        if hashlib.sha256(content := (root / file.path).read_bytes()).hexdigest() == file.sha256:
            return pa.py_buffer(content)
    return source_of(whole_path(root, file))


@lru_cache(maxsize=64)  # a night reads each small table many times
def _small_file(root: Path, path: str, rows: int, size: int | None, sha256: str | None) -> pa.Buffer:
    return _downloaded(root, StoredFile(path, rows, [], size, sha256))


def read_parquet(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with pq.ParquetFile(source_of(path)) as parquet:
        return parquet.read(columns)


def write_parquet(path: Path, rows: pa.Table, **options: Any) -> pa.Buffer:
    """Returns what it wrote."""
    stream = pa.BufferOutputStream()
    pq.write_table(rows, stream, **options)
    path.write_bytes(memoryview(content := stream.getvalue()))
    return content
