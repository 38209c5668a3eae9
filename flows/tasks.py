"""The tasks of a night. Each loads its tables from the files that it is given, calls a stage, and stages the result.

Only `commit` and those after it change what analysts see. The others write new files, so they can safely be run again.
"""

from collections import Counter
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from counterhouse.alerts import pipeline
from counterhouse.alerts.delivery import send_outbox
from counterhouse.alerts.lifecycle import ALERT_INPUTS, open_alone, resolve_alone, revise_alerts
from counterhouse.alerts.silence import silent_hosts
from counterhouse.alerts.watch import ping
from counterhouse.analysis.unused import silent_runs
from counterhouse.catalog.model import Problem
from counterhouse.catalog.tables import with_history
from counterhouse.changes import detect as detection
from counterhouse.changes.layout import RESULT_COLUMNS
from counterhouse.common.errors import UserError
from counterhouse.common.text import digest
from counterhouse.expectations import validation
from counterhouse.expectations.lint import lint_arrivals, lint_if_changed
from counterhouse.expectations.user_suites import apply_suites
from counterhouse.flows import derivation
from counterhouse.flows.catalog_listing import catalog_listing
from counterhouse.flows.guard import WorkError
from counterhouse.flows.guarded_reader import file_batches
from counterhouse.flows.job import Outlets
from counterhouse.flows.staging import Batch, Draft, Night, Summary, load
from counterhouse.ingest import reading
from counterhouse.ingest import register as registration
from counterhouse.ingest.discovery import Candidate
from counterhouse.ingest.ledger import Ledger
from counterhouse.ingest.rearranging import rearrange
from counterhouse.ingest.sources import source_name
from counterhouse.transforms import staleness
from counterhouse.warehouse.drafts import draft_views
from counterhouse.warehouse.engine import transform
from counterhouse.warehouse.manifest import required_manifest
from counterhouse.warehouse.schemas import table_of
from counterhouse.warehouse.snapshot import Snapshot, open_snapshot
from counterhouse.warehouse.transaction import Transaction

_DETECT_SECONDS = _REPORT_SECONDS = 1800


def lint(night: Night) -> Path:
    """Checks, with no data, the formulas of the stored runs' platforms and all that the user has written."""
    snapshot = open_snapshot(night.warehouse)
    problems = lint_if_changed(night.catalog, snapshot)
    if snapshot.manifest.catalog_version != staleness.Versions(night.catalog, problems).whole:
        catalog_listing(night.catalog, night.guard)  # it is kept for `register`, which no other task runs beside
    return night.save("lint", problems, list[Problem])


def discover(night: Night) -> tuple[Path, list[Batch]]:
    """Lists the sources, and puts the files that are new or changed into batches."""
    job, faults, ledger = night.job, dict[str, str](), Ledger(open_snapshot(night.warehouse))
    candidates = job.discovery(night.catalog).find(job.sources, ledger.stamps(), faults)
    listing, pending = registration.split_unchanged(candidates, ledger, job.settings.path_pattern is not None)
    listing.faults = faults
    planned = enumerate(file_batches(pending, ledger, night.most_per_batch(len(pending))))
    files = [Batch(night.save(f"files-{number}", batch, list[Candidate]), len(batch)) for number, batch in planned]
    return night.save("listing", listing), files


def read(night: Night, batch: Batch) -> Path:
    """Parses a batch of dumps, and writes their samples and readings."""
    results = night.reader.read(load(batch.path, list[Candidate]))
    return night.save(f"read-{results[0].part}", results, list[reading.ReadBatch])


