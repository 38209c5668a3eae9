"""The main job: lint, ingest what is new, derive and check what is stale, diagnose, commit, and notify."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa

from counterhouse.catalog.model import Catalog, Problem
from counterhouse.common.errors import UserError
from counterhouse.expectations.alerts.delivery import deliver, open_channels
from counterhouse.expectations.alerts.diagnosis import diagnose
from counterhouse.expectations.alerts.evidence import gather
from counterhouse.expectations.alerts.lifecycle import update_alerts
from counterhouse.expectations.catalog_tables import formula_history, spec_rows, topology_rows
from counterhouse.expectations.history import vanished_metrics
from counterhouse.expectations.lint import lint
from counterhouse.expectations.staleness import Plan, Versions, plan
from counterhouse.flows.job import Job, Progress, Runner, batches, directly, silently
from counterhouse.flows.refresh import refresh, stale_batches
from counterhouse.transforms.intake.ingest import Ingester, Intake
from counterhouse.transforms.intake.walking import expand
from counterhouse.warehouse.engine import transform
from counterhouse.warehouse.manifest import read_manifest
from counterhouse.warehouse.schemas import Row, table_of
from counterhouse.warehouse.snapshot import Snapshot
from counterhouse.warehouse.transaction import Transaction, writing

BYTES_PER_BATCH = 64 << 20
FILES_PER_BATCH = 500


@dataclass
class Summary:
    intake: Intake
    problems: list[Problem]
    added: int = 0
    grown: int = 0
    recomputed: int = 0
    redeclared: int = 0
    findings: pa.Table = field(default_factory=lambda: table_of("findings", []))  # of the runs that were judged
    notices: list[Row] = field(default_factory=list)  # alerts that opened or resolved
    open_alerts: int = 0
    failed_deliveries: list[str] = field(default_factory=list)

    @property
    def severities(self) -> set[str]:
        return {*self.findings["severity"].to_pylist(), *(problem.severity for problem in self.problems)}

    def findings_by_rule(self) -> list[Row]:
        return transform("findings_by_rule", findings=self.findings).to_pylist()


def check_job(job: Job) -> None:
    """Raises what would stop the job, before anything slow is started or anything is created."""
    manifest = read_manifest(job.settings.warehouse)
    job.discovery(job.catalog(manifest))
    open_channels(job.settings.notify)
    if not job.sources and manifest is None:
        raise UserError("nothing to read: name a dump or a folder of dumps, or set sources in counterhouse.toml")
    for source in job.sources:
        expand(source)


def run_night(job: Job, progress: Progress = silently, run: Runner = directly) -> Summary:
    check_job(job)
    with writing(job.settings.warehouse) as transaction:
        catalog = job.catalog(transaction.manifest)
        problems = run("lint", partial(lint, catalog))
        ingester = _ingest(job, catalog, transaction, transaction, progress, run)
        ingester.save(transaction)
        versions = Versions(catalog, problems)
        work = plan(transaction, versions, ingester.changed_runs(), ingester.fresh)
        _stage_runs(transaction, work)
        done = 0
        for batch in stale_batches(work.stale):
            progress("Deriving and checking", done, len(work.stale))
            run("derive and check", partial(refresh, transaction, batch, problems))
            done += len(batch)
        progress("Committing", 0, None)
        judged = {item.run.run_id for item in work.stale}
        if judged:
            transaction.replace("findings", "run_id", (), vanished_metrics(transaction, judged))
        _stage_catalog(transaction, job, versions)
        summary = _summary(transaction, ingester, problems, work)
        summary.notices = run("diagnose", partial(_diagnose, transaction, versions, has_news=bool(judged)))
        # Notices are committed with their alerts before any is sent: a crash may repeat one, but cannot lose it.
        run("commit", transaction.commit)
        summary.failed_deliveries = run("notify", partial(deliver, transaction, job.settings.notify))
        transaction.commit()
        summary.open_alerts = transaction.read("alerts", ["resolved_at"])["resolved_at"].null_count
        return summary


def _diagnose(transaction: Transaction, versions: Versions, *, has_news: bool) -> list[Row]:
    diagnoses = diagnose(versions.catalog, versions.problems, gather(transaction))
    return update_alerts(transaction, diagnoses, datetime.now(UTC), has_news=has_news)


def preview(job: Job, progress: Progress = silently) -> list[Row]:
    """What a run would do, a row for each run or refused dump. Nothing is written."""
    check_job(job)
    manifest = read_manifest(job.settings.warehouse)
    snapshot = Snapshot(job.settings.warehouse.resolve(), manifest) if manifest else None
    catalog = job.catalog(manifest)
    ingester = _ingest(job, catalog, snapshot, None, progress, directly)
    work = plan(snapshot, Versions(catalog, lint(catalog)), ingester.changed_runs(), ingester.fresh)
    actions: dict[str, tuple[str, str | None]] = {row["run_id"]: ("update", None) for row in work.rows}
    for item in work.stale:
        changed = sorted(item.run.platform.metrics.keys() - item.keep)
        action = "add" if item.is_new else "grow" if item.run.dump_id in ingester.fresh else "recompute"
        actions[item.run.run_id] = action, ", ".join(changed) if item.keep else "all metrics"
    stored = snapshot.read("runs").to_pylist() if snapshot else []
    listed = [row for row in stored if row["source"] in ingester.seen]
    shown = ("source", "host", "platform", "benchmark", "started_at", "time_source")
    rows = [
        {"action": action, **{key: row[key] for key in shown}, "detail": detail}
        for run_id, row in {row["run_id"]: row for row in (*listed, *work.rows)}.items()
        for action, detail in [actions.get(run_id, ("skip", "already stored"))]
    ]
    for refusal in ingester.intake.refusals:
        rows.append(
            {"action": "refuse", **dict.fromkeys(shown), "source": refusal["source"], "detail": refusal["reason"]}
        )
    return sorted(rows, key=lambda row: row["source"])


def _ingest(
    job: Job,
    catalog: Catalog,
    snapshot: Snapshot | None,
    transaction: Transaction | None,
    progress: Progress,
    run: Runner,
) -> Ingester:
    progress("Looking for dumps", 0, None)
    ingester = Ingester(snapshot, catalog, has_pattern=job.settings.path_pattern is not None)
    pending = ingester.pending(run("discover", partial(job.discovery(catalog).find, job.sources)))
    done = 0
    for batch in batches(pending, lambda candidate: candidate.text_size, BYTES_PER_BATCH, FILES_PER_BATCH):
        progress("Reading dumps", done, len(pending))
        run("ingest", partial(ingester.ingest, batch, transaction))
        done += len(batch)
    return ingester


def _stage_runs(transaction: Transaction, work: Plan) -> None:
    transaction.replace(
        "runs", "run_id", {row["run_id"] for row in work.rows} | work.dropped, table_of("runs", work.rows)
    )
    for table in ("run_metrics", "findings"):
        transaction.replace(table, "run_id", work.dropped, table_of(table, []))


def _stage_catalog(transaction: Transaction, job: Job, versions: Versions) -> None:
    catalog, manifest = versions.catalog, transaction.manifest
    history = transaction.read("formulas").to_pylist()
    transaction.overwrite("formulas", table_of("formulas", formula_history(catalog, history, datetime.now(UTC))))
    transaction.overwrite("specs", table_of("specs", spec_rows(catalog)))
    transaction.overwrite("topology", table_of("topology", list(topology_rows(catalog))))
    manifest.catalogs = [str(folder) for folder in job.catalog_folders(manifest)]
    manifest.catalog_version = versions.whole
    manifest.result_versions = {versions.by_platform[name]: metrics for name, metrics in versions.by_metric.items()}
    manifest.user_views = {view.file: view.sql for view in catalog.views}


def _summary(snapshot: Snapshot, ingester: Ingester, problems: Sequence[Problem], work: Plan) -> Summary:
    added = sum(item.is_new for item in work.stale)
    grown = sum(not item.is_new and item.run.dump_id in ingester.fresh for item in work.stale)
    return Summary(
        intake=ingester.intake,
        problems=list(problems),
        added=added,
        grown=grown,
        recomputed=len(work.stale) - added - grown,
        redeclared=len(work.rows) - len(work.stale),
        findings=snapshot.read("findings", run_id={item.run.run_id for item in work.stale}),
    )
