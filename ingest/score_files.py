"""Finds and searches the files beside a dump that hold its benchmark's results."""

import fnmatch
import glob
import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress

from counterhouse.common.errors import UserError
from counterhouse.common.text import decoded, shown
from counterhouse.ingest.searches import Matches, Search
from counterhouse.ingest.sources import Entry, FileTree, resolved

MAX_BYTES = 256 << 20
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def filled_in(pattern: str, known: Mapping[str, str | None]) -> str:
    """Returns a glob with a run's host, benchmark and labels in it. Any that is not known matches everything."""
    filled = PLACEHOLDER.sub(lambda name: glob.escape(known.get(name[1]) or "") or "*", pattern)
    return posixpath.normpath(filled)


def matching_files(tree: FileTree, folder: str, pattern: str) -> dict[str, Entry]:
    """Returns the files that a glob matches, by their path from the folder."""
    names = [""]
    for step in pattern.split("/"):
        if not step:
            names = ["/"]
        elif glob.has_magic(step):
            names = [posixpath.join(name, one) for name in names for one in _named(tree, resolved(folder, name), step)]
        else:
            names = [posixpath.join(name, step) for name in names]
    entries = {name: tree.entry(resolved(folder, name)) for name in sorted(names)}
    return {name: entry for name, entry in entries.items() if entry and entry.kind == "file"}


def searched(tree: FileTree, folder: str, files: Mapping[str, Entry], search: Search) -> dict[str, Matches]:
    return {shown(name): _matches(tree, resolved(folder, name), entry, search) for name, entry in files.items()}


def _named(tree: FileTree, folder: str, step: str) -> list[str]:
    if folder.endswith("/.."):
        folder = posixpath.normpath(folder)
    with suppress(OSError, UserError):  # the run's warning says that no file matches
        return [name for name in fnmatch.filter(tree.names(folder.rstrip("/") or "/"), step) if name[0] != "."]
    return []


def _matches(tree: FileTree, path: str, entry: Entry, search: Search) -> Matches:
    if entry.size > MAX_BYTES:
        return Matches(fault=f"is larger than {MAX_BYTES >> 20} MiB")
    try:
        text = decoded(tree.read(path))
    except (OSError, UserError) as error:
        return Matches(fault=f"cannot be read: {getattr(error, 'strerror', None) or error}")
    return search.matches(text.replace("\r\n", "\n"))
