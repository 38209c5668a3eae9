"""The few operations on files that differ between a folder and object storage."""

import glob
import logging
import math
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from counterhouse.common.errors import Location, UserError
from counterhouse.common.locations import is_remote

# How long a replaced file outlives its commit, for connections that are still open. On object storage, also how long
# the files of an unfinished write stay, as no lock shows whether their writer is still at work.
GRACE_PERIOD_S = 3 * 24 * 3600
_TIME_KEYS = ("LastModified", "mtime", "last_modified")  # of S3, Google's store and Azure's
OnRead = Callable[[str, float], None]
_log = logging.getLogger(__name__)


def make_folder(path: Path) -> None:
    """Object storage has no folders, and must not get a bucket for a typing mistake."""
    if not is_remote(path):
        path.mkdir(parents=True, exist_ok=True)


def remove_folder(path: Path) -> None:
    """Removes a folder of scratch files. If that fails, a later sweep removes it."""
    with deferrable(f"removing {path}"):
        if not is_remote(path):
            shutil.rmtree(path)
            return
        with _request(path) as store:
            if names := store.find(_key(path)):
                store.rm(names)


@contextmanager
def deferrable(step: str) -> Iterator[None]:
    """For a step that a later command makes up for. Its failure must not hide how this command went."""
    try:
        yield
    except (OSError, UserError) as error:
        _log.warning("warning: %s failed, and is left to a later command: %s", step, error)


def exists(path: Path) -> bool:
    """Unlike Path.exists in later versions of Python, it raises if the disk or the store cannot tell."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def holds(path: Path, content: bytes) -> bool:
    try:
        return path.read_bytes() == content
    except (FileNotFoundError, NotADirectoryError):
        return False


def flush(path: Path) -> None:
    """Forces a file or folder to disk, so that a commit never names what a power cut could lose."""
    if not is_remote(path):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def replace_file(path: Path, content: bytes) -> None:
    """Gives a file its whole new content, or leaves the old."""
    make_folder(path.parent)
    if is_remote(path):
        path.write_bytes(content)
        return
    draft = path.with_name(f"{path.name}.new")
    draft.write_bytes(content)
    flush(draft)
    draft.replace(path)
    flush(path.parent)


def create_only(path: Path, content: bytes) -> None:
    """Writes to object storage, and raises if a file is there. The store itself decides between two writers."""
    with _request(path) as store:
        store.pipe_file(_key(path), content, mode="create")


def move(source: Path, target: Path) -> None:
    make_folder(target.parent)
    if is_remote(source):
        with _request(source) as store:
            store.cp_file(_key(source), _key(target))
        source.unlink(missing_ok=True)
    else:
        source.replace(target)


def sizes(root: Path, pattern: str) -> dict[str, int]:
    """The size of each file that fits, by its path below `root`. On object storage, it is one request."""
    if is_remote(root):
        return {name: info["size"] for name, info in _listing(root, pattern)}
    found = {}
    for path in _local_matches(root, pattern):
        with suppress(FileNotFoundError):
            found[path.relative_to(root).as_posix()] = path.stat().st_size
    return found


def left_behind(root: Path, pattern: str) -> list[Path]:
    """The files that fit and are past the grace period. In a folder it is all, as the lock rules out other writers."""
    if not is_remote(root):
        return _local_matches(root, pattern)
    return [root / name for name, info in _listing(root, pattern) if time.time() - _written(info) >= GRACE_PERIOD_S]


def version(path: Path) -> object:
    """Changes whenever the file does."""
    if not is_remote(path):
        return path.stat().st_ctime_ns
    with _request(path, may_be_absent=True) as store:
        return str(store.info(_key(path)))


@contextmanager
def on_disk(path: Path) -> Iterator[Path]:
    """The file itself, or a temporary copy if it is on object storage."""
    if not is_remote(path):
        yield path
        return
    with TemporaryDirectory(prefix="counterhouse-") as folder:
        (copy := Path(folder, path.name)).write_bytes(path.read_bytes())
        yield copy


@contextmanager
def first_contact(root: Path) -> Iterator[None]:
    """Reports a failure to reach object storage as a mistake in the settings, which it mostly is at this point."""
    try:
        yield
    except OSError as error:
        if not is_remote(root):
            raise
        raise UserError(f"cannot be reached: {error}", Location(str(root))) from error


def cached_store(root: Any, on_read: OnRead | None = None) -> Any:
    """A file system for DuckDB, which asks about each file again and again. Stored files never change.

    `on_read` gets a file's path and the offset at which a read of it ended, which is infinite as it is opened.
    """
    with _request(root) as uncached:
        store = type(uncached)(**{**root.storage_options, "use_listings_cache": True}, skip_instance_cache=True)
        store.find(_key(root / "tables"))
    if on_read:
        store.open = partial(_open_watched, store.open, on_read)
    return store


def _open_watched(open_file: Callable[..., Any], on_read: OnRead, path: str, *arguments: Any, **options: Any) -> Any:
    on_read(path, math.inf)
    file = open_file(path, *arguments, **options)

    def read(length: int = -1, unwatched: Callable[[int], bytes] = file.read) -> bytes:
        content = unwatched(length)
        on_read(path, file.tell())
        return content

    file.read = read
    return file


def _request(path: Any, *, may_be_absent: bool = False) -> Any:
    return path.request(may_be_absent=may_be_absent)


def _key(path: Any) -> str:
    return path.path


def _local_matches(root: Path, pattern: str) -> list[Path]:
    """Path.glob would take a folder that cannot be read for an empty one."""
    paths = [root]
    for part in pattern.split("/"):
        folders, paths = paths, []
        for folder in folders:
            with suppress(FileNotFoundError, NotADirectoryError):
                names = os.listdir(folder) if glob.has_magic(part) else [part]  # noqa: PTH208
                paths += [folder / name for name in names if fnmatchcase(name, part)]
    return paths


def _listing(root: Path, pattern: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """`pattern` starts with a folder's name, or with the start of one.

    It is one flat listing, because fsspec's glob takes a folder whose listing fails for an empty one.
    """
    top, parts = _key(root).rstrip("/"), pattern.split("/")
    folder, _, prefix = f"{top}/{re.split(r'[*?[]', pattern)[0]}".rpartition("/")
    with _request(root) as store:
        found = store.find(folder, prefix=prefix, detail=True)
    for key, info in found.items():
        names = (name := key.removeprefix(f"{top}/")).split("/")
        if info["type"] == "file" and len(names) == len(parts) and all(names) and all(map(fnmatchcase, names, parts)):
            yield name, info


def _written(info: dict[str, Any]) -> float:
    moment: datetime = next(info[key] for key in _TIME_KEYS if key in info)
    return moment.timestamp()
