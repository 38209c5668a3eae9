"""Derives and checks stale results, a batch at a time, and stages them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from counterhouse.catalog.model import Problem
from counterhouse.expectations.results import Results, judge
from counterhouse.expectations.staleness import Stale
from counterhouse.flows.job import batches
from counterhouse.transforms.derive.batch import derive
from counterhouse.transforms.derive.stored import load_grids
from counterhouse.warehouse.engine import transform
from counterhouse.warehouse.manifest import StoredFile
from counterhouse.warehouse.snapshot import Snapshot
from counterhouse.warehouse.transaction import Transaction, new_part, write_file

READINGS_PER_BATCH = 1_500_000
RUNS_PER_BATCH = 2_000


class Computed(NamedTuple):
    files: dict[str, StoredFile]  # of the bulk tables
    run_metrics: pa.Table
    findings: pa.Table


def stale_batches(stale: Sequence[Stale], most: int = RUNS_PER_BATCH) -> Iterator[list[Stale]]:
    """The runs of one batch keep the same metrics."""
    alike: dict[frozenset[str], list[Stale]] = defaultdict(list)
    for item in stale:
        alike[item.keep].append(item)
    for items in alike.values():
        yield from batches(items, lambda item: item.run.facts.readings, READINGS_PER_BATCH, min(most, RUNS_PER_BATCH))


def compute(snapshot: Snapshot, batch: Sequence[Stale], problems: Sequence[Problem], part: str = "") -> Results:
    runs = [item.run for item in batch]
    only = {name for run in runs for name in run.platform.metrics} - batch[0].keep
    return judge(derive(load_grids(snapshot, runs), only), problems, part)


def compute_files(snapshot: Snapshot, problems: Sequence[Problem], batch: Sequence[Stale]) -> Computed:
    """It changes nothing that a commit lists, so it can be retried, or run on another machine."""
    part = new_part()
    results = compute(snapshot, batch, problems, part)
    bulk = {"metrics": results.metrics, "kernel_metrics": results.kernel_metrics}
    files = {table: write_file(snapshot.root, table, rows, [part]) for table, rows in bulk.items() if len(rows)}
    return Computed(files, results.run_metrics, results.findings)


def stage(transaction: Transaction, batch: Sequence[Stale], results: Computed) -> None:
    for table, file in results.files.items():
        transaction.manifest.files[table].append(file)
    run_ids = {item.run.run_id for item in batch}
    kept = kept_results(transaction, batch)
    same_inputs = {item.run.run_id for item in batch if not item.has_new_inputs}
    if same_inputs and pc.any(pc.equal(results.run_metrics["verdict"], "error")).as_py():
        before = transaction.read("run_metrics", run_id=same_inputs)
        results = results._replace(run_metrics=transform("last_good", fresh=results.run_metrics, before=before))

    def spare(rows: pa.Table) -> pa.Table:
        return transform("kept_rows", stored_rows=rows, kept=kept)

    for table in ("findings", "run_metrics"):
        transaction.replace(table, "run_id", run_ids, getattr(results, table), spare if len(kept) else None)


def kept_results(snapshot: Snapshot, batch: Sequence[Stale]) -> pa.Table:
    """The stored results that are not computed again. A metric that lacked events is always looked at afresh."""
    run_ids = {item.run.run_id for item in batch} if batch[0].keep else set()
    stored = snapshot.read("run_metrics", ["run_id", "metric", "part"], run_id=run_ids, metric=batch[0].keep)
    return stored.filter(pc.not_equal(stored["part"], "")).drop_columns("part")
