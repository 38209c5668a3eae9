"""The tasks of a night. Each loads its tables from the files that it is given, calls a stage, and stages the result.

Only `commit` and `notify` change what analysts see. The others write new files, so they can safely be run again.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from counterhouse.alerts.delivery import deliver
from counterhouse.alerts.lifecycle import revise_alerts
from counterhouse.alerts.pipeline import STORAGE_KEYS, missing_sources, storage_faults
from counterhouse.alerts.silence import silent_hosts
from counterhouse.alerts.watch import ping
from counterhouse.analysis.unused import silent_runs
from counterhouse.catalog.model import Problem
from counterhouse.catalog.tables import catalog_tables, formula_rows
from counterhouse.changes.detect import is_old_history, revise_changes
from counterhouse.common.settings import is_about_change
from counterhouse.common.threads import batches
from counterhouse.expectations import validation
from counterhouse.expectations.lint import lint_if_changed
from counterhouse.expectations.user_suites import apply_suites
from counterhouse.flows.isolation import Isolated
from counterhouse.flows.job import Outlets
from counterhouse.flows.staging import Batch, Draft, Night, Summary, load
from counterhouse.flows.workers import on_a_worker
from counterhouse.ingest import reading
from counterhouse.ingest import register as registration
from counterhouse.ingest.discovery import Candidate
from counterhouse.ingest.rearranging import rearrange
from counterhouse.ingest.sources import source_name
from counterhouse.transforms import staleness
from counterhouse.transforms.derive import Tables
from counterhouse.transforms.run_inputs import lint_errors, run_inputs
from counterhouse.transforms.stored import TO_VALIDATE, derive_stored, write_derived
from counterhouse.warehouse.drafts import draft_views
from counterhouse.warehouse.engine import transform
from counterhouse.warehouse.manifest import required_manifest
from counterhouse.warehouse.parquet_files import read_parquet, write_parquet
from counterhouse.warehouse.schemas import table_of
from counterhouse.warehouse.snapshot import Snapshot, is_among
from counterhouse.warehouse.transaction import Files, Transaction, new_part

BYTES_PER_BATCH = 48 << 20
FILES_PER_BATCH = 250
RUNS_PER_CHECKPOINT = 2_000


@dataclass
class _Work:
    """A batch to derive. Its rows of run_inputs are in the Parquet file of the same name."""

    part: str
    kept: list[str]
    health_parts: list[str] | None  # where its counter health is stored, if that still holds
    same_inputs: list[str]  # the runs that are stale only because the catalog changed


def lint(night: Night) -> Path:
    """Checks the catalog's formulas, with no data."""
    manifest = required_manifest(night.warehouse)
    problems = lint_if_changed(night.catalog, manifest)
    if manifest.catalog_version != staleness.Versions(night.catalog, problems).whole:
        formula_rows(night.catalog)  # they are kept for `register`, which no other task runs beside
    return night.save("lint", problems, list[Problem])


def discover(night: Night) -> tuple[Path, list[Batch]]:
    """Lists the sources, and puts the files that are new or changed into batches."""
    job, faults = night.job, dict[str, str]()
    candidates = job.discovery(night.catalog).find(job.sources, night.ledger.stamps(), faults)
    listing, pending = registration.split_unchanged(candidates, night.ledger, job.settings.path_pattern is not None)
    listing.faults = faults
    most = min(FILES_PER_BATCH, night.most_per_batch(len(pending)))
    planned = enumerate(batches(pending, lambda candidate: candidate.text_size, BYTES_PER_BATCH, most))
    files = [Batch(night.save(f"files-{number}", batch, list[Candidate]), len(batch)) for number, batch in planned]
    return night.save("listing", listing), files


@on_a_worker
def read(night: Night, batch: Batch) -> Path:
    """Parses a batch of dumps, and writes their samples and readings."""
    isolated = Isolated[Candidate, reading.ReadBatch](
        night.warehouse,
        work=partial(_read_files, night),
        name_of=lambda candidate: candidate.source,
        is_large=lambda candidate: candidate.text_size > BYTES_PER_BATCH,
        give_up=reading.refused,
    )
    results = isolated.run(load(batch.path, list[Candidate]))
    pa.default_memory_pool().release_unused()
    return night.save(f"read-{results[0].part}", results, list[reading.ReadBatch])


