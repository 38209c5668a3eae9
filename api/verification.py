"""Checks every file of a warehouse against its manifest. Nothing is written."""

from dataclasses import dataclass, field
from pathlib import Path

from counterhouse.common.errors import UserError
from counterhouse.common.text import shown
from counterhouse.common.threads import ahead, progress
from counterhouse.warehouse import housekeeping, storage
from counterhouse.warehouse.integrity import fault_of, forget_digests, spare_path
from counterhouse.warehouse.manifest import FILE_NAME, DamagedError, Manifest, StoredFile, copies, required_manifest
from counterhouse.warehouse.schemas import TABLES, Row
from counterhouse.warehouse.snapshot import Snapshot

_FEW_FILES = 100  # which are checked too soon to need a progress bar


@dataclass
class Fault:
    file: str  # below the warehouse's root
    fault: str
    state: str = "damaged"  # or unlisted; after a repair, repaired, set aside or lost
    runs: list[Row] = field(default_factory=list)  # the id and source of each


def verify(root: Path) -> list[Fault]:
    """The state `lost` marks what an earlier repair could not replace."""
    root, faults = root.resolve(), []
    forget_digests()
    files, receipts = housekeeping.survey(root)
    manifest, manifest_fault = best_manifest(root)
    if manifest_fault:
        faults.append(Fault(FILE_NAME, manifest_fault))
    snapshot, lost = Snapshot(root, manifest), {one.file.path for one in manifest.damaged if one.is_lost}
    entries = [*manifest.in_service(), *((one.table, one.file) for one in manifest.damaged)]
    checked = ahead(lambda entry: fault_of(root / entry[1].path, entry[1]), entries)
    for done, ((table, file), fault) in enumerate(zip(entries, checked, strict=True)):
        if len(entries) > _FEW_FILES:
            progress.info("Checking files", extra={"done": done, "total": len(entries)})
        if fault:
            faults.append(
                Fault(file.path, fault, "lost" if file.path in lost else "damaged", _runs(snapshot, table, file))
            )
        elif any(one.file == file for one in manifest.damaged):
            faults.append(Fault(file.path, "is whole again, but not yet back in the views"))
        if storage.exists(spare := spare_path(root, file)) and (fault := fault_of(spare, file)):
            faults.append(Fault(spare.relative_to(root).as_posix(), fault))
    return faults + [
        Fault(shown(path.relative_to(root)), "is not listed in the manifest", "unlisted")
        for path in housekeeping.unlisted_files(root, files, receipts, manifest)
    ]


def best_manifest(root: Path) -> tuple[Manifest, str | None]:
    """The manifest of the last commit that is known, and what is wrong with the one in place."""
    kept = list(copies(root).values())  # first, as a writer may commit meanwhile
    try:
        manifest = required_manifest(root)
    except DamagedError as error:
        if not kept:
            raise UserError(
                f"{error.cause}, and there is no whole copy of it; restore a backup", error.where
            ) from error
        return kept[-1], "is damaged" if storage.exists(root / FILE_NAME) else "is missing"
    if kept and kept[-1].generation > manifest.generation:
        return kept[-1], f"is that of commit {manifest.generation}, but the last commit was {kept[-1].generation}"
    return manifest, None


def _runs(snapshot: Snapshot, table: str, file: StoredFile) -> list[Row]:
    """The runs with rows in a damaged file. For a small table's that has no whole spare, all that may have."""
    if not file.rows or not {"run_id", "dump_id"} & set(TABLES[table].names):
        return []
    key, among = "run_id" if "run_id" in TABLES[table].names else "dump_id", {}
    try:
        if file.parts:
            return snapshot.runs_in(table, file)
        if not fault_of(spare_path(snapshot.root, file), file):
            among[key] = snapshot.read_file(file, [key])[key].drop_null().unique().to_pylist()
        return snapshot.read("runs", ["run_id", "source"], **among).sort_by("source").to_pylist()
    except DamagedError:  # the table that names the runs is damaged too, and is listed in its turn
        return []
