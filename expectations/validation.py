"""The validate stage: from observations to findings and verdicts. Great Expectations decides which ones fail."""

import json
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from counterhouse.expectations.checkpoint import Judgement, Suite, physics_suite, run_checkpoint
from counterhouse.warehouse.engine import Session, transform
from counterhouse.warehouse.schemas import FLAG, TABLES, TEXT, Row, conformed, table_of
from counterhouse.warehouse.snapshot import Snapshot, is_among

KEPT_VALIDATIONS = 10
_SHOWN_FINDINGS = 1000


class Validated(NamedTuple):
    findings: pa.Table
    run_metrics: pa.Table
    sample_verdicts: pa.Table
    validations: pa.Table  # the Checkpoint's own result, unless there was nothing to judge


def validate(
    observations: pa.Table,
    flags: pa.Table,
    draft_metrics: pa.Table,
    runs: pa.Table | None = None,
    suite: Suite | None = None,
) -> Validated:
    """Gives runs, kernels and samples their verdicts, all from one judgement. `runs` names hosts and files in it."""
    listed = runs.select(["run_id", "host", "source"]).to_pylist() if runs else []
    origins = {run["run_id"]: (run["host"], run["source"]) for run in listed}
    judgement = run_checkpoint(observations, suite or physics_suite(), origins)
    with Session() as session:
        judged = observations.append_column("passed", judgement.passed)
        judged = judged.append_column("suite_severity", judgement.severity)
        session.register(observations=judged, flags=flags, draft_metrics=draft_metrics)
        for name in ("judgements", "bearings", "findings", "judged_samples", "bad_samples", "marks"):
            session.table(f"validate/{name}")
        if session.table("validate/inherited"):
            session.execute("INSERT INTO findings BY NAME FROM inherited")
            session.table("validate/marks")
        if session.table("validate/tainted"):
            session.execute("INSERT INTO findings BY NAME SELECT * EXCLUDE (is_certain) FROM tainted WHERE is_certain")
            session.execute(
                "INSERT INTO marks BY NAME SELECT run_id, metric, kind, rank, rule, severity, note FROM tainted"
            )
        findings = conformed(session.select("validate/ordered_findings"), TABLES["findings"])
        return Validated(
            findings,
            conformed(session.select("validate/verdicts"), TABLES["run_metrics"]),
            conformed(session.select("validate/sample_verdicts"), TABLES["sample_verdicts"]),
            table_of("validations", [_validation(judgement, findings, origins)] if judgement.result else []),
        )


def _validation(judgement: Judgement, findings: pa.Table, origins: Mapping[str, tuple[str | None, str]]) -> Row:
    """A row of the table validations. It carries the findings, errors first, for Data Docs to show."""
    assert judgement.result
    shown = findings.sort_by("severity").slice(0, _SHOWN_FINDINGS).to_pylist()
    for finding in shown:
        finding["host"], finding["file"] = origins.get(finding["run_id"], (None, None))
    judgement.result["meta"] |= {"findings": shown, "finding_count": len(findings)}
    suite, result = json.dumps(judgement.suite), json.dumps(judgement.result)
    return {"validated_at": datetime.now(UTC), "suite": suite, "result": result}


def _judge_history(snapshot: Snapshot, faults: pa.Table) -> Validated:
    """Has the suite judge faults that show only beside other runs or formulas. They have a rule and a message."""
    rows = [
        fault | {"kind": "history", "expectation": fault["rule"], "worst": 1, "allowed": 0, "severity": "error"}
        for fault in faults.to_pylist()
    ]
    runs = snapshot.read("runs", ["run_id", "host", "source"], run_id=faults["run_id"].to_pylist())
    return validate(table_of("draft_observations", rows), table_of("flags", []), table_of("draft_metrics", []), runs)