def register(night: Night, problems: Path, listing: Path, dumps: list[Path]) -> tuple[Path, list[Batch]]:
    """Enters what was read into the ledger, and puts the runs whose results are stale into batches."""
    transaction = Transaction(night.warehouse, required_manifest(night.warehouse))
    versions = staleness.Versions(night.catalog, load(problems, list[Problem]))
    read_batches = (one for path in dumps for one in load(path, list[reading.ReadBatch]))
    found = registration.register(
        load(listing, registration.Listing),
        read_batches,
        transaction,
        night.catalog,
        night.credentials,
        night.warehouse,
    )
    transaction.add(found.files)
    runs, absorbed = rearrange(transaction, found.runs, found.dumps, found.read_dumps, night.catalog)
    plan = staleness.plan(transaction, versions, runs, found.read_dumps, absorbed)
    needed, damaged = (
        staleness.files_to_read(Snapshot(night.warehouse, transaction.committed), plan.stale),
        len(transaction.manifest.damaged),
    )
    transaction.check(lambda file: file.path in needed)
    if len(transaction.manifest.damaged) != damaged:
        plan = staleness.plan(transaction, versions, runs, found.read_dumps, absorbed)
    work = list(_stage_work(night, plan, transaction))

    transaction.replace("sources", "source", found.sources["source"].to_pylist(), found.sources)
    transaction.replace("dumps", "dump_id", found.dumps, table_of("dumps", list(map(vars, found.dumps.values()))))
    transaction.overwrite(rejects=found.rejects)
    transaction.replace("runs", "run_id", {row["run_id"] for row in plan.rows}, table_of("runs", plan.rows))
    transaction.drop_runs(plan.dropped)
    for table, rows in validation.flag_outdated(transaction, plan.outdated).items() if plan.outdated else ():
        transaction.replace(table, "run_id", plan.outdated, rows)
    _stage_catalog(night, versions, transaction)

    added = sum(item.is_new for item in plan.stale)
    grown = sum(not item.is_new and item.run.dump_id in found.read_dumps for item in plan.stale)
    recomputed, redeclared = len(plan.stale) - added - grown, len(plan.rows) - len(plan.stale)
    summary = Summary(found.intake, list(versions.problems), added, grown, recomputed, redeclared)
    summary.like_passes = sorted({run.source for run in runs if run.dump_id in found.read_dumps and run.is_like_pass})
    return night.save("registered", Draft(transaction.manifest, summary, [row["run_id"] for row in plan.rows])), work


@on_a_worker
def derive(night: Night, registered: Path, batch: Batch) -> Path:
    """Computes a batch's metrics, and reduces its samples to observations."""
    if batch.size > 1:  # a run that is too long for the memory of a batch is alone in one
        return _derive_batches(night, registered, iter([batch]))
    (first,) = _run_ids(batch.path)
    isolated = Isolated[Batch, Path](
        night.warehouse,
        work=partial(_derive_batches, night, registered),
        name_of=lambda _: first,
        is_large=lambda _: False,
        give_up=partial(_stage_failure, night, first),
    )
    return isolated.run([batch])[0]


def validate(night: Night, registered: Path, derived: list[Path]) -> Path:
    """Turns a Checkpoint over the night's observations into findings and verdicts, and adds the user's suites."""
    draft = load(registered, Draft)
    transaction = draft.transaction(night)
    groups = batches(derived, lambda path: len(_run_ids(path)), RUNS_PER_CHECKPOINT)
    run_ids = {run_id for group in groups for run_id in _store_results(night, transaction, group)}
    if transaction.manifest.files["runs"] != transaction.committed.files["runs"] or run_ids:
        before = Snapshot(night.warehouse, transaction.committed)
        transaction.replace("findings", "run_id", *validation.revise_vanished(transaction, before, run_ids))
    run_ids |= _apply_suites(night, transaction, draft, run_ids | set(draft.changed_runs))
    if run_ids:
        findings = transaction.read("findings", run_id=run_ids)
        draft.summary.findings = Counter(findings["severity"].to_pylist())
        draft.summary.findings_by_rule = transform("analysis/findings_by_rule", findings=findings).to_pylist()
        draft.summary.without_metrics, draft.summary.silence_notes = silent_runs(transaction, night.catalog, run_ids)
    return night.save("validated", draft)