def register(night: Night, problems: Path, listing: Path, dumps: list[Path]) -> tuple[Path, list[Batch]]:
    """Enters what was read into the ledger, and puts the runs whose results are stale into batches."""
    transaction = Transaction(night.warehouse, required_manifest(night.warehouse))
    read_batches = (one for path in dumps for one in load(path, list[reading.ReadBatch]))
    listed, catalog, read_as_new = load(listing, registration.Listing), night.catalog, night.reader.read_as_new
    found = registration.register(listed, read_batches, transaction, catalog, night.credentials, read_as_new)
    transaction.add(reading.confirmed_files(night.warehouse, found.batches, found.run_ids))
    failed = [run for run in staleness.failed_runs(transaction, catalog) if run.dump_id not in found.read_dumps]
    while True:  # until none of the stored files that the plan needs turns out to be damaged
        staleness.mark_stale(transaction, transaction.give_up_lost_results())
        state = transaction.result_state
        runs, absorbed = rearrange(transaction, found.runs, found.dumps, found.read_dumps, catalog, state.unreadable)
        retried = [run for run in failed if run.run_id not in absorbed]
        of_arrivals = lint_arrivals(
            catalog, open_snapshot(night.warehouse), {run.platform for run in [*retried, *runs]}
        )
        versions = staleness.Versions(catalog, load(problems, list[Problem]) + of_arrivals)
        plan = staleness.plan(transaction, state, versions, [*retried, *runs], found.read_dumps, absorbed)
        if transaction.check_parts(staleness.parts_to_read(plan.stale)):
            break
    work = list(derivation.stage_batches(night, plan, transaction))

    transaction.replace("sources", "source", found.sources["source"].to_pylist(), found.sources)
    transaction.replace("dumps", "dump_id", found.dumps, table_of("dumps", list(map(vars, found.dumps.values()))))
    transaction.overwrite(rejects=found.rejects)
    transaction.replace("runs", "run_id", {row["run_id"] for row in plan.rows}, table_of("runs", plan.rows))
    transaction.drop_runs(plan.dropped)
    if plan.outdated:
        outdated = validation.flag_outdated(transaction, plan.outdated)
        transaction.replace("run_metrics", "run_id", plan.outdated, outdated.run_metrics)
        transaction.replace("findings", "run_id", plan.outdated, outdated.findings)
        transaction.overwrite(validations=outdated.validations)
    _stage_catalog(night, versions, transaction)

    added = sum(item.is_new for item in plan.stale)
    grown = sum(not item.is_new and item.run.dump_id in found.read_dumps for item in plan.stale)
    recomputed, redeclared = len(plan.stale) - added - grown, len(plan.rows) - len(plan.stale)
    summary = Summary(found.intake, list(versions.problems), added, grown, recomputed, redeclared)
    summary.like_passes = sorted({run.source for run in runs if run.dump_id in found.read_dumps and run.is_like_pass})
    return night.save("registered", Draft(transaction.manifest, summary, [row["run_id"] for row in plan.rows])), work


def derive(night: Night, batch: Batch, registered: Path) -> Path:
    """Computes a batch's metrics, and reduces its samples to observations."""
    derivation.derive_batch(night, registered, batch.path)
    return batch.path


def validate(night: Night, registered: Path, derived: list[Path]) -> Path:
    """Turns a Checkpoint over the night's observations into findings and verdicts, and adds the user's suites."""
    draft = load(registered, Draft)
    transaction = draft.transaction(night)
    run_ids = derivation.validate_batches(night, transaction, derived)
    if transaction.manifest.files["runs"] != transaction.committed.files["runs"] or run_ids:
        before = Snapshot(night.warehouse, transaction.committed)
        recompared, findings, validations = validation.revise_vanished(transaction, before, run_ids)
        transaction.replace("findings", "run_id", recompared, findings)
        if len(validations):
            transaction.overwrite(validations=validation.latest_validations(transaction, validations))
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
    is_first_search = not transaction.manifest.changes_version
    draft.is_catching_up = is_first_search or detection.is_old_history(transaction, draft.changed_runs)
    if not changes_are_current(transaction):
        try:
            draft = night.guard.call(partial(_with_changes, night, draft), _DETECT_SECONDS)
        except WorkError as error:
            draft.detection_faults = [f"the search {error}"]
    return night.save("detected", draft)


def diagnose(night: Night, detected: Path) -> Path:
    """Gives each standing error a root cause, opens and resolves alerts, and puts their notices in the outbox."""
    draft, settings, now = load(detected, Draft), night.job.settings, datetime.now(UTC)
    transaction, summary = draft.transaction(night), draft.summary
    source_faults = summary.intake.source_faults if night.is_unattended else {}
    storage = pipeline.storage_faults(*transaction.report_faults())
    faults = [*storage, *pipeline.failed_detection(draft.detection_faults)]
    silent = silent_hosts(transaction, settings.silent_after, settings.retired_hosts, now)
    watches_hosts = bool(settings.silent_after or night.is_unattended)
    tables, summary.notices = revise_alerts(
        transaction.tables(ALERT_INPUTS),
        transaction,
        night.catalog,
        summary.problems,
        night.warehouse,
        now,
        [*faults, *pipeline.missing_sources(source_faults), *silent],
        pipeline.checked_causes(reads_all_sources=night.reads_all_configured, watches_hosts=watches_hosts),
        has_news=bool(summary.added or summary.grown or summary.recomputed),
        is_catching_up=draft.is_catching_up,
    )
    summary.storage_faults = [fault.reason for fault in storage]
    summary.shortfalls = [fault.reason for fault in faults if fault.cause != pipeline.INCIDENTS]
    if source_faults or night.reads_all_configured:
        transaction.manifest.failed_sources = list(map(source_name, settings.sources if source_faults else ()))
    transaction.overwrite(**tables)
    summary.open_alerts = tables["alerts"]["resolved_at"].null_count
    return night.save("diagnosed", draft)


