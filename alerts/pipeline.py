"""Diagnoses of the pipeline itself: a failed night or stage, a source that cannot be listed, and damaged storage."""

from collections.abc import Mapping, Sequence

from counterhouse.alerts.diagnosis import Cause, Diagnosis
from counterhouse.common.text import listed

INCIDENTS, REPORT = Cause("pipeline", "", "incidents"), Cause("pipeline", "", "report")
_DAMAGE, _DETECTION = Cause("pipeline", "", "damage"), Cause("pipeline", "", "detection")

# A notice takes its title from the words before a reason's first comma or colon.


def checked_causes(*, reads_all_sources: bool, watches_hosts: bool) -> list[str]:
    """The keys and kinds of the operational alerts for which a night shows whether they still stand."""
    nightly = [_DAMAGE.key, INCIDENTS.key, _DETECTION.key]
    return nightly + ["pipeline"] * reads_all_sources + ["host", "collection"] * watches_hosts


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


def storage_faults(damage: list[str], incidents: list[str]) -> list[Diagnosis]:
    """Damage stands until no run needs its file. An incident is reported once."""
    advice = "The views leave those rows out until `counterhouse verify --repair`"
    found = [Diagnosis(_DAMAGE, f"The warehouse is damaged: {listed(damage)}. {advice}")] if damage else []
    reason = f"The warehouse was not as it was left: {'; '.join(incidents)}"
    return found + ([Diagnosis(INCIDENTS, reason)] if incidents else [])