def with_stored(snapshot: Snapshot, fresh: Validated, kept: pa.Table, same_inputs: Collection[str]) -> Validated:
    """Fresh results, together with the stored ones that `kept` names by run and metric, and the last few validations.

    `same_inputs` are the runs for which only the catalog has changed, so that a new error can be traced to it.
    """
    run_metrics = fresh.run_metrics
    if same_inputs and pc.any(pc.equal(run_metrics["verdict"], "error")).as_py():
        before = snapshot.read("run_metrics", run_id=same_inputs)
        run_metrics = transform("validate/last_good", fresh=run_metrics, before=before)

    def merged(table: str, rows: pa.Table) -> pa.Table:
        if not len(kept):
            return rows
        stored = snapshot.read(table, run_id=kept["run_id"].unique().to_pylist())
        return transform("validate/with_kept", stored_rows=stored, fresh=rows, kept=kept).cast(TABLES[table])

    validations = latest_validations(snapshot, fresh.validations)
    findings, run_metrics = merged("findings", fresh.findings), merged("run_metrics", run_metrics)
    return Validated(findings, run_metrics, fresh.sample_verdicts, validations)


def latest_validations(snapshot: Snapshot, fresh: pa.Table) -> pa.Table:
    """The last few validations of each suite, with the fresh ones."""
    rows = pa.concat_tables([snapshot.read("validations"), fresh])
    names = [json.loads(suite)["name"] for suite in rows["suite"].to_pylist()]
    return rows.filter(pa.array([names[at:].count(name) <= KEPT_VALIDATIONS for at, name in enumerate(names)], FLAG))


def revise_vanished(now: Snapshot, before: Snapshot, derived: Collection[str]) -> tuple[set[str], pa.Table, pa.Table]:
    """The runs that have to be compared with their forerunners again, all of their findings, and any validation.

    A run that arrives late, is relabelled or is removed changes which run came before another.
    """
    previous, earlier = _previous_runs(now), _previous_runs(before)
    ids = pa.table({"run_id": pa.array(derived, TEXT)})
    run_ids = set(
        transform("validate/recompared_runs", now=previous, before=earlier, derived=ids)["run_id"].to_pylist()
    )
    previous = previous.filter(is_among(previous["run_id"], run_ids))
    involved = {one for column in ("siblings", "forerunners") for one in pc.list_flatten(previous[column]).to_pylist()}
    results = now.read("run_metrics", ["run_id", "metric", "value"], run_id=involved)
    vanished = transform("validate/vanished_metrics", previous=previous, results=results)
    others = now.read("findings", run_id=run_ids).filter(pc.field("rule") != "vanished")
    if not len(vanished):
        return run_ids, others, table_of("validations", [])
    judged = _judge_history(now, vanished)
    return run_ids, pa.concat_tables([others, judged.findings]), judged.validations


def _previous_runs(snapshot: Snapshot) -> pa.Table:
    runs = snapshot.read(
        "runs", ["run_id", "host", "benchmark", "platform", "started_at", "dump_id", "is_like_pass", "has_cases"]
    )
    runs = runs.filter(pc.field("host").is_valid() | ~pc.field("has_cases"))  # a probe names its benchmark by itself
    if pc.any(runs["is_like_pass"]).as_py():
        runs = transform("validate/with_passes_together", runs=runs)
    return transform("validate/previous_runs", runs=runs)


def flag_outdated(snapshot: Snapshot, run_ids: Collection[str]) -> Validated:
    """All results and findings of runs that are stale, and cannot be derived from damaged files."""
    message = "this run's stored readings are damaged, so its results are from earlier formulas or settings"
    faults = table_of("findings", [{"run_id": one, "rule": "outdated", "message": message} for one in run_ids])
    judged = _judge_history(snapshot, faults)
    others = snapshot.read("findings", run_id=run_ids).filter(pc.field("rule") != "outdated")
    return judged._replace(
        run_metrics=transform("validate/outdated_results", results=snapshot.read("run_metrics", run_id=run_ids)),
        findings=pa.concat_tables([others, judged.findings]),
        validations=latest_validations(snapshot, judged.validations),
    )