def commit(night: Night, diagnosed: Path) -> Summary:
    """Replaces the manifest, which makes all that the night has staged visible at once."""
    draft = load(diagnosed, Draft)
    draft.transaction(night).commit()
    return draft.summary  # from here on, no task may fail for want of the staging folder


def notify(night: Night, summary: Summary, outlets: Outlets) -> Summary:
    """Sends the notices in the outbox. They were committed first, so a crash may repeat one but cannot lose it."""
    transaction = Transaction(night.warehouse, required_manifest(night.warehouse))
    destinations = outlets.notify.get_secret_value()
    summary.failed_deliveries = send_outbox(transaction, destinations)
    unclaimed = [notice for notice in summary.notices if not any(place.wants(notice) for place in destinations)]
    summary.unclaimed_notices = sum(notice["kind"] == "opened" for notice in unclaimed) if destinations else 0
    return summary


def report(night: Night, summary: Summary, outlets: Outlets) -> Summary:
    """Refreshes the HTML report, if the settings name one, and then pings the heartbeat."""
    if outlets.report or night.reads_all_configured:
        fault = _report_fault(night, outlets.report) if outlets.report else None
        _revise_report_alert(night, summary, outlets, fault)
    # While notices are stuck, a missed heartbeat is the one way left to reach somebody.
    is_failing = summary.intake.source_faults or required_manifest(night.warehouse).failed_sources
    if not (summary.failed_deliveries or is_failing) and (fault := ping(outlets.heartbeat_url.get_secret_value())):
        summary.failed_deliveries.append(fault)
    return summary


def changes_are_current(snapshot: Snapshot) -> bool:
    """Whether the stored changes were found, without a fault, in the runs and results that there are now."""
    return _changes_version(snapshot) == snapshot.manifest.changes_version


def revise_changes(transaction: Transaction) -> tuple[int, list[str]]:
    """Returns the number of new changes, and the faults. After a fault, the next night looks at all history again."""
    files = transaction.manifest.files["run_metrics"]
    results = (transaction.read_file(file, RESULT_COLUMNS, verdict=["ok", "warning"]) for file in files)
    changes, new, faults = detection.detect_changes(transaction.read("changes"), results, transaction)
    transaction.overwrite(changes=changes)
    if not faults:
        transaction.manifest.changes_version = _changes_version(transaction)
    return new, faults


def _changes_version(snapshot: Snapshot) -> str:
    return digest(detection.VERSION, snapshot.checksums(detection.SEARCHED_TABLES))


def _with_changes(night: Night, draft: Draft) -> Draft:
    draft.summary.changes, draft.detection_faults = revise_changes(draft.transaction(night))
    return draft


def _report_fault(night: Night, path: Path) -> str | None:
    try:
        night.guard.call(partial(_write_report, night, path), _REPORT_SECONDS)
    except (WorkError, UserError, OSError) as error:
        return str(error)
    return None


def _write_report(night: Night, path: Path) -> None:
    from counterhouse.report import write_report  # Altair is slow to import

    write_report(night.warehouse, night.catalog, path)


def _revise_report_alert(night: Night, summary: Summary, outlets: Outlets, fault: str | None) -> None:
    """The report shows the night's commit, so the alert about it needs a commit of its own."""
    transaction, now = Transaction(night.warehouse, required_manifest(night.warehouse)), datetime.now(UTC)
    if fault:
        summary.shortfalls.append((diagnosis := pipeline.failed_report(fault)).reason)
    notices = open_alone(transaction, diagnosis, now) if fault else resolve_alone(transaction, pipeline.REPORT, now)
    if transaction.has_changes:
        transaction.commit()
    if notices:
        summary.notices += notices
        summary.open_alerts = transaction.read("alerts", ["resolved_at"])["resolved_at"].null_count
        summary.failed_deliveries = send_outbox(transaction, outlets.notify.get_secret_value())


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


def _stage_catalog(night: Night, versions: staleness.Versions, transaction: Transaction) -> None:
    catalog, manifest = night.catalog, transaction.manifest
    manifest.catalogs = night.job.settings.catalogs or []
    if manifest.catalog_version != versions.whole:
        listing = catalog_listing(catalog, night.guard)
        transaction.overwrite(**with_history(listing, transaction.read("formulas"), datetime.now(UTC)))
        manifest.catalog_version = versions.whole
        manifest.result_versions = {}
        manifest.user_views = {view.file: view.sql for view in catalog.views}
    manifest.result_versions |= versions.in_use()
