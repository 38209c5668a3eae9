"""Lists the files under the given sources, with what is declared about each. It opens no dump."""

import glob
import os
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from counterhouse.catalog.model import Catalog
from counterhouse.common.errors import Location, UserError
from counterhouse.common.text import digest, shown
from counterhouse.transforms.intake.path_pattern import PathPattern, key_value_folders
from counterhouse.transforms.intake.run_settings import RUN_FILES, Declared, Layer, RunFiles, check_layer
from counterhouse.transforms.readers import READERS_VERSION
from counterhouse.warehouse.manifest import FILE_NAME as MANIFEST


@dataclass(frozen=True)
class Candidate:
    """A file that may be a dump."""

    path: Path
    size: int = 0
    stamp: str = ""  # changes whenever the file needs another look
    declared: Declared = Declared()  # noqa: RUF009 (it is immutable)
    fault: str | None = None  # why it cannot be ingested, should it be a dump
    named: bool = False  # given by name, so that not being a dump is a mistake
    off_pattern: bool = False

    @property
    def source(self) -> str:
        return shown(self.path)

    @property
    def text_size(self) -> int:
        """A rough figure for sizing batches, before the file is opened."""
        return self.size * (6 if self.path.suffix in (".gz", ".zst") else 1)


class Discovery:
    def __init__(self, catalog: Catalog, options: Layer, path_pattern: str | None, sources: Sequence[str]) -> None:
        check_layer(options, catalog, Location("options"))
        self.catalog = catalog
        self.options = options
        self.pattern = PathPattern(path_pattern) if path_pattern else None
        self.source_roots = [_absolute(source) for source in sources if not glob.has_magic(source)]
        self.run_files = RunFiles(catalog)

    def find(self, paths: Sequence[str]) -> list[Candidate]:
        found: dict[Path, Candidate] = {}
        for text in paths:
            for root, named in expand(text):
                for path in _walk(root) if root.is_dir() else [root]:
                    if path not in found and path.name not in RUN_FILES:
                        found[path] = self._candidate(
                            path, root if path != root else root.parent, named and path == root
                        )
        return sorted(found.values(), key=lambda candidate: candidate.path.is_symlink())  # originals first

    def _candidate(self, path: Path, root: Path, named: bool) -> Candidate:
        try:
            status = path.stat()
        except OSError:  # reading it will fail too, and say why
            return Candidate(path, named=named)
        source_root = next((source for source in self.source_roots if source in path.parents), None)
        declared, fault, from_pattern = Declared(), None, None
        try:
            if self.pattern:
                from_pattern = self.pattern.read(path, source_root or root, root_is_source=source_root is not None)
            declared = Declared(
                folders=key_value_folders(path),
                pattern=from_pattern or {},
                run_yaml=self.run_files.above(path.parent),
                options=self.options,
                file_time=datetime.fromtimestamp(status.st_mtime, UTC),
            )
            if platform := (declared.folders | declared.pattern | declared.run_yaml | self.options).get("platform"):
                self.catalog.platform(platform, Location("its path"))
        except UserError as error:
            fault = str(error)
        state = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, READERS_VERSION)
        stamp = digest(state, declared.folders, declared.pattern, declared.run_yaml, fault)
        return Candidate(path, status.st_size, stamp, declared, fault, named, bool(self.pattern) and not from_pattern)


def expand(source: str) -> list[tuple[Path, bool]]:
    """The files and folders that a source stands for, and whether each was given by name."""
    if "://" in source:
        raise UserError("sources must be local files, folders or globs; mount or sync it first", Location(source))
    path = _absolute(source)
    if path.exists():
        return [(path, True)]
    matches = sorted(glob.glob(str(Path(source).expanduser()), recursive=True))  # noqa: PTH207 (it may be absolute)
    if not matches:
        raise UserError("nothing matches" if glob.has_magic(source) else "no such file or folder", Location(source))
    return [(_absolute(match), False) for match in matches]


def _absolute(text: str) -> Path:
    return Path(os.path.abspath(Path(text).expanduser()))  # noqa: PTH100 (links stay, as their folders may say whose run it is)


def _walk(root: Path) -> Iterator[Path]:
    """Linked folders come last, so that `latest -> 2026-12-01` is known for a second name. Hidden ones are left out."""
    folders, links, seen = deque([root]), deque[Path](), set[Path]()
    while folders or links:
        folder = (folders or links).popleft()
        real = folder.resolve()
        if real in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:  # yielded, so that the attempt to read it is refused with the cause
            yield folder
            continue
        if any(entry.name == MANIFEST for entry in entries):
            entries = [
                entry for entry in entries if entry.name != "tables" and not entry.name.startswith("counterhouse")
            ]
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if entry.is_dir():
                (links if entry.is_symlink() else folders).append(Path(entry.path))
            elif entry.is_file() or entry.is_symlink():
                yield Path(entry.path)
