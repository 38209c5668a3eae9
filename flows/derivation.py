"""Takes stale runs through deriving and validating, in batches. A run that fails there gets an error as its result."""

import gc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from counterhouse.common.threads import batches
from counterhouse.expectations import validation
from counterhouse.expectations.checkpoint import load_gx
from counterhouse.expectations.validation import Validated
from counterhouse.flows.guard import isolating
from counterhouse.flows.staging import Batch, Draft, Night, load
from counterhouse.transforms import staleness
from counterhouse.transforms.derive import collected
from counterhouse.transforms.run_inputs import lint_errors, run_inputs
from counterhouse.transforms.stored import TO_VALIDATE, derive_stored, write_derived
from counterhouse.warehouse.parquet_files import read_parquet, write_parquet
from counterhouse.warehouse.schemas import table_of
from counterhouse.warehouse.snapshot import Snapshot, is_among
from counterhouse.warehouse.transaction import Files, Transaction, new_part, write_file

RUNS_PER_CHECKPOINT = 2_000
_SECONDS_PER_RUN = 0.2
_SECONDS_PER_READING = 1e-4


@dataclass
class _Derived:
    """Some runs of a batch, or all."""

    files: Files  # of the bulk tables
    staged: list[str]  # the files in the night's folder that hold the tables to validate


@dataclass
class _Work:
    """A batch to derive. Its rows of run_inputs are in the Parquet file of the same name."""

    part: str
    readings: dict[str, int]  # by run
    kept: list[str]
    health_parts: list[str] | None  # where its counter health is stored, if that still holds
    same_inputs: list[str]  # the runs that are stale only because the catalog changed


def stage_batches(night: Night, plan: staleness.Plan, snapshot: Snapshot) -> Iterator[Batch]:
    if plan.stale:
        write_parquet(night.folder / "kept.parquet", staleness.kept_results(snapshot, plan.stale))
    for batch in staleness.stale_batches(plan.stale, night.most_per_batch(len(plan.stale))):
        readings = {item.run.run_id: item.run.facts.readings for item in batch}
        same_inputs = [item.run.run_id for item in batch if not item.has_new_inputs]
        work = _Work(new_part(), readings, sorted(batch[0].kept), staleness.health_parts(batch), same_inputs)
        if work.health_parts is None:
            for item in batch:
                item.row["health_part"] = work.part
        path = night.save(f"runs-{work.part}", work)
        write_parquet(path.with_suffix(".parquet"), run_inputs(item.run for item in batch))
        yield Batch(path, len(batch))


def derive_batch(night: Night, registered: Path, batch: Path) -> None:
    """Lists what it has written in a file beside the batch's own."""
    readings = load(batch, _Work).readings
    pieces = night.guard.each(
        partial(_derive, night, registered, batch),
        list(readings),
        lambda run_ids: sum(_SECONDS_PER_RUN + _SECONDS_PER_READING * readings[run_id] for run_id in run_ids),
        lambda run_id, cause: _stage(night, Files(), _failure(run_id, f"computing this run's metrics {cause}")),
    )
    night.save(f"{batch.stem}.derived", pieces, list[_Derived])


def validate_batches(night: Night, transaction: Transaction, derived: Sequence[Path]) -> set[str]:
    """Validates the derived batches, and stages their results. Returns their runs."""
    work = {path: load(path, _Work) for path in derived}
    for group in batches(derived, lambda path: len(work[path].readings), RUNS_PER_CHECKPOINT):
        _store_results(night, transaction, {path: work[path] for path in group})
        if len(group) < len(derived):
            gc.collect()  # GX's context holds its table in reference cycles
        pa.default_memory_pool().release_unused()
    return {run_id for batch in work.values() for run_id in batch.readings}


def _derive(night: Night, registered: Path, batch: Path, run_ids: Sequence[str]) -> _Derived:
    draft, work, runs = load(registered, Draft), load(batch, _Work), read_parquet(batch.with_suffix(".parquet"))
    snapshot, errors = Snapshot(night.warehouse, draft.manifest), lint_errors(draft.summary.problems)
    runs = runs.filter(is_among(runs["run_id"], run_ids))
    tables = derive_stored(snapshot, runs, night.catalog, errors, work.kept, work.health_parts)
    return _stage(night, *write_derived(night.warehouse, tables, work.part, work.kept))


def _stage(night: Night, files: Files, tables: dict[str, pa.Table]) -> _Derived:
    staged = {f"{name}-{new_part()}.parquet": tables[name] for name in TO_VALIDATE}
    for name, rows in staged.items():
        write_parquet(night.folder / name, rows)
    return _Derived(files, list(staged))


def _failure(run_id: str, message: str) -> dict[str, pa.Table]:
    """The tables to validate for a run that keeps its readings, and gets an error in place of its results."""
    caveat = {"run_id": run_id, "kind": "caveat", "expectation": "caveat", "worst": 1, "allowed": 0, "position": 0}
    observation = caveat | {"rule": "not_derived", "severity": "error", "message": message}
    tables = collected(iter([("draft_observations", table_of("draft_observations", [observation]))]))
    return {name: tables[name] for name in TO_VALIDATE}


def _store_results(night: Night, transaction: Transaction, work: dict[Path, _Work]) -> None:
    run_ids = [run_id for batch in work.values() for run_id in batch.readings]
    derived = [piece for path in work for piece in load(path.with_suffix(".derived.json"), list[_Derived])]
    by_table = zip(*(piece.staged for piece in derived), strict=True)
    staged = [pa.concat_tables(read_parquet(night.folder / name) for name in names) for names in by_table]
    load_gx()  # if that fails, no run is to blame
    runs = transaction.read("runs", ["run_id", "host", "source"], run_id=run_ids)

    def judge(*tables: pa.Table) -> Validated:
        observations, flags, draft_metrics = tables
        return validation.validate(observations, flags, draft_metrics, runs)

    def narrowed(rows: pa.Table, some: Sequence[str]) -> pa.Table:
        return rows if len(some) == len(run_ids) else rows.filter(is_among(rows["run_id"], some))

    pieces = isolating(
        lambda some: judge(*(narrowed(rows, some) for rows in staged)),
        run_ids,
        lambda run_id, cause: judge(*_failure(run_id, f"checking this run's metrics {cause}").values()),
    )
    validated = Validated(*map(pa.concat_tables, zip(*pieces, strict=True)))
    failed = validated.findings.filter(pc.field("rule") == "not_derived")["run_id"].to_pylist()
    kept = read_parquet(night.folder / "kept.parquet")
    same_inputs = {run_id for batch in work.values() for run_id in batch.same_inputs}
    results = validation.with_stored(
        transaction, validated, kept.filter(is_among(kept["run_id"], run_ids)), same_inputs
    )
    for piece in derived:
        transaction.add(piece.files)
    if len(verdicts := results.sample_verdicts):
        parts = sorted(verdicts["part"].unique().to_pylist())
        transaction.add({"sample_verdicts": [write_file(night.warehouse, "sample_verdicts", verdicts, parts)]})
    transaction.replace("run_metrics", "run_id", run_ids, results.run_metrics)
    transaction.replace("findings", "run_id", run_ids, results.findings)
    transaction.overwrite(validations=results.validations)
    staleness.mark_stale(transaction, failed)  # so that the next night tries them again in full