def detect(night: Night, validated: Path) -> Path:
    """Finds the steps and the odd hosts in all history, and says what came with each."""
    draft = load(validated, Draft)
    transaction = draft.transaction(night)
    draft.is_catching_up = is_old_history(transaction, draft.changed_runs)
    draft.summary.changes = revise_changes(transaction).new
    return night.save("detected", draft)


def diagnose(night: Night, detected: Path) -> Path:
    """Gives each standing error a root cause, opens and resolves alerts, and puts their notices in the outbox."""
    draft, settings, now = load(detected, Draft), night.job.settings, datetime.now(UTC)
    transaction, summary = draft.transaction(night), draft.summary
    storage, source_faults = storage_faults(transaction), summary.intake.source_faults if night.is_unattended else {}
    silent = silent_hosts(transaction, settings.silent_after, settings.retired_hosts, now)
    checked = [*STORAGE_KEYS, *(["pipeline"] if night.reads_all_configured else [])]
    checked += ["host", "collection"] if settings.silent_after or night.is_unattended else []
    tables, summary.notices = revise_alerts(
        transaction,
        night.catalog,
        summary.problems,
        now,
        [*storage, *missing_sources(source_faults), *silent],
        checked,
        has_news=bool(summary.added or summary.grown or summary.recomputed),
        is_catching_up=draft.is_catching_up,
    )
    summary.storage_faults = [one.reason for one in storage]
    if source_faults or night.reads_all_configured:
        transaction.manifest.failed_sources = list(map(source_name, settings.sources if source_faults else ()))
    transaction.overwrite(**tables)
    summary.open_alerts = tables["alerts"]["resolved_at"].null_count
    return night.save("diagnosed", draft)


def commit(night: Night, diagnosed: Path) -> Path:
    """Replaces the manifest, which makes all that the night has staged visible at once."""
    draft = load(diagnosed, Draft)
    draft.transaction(night).commit()
    return night.save("committed", draft.summary)


def notify(night: Night, committed: Path, outlets: Outlets) -> Path:
    """Sends the notices in the outbox. They were committed first, so a crash may repeat one but cannot lose it."""
    summary, transaction = load(committed, Summary), Transaction(night.warehouse, required_manifest(night.warehouse))
    destinations = outlets.notify.get_secret_value()
    waiting, summary.failed_deliveries = deliver(transaction.read("outbox"), destinations)
    opened = [one for one in summary.notices if one["kind"] == "opened" and is_about_change(one)]
    summary.unsent_changes = sum(not any(one.wants(notice) for one in destinations) for notice in opened)
    if waiting != transaction.read("outbox"):
        transaction.overwrite(outbox=waiting)
        transaction.commit()
    return night.save("notified", summary)


def report(night: Night, notified: Path, outlets: Outlets) -> Summary:
    """Refreshes the HTML report, if the settings name one, and then pings the heartbeat."""
    summary = load(notified, Summary)
    if outlets.report:
        from counterhouse.report import write_report  # Altair is slow to import

        write_report(night.warehouse, night.catalog, outlets.report)
    # While notices are stuck, a missed heartbeat is the one way left to reach somebody.
    is_failing = summary.intake.source_faults or required_manifest(night.warehouse).failed_sources
    if not (summary.failed_deliveries or is_failing) and (fault := ping(outlets.heartbeat_url.get_secret_value())):
        summary.failed_deliveries.append(fault)
    return summary


def _read_files(night: Night, candidates: Iterator[Candidate]) -> reading.ReadBatch:
    return reading.read_batch(candidates, night.ledger, night.catalog, night.credentials, night.warehouse)


def _derive_batches(night: Night, registered: Path, batches: Iterator[Batch]) -> Path:
    draft = load(registered, Draft)
    snapshot, errors = Snapshot(night.warehouse, draft.manifest), lint_errors(draft.summary.problems)
    for batch in batches:
        work, runs = load(batch.path, _Work), read_parquet(batch.path.with_suffix(".parquet"))
        tables = derive_stored(snapshot, runs, night.catalog, errors, work.kept, work.health_parts)
        _stage_derived(night, batch, tables)
    return batch.path


def _run_ids(batch: Path) -> list[str]:
    return read_parquet(batch.with_suffix(".parquet"), ["run_id"])["run_id"].to_pylist()


def _stage_failure(night: Night, run_id: str, batch: Batch, cause: str) -> Path:
    """A run that could not be derived keeps its readings, and gets an error in place of its results."""
    remark = {"kind": "caveat", "position": 0, "rule": "not_derived", "severity": "error"}
    remark |= {"run_id": run_id, "message": f"computing this run's metrics {cause}"}
    _stage_derived(night, batch, iter([("remarks", table_of("remarks", [remark]))]))
    return batch.path


