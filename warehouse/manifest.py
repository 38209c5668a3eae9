"""The manifest: the one file whose replacement commits a change to the warehouse. The last few are kept as copies.

Object storage has no lock. There a commit is the creation of the next copy, which the store grants to only one writer.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from counterhouse.common.errors import Location, UserError
from counterhouse.common.locations import is_remote
from counterhouse.common.text import digest, shown
from counterhouse.warehouse import storage

FORMAT_VERSION = 3  # migrations.py has a step to each version after the first
FILE_NAME = "counterhouse-manifest.json"
COPIES_FOLDER = "counterhouse-manifests"
KEPT_COPIES = 5
# On object storage an old copy is emptied, not deleted, so that a stalled writer cannot take its number again.
_KEPT_NUMBERS = 500  # few enough to list in one request
_COPY_PATTERN = f"{COPIES_FOLDER}/{'[0-9]' * 9}.json"
_log = logging.getLogger(__name__)


class DamagedError(UserError):
    """A file of the warehouse is missing, or is not as it was written."""

    def __str__(self) -> str:
        return f"{super().__str__()}; run `counterhouse verify --repair`"


class BusyError(UserError):
    """Another writer holds the lock, or has committed first."""


class UnknownOutcomeError(UserError):
    """The write that commits has failed, and so has the attempt to read it back."""


@dataclass(frozen=True)
class StoredFile:
    path: str  # below the warehouse's root
    rows: int
    parts: list[str]  # for a bulk table, the parts that it holds
    size: int | None = None  # format 1 has neither size nor digest
    sha256: str | None = None


@dataclass
class Damage:
    """A bulk table's file that is out of service. It stays where it is, and returns if it is put back whole."""

    table: str
    file: StoredFile
    fault: str
    is_reported: bool = False
    is_lost: bool = False  # a repair could not replace it


@dataclass
class Manifest:
    format_version: int = FORMAT_VERSION
    generation: int = 0
    files: dict[str, list[StoredFile]] = field(default_factory=dict)
    retired: dict[str, float] = field(default_factory=dict)  # replaced files, and when they were replaced
    damaged: list[Damage] = field(default_factory=list)
    incidents: list[str] = field(default_factory=list)  # faults that a writer dealt with, until a night reports them
    failed_sources: list[str] = field(default_factory=list)  # the configured sources, while their nights fail
    catalogs: list[str] = field(default_factory=list)
    catalog_version: str = ""
    result_versions: dict[str, dict[str, str]] = field(default_factory=dict)  # platform's version -> metric -> its own
    suites_version: str = ""  # of the catalog whose suites have judged every run
    changes_version: str = ""  # of the runs and results in which changes were last looked for
    user_views: dict[str, str] = field(default_factory=dict)

    def in_service(self) -> Iterator[tuple[str, StoredFile]]:
        return ((table, file) for table, files in self.files.items() for file in files)

    def paths(self) -> set[str]:
        """Those of the files in service, and of the damaged ones."""
        return {file.path for _, file in self.in_service()} | {one.file.path for one in self.damaged}

    def damaged_parts(self, *tables: str) -> set[str]:
        return {part for one in self.damaged if one.table in tables for part in one.file.parts}


def read_manifest(root: Path) -> Manifest | None:
    """None where there is no warehouse yet."""
    with storage.first_contact(root):
        manifest = _parsed(root / FILE_NAME) if storage.exists(root / FILE_NAME) else None
        if is_remote(root):  # a writer may have stopped between its commit and the manifest
            newest = next(reversed(copy_paths(root)), None)
            is_later = newest and int(newest.stem) > (manifest.generation if manifest else 0)
            return _parsed(newest) if newest and is_later else manifest
    if manifest is None and copy_paths(root):
        raise DamagedError("this warehouse has no manifest", Location(shown(root)))
    return manifest


def required_manifest(root: Path) -> Manifest:
    manifest = read_manifest(root)
    if manifest is None:
        cause = "there is no warehouse here; make one with `counterhouse run DUMPS`, or name another with --warehouse"
        raise UserError(cause, Location(shown(root)))
    return manifest


