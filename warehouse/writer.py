"""Becoming the one writer of a warehouse: the lock, the checks before any change, and the clean-up afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from counterhouse.common.errors import Location, UserError
from counterhouse.common.locations import is_remote
from counterhouse.common.text import listed, plural, shown
from counterhouse.warehouse import housekeeping, storage, views
from counterhouse.warehouse.compaction import SMALL_FILE_ROWS
from counterhouse.warehouse.integrity import fault_of, forget_digests, tonights_share
from counterhouse.warehouse.manifest import BusyError, Manifest, copies, keep_copy, read_manifest, require_latest
from counterhouse.warehouse.snapshot import Snapshot
from counterhouse.warehouse.transaction import Transaction


@contextmanager
def locked(root: Path, wait_s: float = 0) -> Iterator[None]:
    """On object storage there is no lock, and the later of two commits fails instead."""
    if is_remote(root):
        yield
        return
    lock = FileLock(root / views.LOCK_NAME)
    try:
        lock.acquire(timeout=wait_s)
    except Timeout as error:
        cause = "another counterhouse is writing to this warehouse; try again when it has finished"
        raise BusyError(cause, Location(shown(root))) from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def writing(root: Path, wait_s: float = 0) -> Iterator[Transaction]:
    """Holds the lock, and creates, checks and migrates the warehouse. Uncommitted work is thrown away."""
    root = root.resolve()
    if read_manifest(root) is None:
        _refuse_foreign_folder(root)
    storage.make_folder(root)
    with locked(root, wait_s):
        forget_digests()
        transaction = Transaction(root, read_manifest(root) or Manifest())
        with tonights_share(root, transaction.manifest) as due:
            # Small files are the ones that a commit may merge.
            transaction.check(lambda file: file.path in due or not file.parts or file.rows < SMALL_FILE_ROWS)
        with cleaning_up(root):
            transaction.migrate()
            account_for_files(transaction)
            yield transaction


@contextmanager
def cleaning_up(root: Path) -> Iterator[None]:
    try:
        yield
    finally:
        with storage.deferrable("deleting unneeded files"):
            housekeeping.sweep(root)


def account_for_files(transaction: Transaction, *, report: bool = True) -> None:
    """Sets aside the files that the manifest does not list, and commits that with any other change so far."""
    root, manifest = transaction.root, transaction.manifest
    later = {path: copy for path, copy in copies(root).items() if copy.generation > manifest.generation}
    unlisted = housekeeping.unlisted_files(root, *housekeeping.survey(root), transaction.committed)
    require_latest(root, transaction.committed.generation)  # or these would be the files of another writer's commit
    folder = housekeeping.new_set_aside_folder()
    if report and (later or unlisted):
        manifest.incidents += [_undone(transaction, [*later.values()][-1])] if later else []
        names = listed([shown(path.relative_to(root)) for path in unlisted], 3)
        what = f"{plural(len(unlisted), 'file')} that the manifest does not list ({names})"
        manifest.incidents.append(f"{what if unlisted else 'the later manifests'} went to {folder}")
    housekeeping.set_aside(root, later, folder)  # before a commit can take the name of one
    if manifest.generation:
        keep_copy(root, manifest.generation)
    transaction.make_spares()
    if is_remote(root):
        # Their writer may only have stalled. This commit makes its own fail, and lets the sweep delete them at once.
        abandoned = housekeeping.abandoned_files(root, manifest) - transaction.committed.paths()
        manifest.retired |= dict.fromkeys(abandoned, 0.0)
    if transaction.has_changes or (unlisted and is_remote(root)):
        transaction.commit(even_unchanged=True)
    housekeeping.set_aside(root, unlisted, folder)


def _undone(snapshot: Snapshot, later: Manifest) -> str:
    """Says what an older manifest that was put back has undone."""
    text = f"the manifest was put back from commit {later.generation} to {snapshot.manifest.generation}"
    if any(fault_of(snapshot.root / file.path, file) for file in later.files["runs"]):
        return text
    now = set(snapshot.read("runs", ["run_id"])["run_id"].to_pylist())
    runs = Snapshot(snapshot.root, later).read("runs", ["run_id", "source"]).to_pylist()
    gone = [f"{run['run_id']} of {run['source']}" for run in runs if run["run_id"] not in now]
    return f"{text}, which undid the storing of {plural(len(gone), 'run')} ({listed(gone, 20)})" if gone else text


def _refuse_foreign_folder(root: Path) -> None:
    """Refuses a folder with tables but no manifest, unless they are those of a first write that was cut short."""
    if root.is_file():
        raise UserError("this is a file, not a warehouse folder", Location(shown(root)))
    if any(path.stat().st_size for path in housekeeping.unlisted_files(root, *housekeeping.survey(root), Manifest())):
        require_latest(root, 0)
        raise UserError("this folder holds tables but no manifest; restore it, or use another", Location(shown(root)))