def _stage_derived(night: Night, batch: Batch, tables: Tables) -> None:
    work = load(batch.path, _Work)
    files, to_validate = write_derived(night.warehouse, tables, work.part, work.kept)
    for name, rows in to_validate.items():
        write_parquet(batch.path.with_suffix(f".{name}"), rows)
    night.save(f"{batch.path.stem}.files", files, Files)


def _store_results(night: Night, transaction: Transaction, derived: list[Path]) -> set[str]:
    """Validates the derived batches, and stages their results. Returns their runs."""

    def staged(suffix: str) -> pa.Table:
        return pa.concat_tables(read_parquet(path.with_suffix(f".{suffix}")) for path in derived)

    run_ids = {run_id for path in derived for run_id in _run_ids(path)}
    same_inputs = {run_id for path in derived for run_id in load(path, _Work).same_inputs}
    validated = validation.validate(*map(staged, TO_VALIDATE))
    kept = read_parquet(night.folder / "kept.parquet")
    results = validation.with_stored(
        transaction, validated, kept.filter(is_among(kept["run_id"], run_ids)), same_inputs
    )
    for path in derived:
        transaction.add(load(path.with_suffix(".files.json"), Files))
    transaction.replace("run_metrics", "run_id", run_ids, results.run_metrics)
    transaction.replace("findings", "run_id", run_ids, results.findings)
    transaction.overwrite(validations=results.validations)
    # So that `verify --repair`, or any change of the catalog, tries them again in full.
    failed = results.findings.filter(pc.field("rule") == "not_derived")["run_id"].to_pylist()
    staleness.mark_stale(transaction, failed)
    return run_ids


def _apply_suites(night: Night, transaction: Transaction, draft: Draft, run_ids: set[str]) -> set[str]:
    """Has the user's suites judge these runs, or all of them if the catalog has changed. Returns those judged."""
    catalog, manifest = night.catalog, transaction.manifest
    version = catalog.digest if catalog.suites else ""
    if version != manifest.suites_version:
        run_ids = set(transaction.read("runs", ["run_id"])["run_id"].to_pylist())
    elif not (version and run_ids):
        return set()
    results, findings = (transaction.read(table, run_id=run_ids) for table in ("run_metrics", "findings"))
    open_views = partial(draft_views, night.warehouse, manifest, run_ids=run_ids)
    judged = apply_suites(catalog.suites, run_ids, results, findings, open_views)
    transaction.replace("run_metrics", "run_id", run_ids, judged.run_metrics)
    transaction.replace("findings", "run_id", run_ids, judged.findings)
    transaction.overwrite(validations=validation.latest_validations(transaction, judged.validations))
    draft.summary.problems += judged.problems
    manifest.suites_version = "faulty" if judged.problems else version  # so that each night tries again
    return run_ids


def _stage_work(night: Night, plan: staleness.Plan, snapshot: Snapshot) -> Iterator[Batch]:
    if plan.stale:
        write_parquet(night.folder / "kept.parquet", staleness.kept_results(snapshot, plan.stale))
    for batch in staleness.stale_batches(plan.stale, night.most_per_batch(len(plan.stale))):
        same_inputs = [item.run.run_id for item in batch if not item.has_new_inputs]
        work = _Work(new_part(), sorted(batch[0].kept), staleness.health_parts(batch), same_inputs)
        for item in batch if work.health_parts is None else ():
            item.row["health_part"] = work.part
        path = night.save(f"runs-{work.part}", work)
        write_parquet(path.with_suffix(".parquet"), run_inputs(item.run for item in batch))
        yield Batch(path, len(batch))


def _stage_catalog(night: Night, versions: staleness.Versions, transaction: Transaction) -> None:
    catalog, manifest = night.catalog, transaction.manifest
    manifest.catalogs = night.job.settings.catalogs or []
    if manifest.catalog_version != versions.whole:
        transaction.overwrite(**catalog_tables(catalog, transaction.read("formulas").to_pylist(), datetime.now(UTC)))
        manifest.catalog_version = versions.whole
        manifest.result_versions = {}
        manifest.user_views = {view.file: view.sql for view in catalog.views}
    manifest.result_versions |= versions.in_use()
