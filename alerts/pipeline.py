"""Diagnoses of the pipeline itself: a failed night or stage, a source that cannot be listed, and damaged storage."""

from collections.abc import Mapping, Sequence

from counterhouse.alerts.diagnosis import Cause, Diagnosis
from counterhouse.common.text import listed, plural
from counterhouse.warehouse.transaction import Transaction

INCIDENTS, REPORT = Cause("pipeline", "", "incidents"), Cause("pipeline", "", "report")
_DAMAGE, _DETECTION = Cause("pipeline", "", "damage"), Cause("pipeline", "", "detection")
NIGHTLY_KEYS = (_DAMAGE.key, INCIDENTS.key, _DETECTION.key)  # every night shows whether these still stand

# A notice takes its title from the words before a reason's first comma or colon.


def failed_night(cause: str) -> Diagnosis:
    return Diagnosis(
        Cause("pipeline", "", "night"), f"The night failed, so the views show the last whole commit: {cause}"
    )


def failed_detection(faults: Sequence[str]) -> list[Diagnosis]:
    reason = f"Finding changes failed, so a regression may go unseen: {listed(list(faults), 3)}"
    return [Diagnosis(_DETECTION, reason)] if faults else []


def failed_report(cause: str) -> Diagnosis:
    return Diagnosis(REPORT, f"The report could not be written, so it shows an earlier night: {cause}")


def missing_sources(faults: Mapping[str, str]) -> list[Diagnosis]:
    return [
        Diagnosis(Cause("pipeline", "", f"source {source}"), f"A source cannot be read: {fault}")
        for source, fault in faults.items()
    ]


def storage_faults(transaction: Transaction) -> list[Diagnosis]:
    """Damage stands until no run needs its file. An incident is reported once, and is then off the manifest."""
    manifest, standing = transaction.manifest, []
    for damage in (one for one in manifest.damaged if not one.is_lost):
        if runs := transaction.runs_in(damage.table, damage.file):
            standing.append(f"{damage.file.path} {damage.fault} ({plural(len(runs), 'run')})")
        elif not damage.is_reported:
            manifest.incidents.append(f"{damage.file.path} {damage.fault}, but no rows are missing any longer")
        damage.is_reported = True
    incidents, manifest.incidents = "; ".join(manifest.incidents), []
    advice = "The views leave those rows out until `counterhouse verify --repair`"
    found = [Diagnosis(_DAMAGE, f"The warehouse is damaged: {listed(standing)}. {advice}")] if standing else []
    return found + ([Diagnosis(INCIDENTS, f"The warehouse was not as it was left: {incidents}")] if incidents else [])