def write_manifest(root: Path, manifest: Manifest) -> None:
    """In a folder, this commits. It returns if the new manifest is in place, even though forcing it to disk failed."""
    path, content = root / FILE_NAME, _serialized(manifest)
    try:
        storage.replace_file(path, content)
    except OSError as error:
        if is_remote(root):
            raise
        with _settling(root, error):
            is_in_place = storage.holds(path, content)
        if not is_in_place:
            raise
        _log.warning("warning: the commit is made, but a power cut could still undo it: %s", error)


def claim_commit(root: Path, manifest: Manifest) -> None:
    """Commits on object storage, unless another writer has committed since this one read the manifest."""
    require_latest(root, manifest.generation - 1)
    path, content = _copy_path(root, manifest.generation), _serialized(manifest)
    try:
        storage.create_only(path, content)
    except OSError as error:  # a request whose answer was lost may have been applied, and its retry then refused
        with _settling(root, error):
            found = path.read_bytes() if storage.exists(path) else None
        if found is None:
            raise
        if found != content:
            raise _overtaken(root) from error


@contextmanager
def _settling(root: Path, failure: OSError) -> Iterator[None]:
    """Wraps the read that shows whether a failed write has committed."""
    try:
        yield
    except OSError as error:
        cause = (
            f"it is unknown whether the commit was made ({failure}); "
            "the warehouse holds all of it or none, so run the command again"
        )
        raise UnknownOutcomeError(cause, Location(shown(root))) from error


def require_latest(root: Path, generation: int) -> None:
    if (read_manifest(root) or Manifest()).generation != generation:
        raise _overtaken(root)


def keep_copy(root: Path, generation: int) -> None:
    """Copies the committed manifest, and deletes the oldest copies."""
    if is_remote(root):  # there, the commit is its own copy
        _empty_old_copies(root)
        return
    copy, content = _copy_path(root, generation), (root / FILE_NAME).read_bytes()
    if not storage.holds(copy, content):
        storage.replace_file(copy, content)
    for path in copy_paths(root)[:-KEPT_COPIES]:
        path.unlink(missing_ok=True)


def _empty_old_copies(root: Path) -> None:
    old, sizes = set(storage.left_behind(root, _COPY_PATTERN)), storage.sizes(root, _COPY_PATTERN)
    for age, name in enumerate(sorted(sizes, reverse=True)):
        if age >= _KEPT_NUMBERS and root / name in old:
            (root / name).unlink(missing_ok=True)
        elif age >= KEPT_COPIES and sizes[name] and root / name in old:
            (root / name).write_bytes(b"")


def copy_paths(root: Path) -> list[Path]:
    return [root / name for name in sorted(storage.sizes(root, _COPY_PATTERN))]


def copies(root: Path) -> dict[Path, Manifest]:
    """The last copies that are whole, oldest first."""
    whole = {}
    for path in copy_paths(root)[-KEPT_COPIES:]:
        try:
            whole[path] = _parsed(path)
        except (DamagedError, FileNotFoundError):  # the others serve as well
            continue
    return whole


def _copy_path(root: Path, generation: int) -> Path:
    return root / COPIES_FOLDER / f"{generation:09}.json"


def _overtaken(root: Path) -> BusyError:
    cause = "another counterhouse has written to this warehouse meanwhile, so this one stopped; run it again"
    return BusyError(cause, Location(shown(root)))


def _serialized(manifest: Manifest) -> bytes:
    document = asdict(manifest)
    return json.dumps(document | {"checksum": digest(document)}, separators=(",", ":")).encode()


def _parsed(path: Path) -> Manifest:
    try:
        document = json.loads(path.read_bytes())
        if document["format_version"] > FORMAT_VERSION:
            cause = (
                f"this warehouse has format {document['format_version']}, and this counterhouse reads up to "
                f"{FORMAT_VERSION}; upgrade counterhouse"
            )
            raise UserError(cause, Location(shown(path.parent)))
        if document["format_version"] != 1 and document.pop("checksum") != digest(document):
            raise ValueError("its checksum does not match")
        files = {table: [StoredFile(**file) for file in listed] for table, listed in document["files"].items()}
        damaged = [Damage(**one | {"file": StoredFile(**one["file"])}) for one in document.get("damaged", ())]
        return Manifest(**document | {"files": files, "damaged": damaged})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedError(f"the manifest is damaged ({error})", Location(shown(path))) from error
