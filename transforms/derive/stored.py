"""Loads stored runs back into grids, so that every result can be rebuilt without the dumps."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import numpy as np
import pyarrow as pa

from counterhouse.transforms.arrays import factorize
from counterhouse.transforms.derive.grid import Grid, pivot
from counterhouse.transforms.intake.run import Run
from counterhouse.warehouse.snapshot import Snapshot


def load_grids(snapshot: Snapshot, runs: Sequence[Run]) -> Iterator[Grid]:
    for part, members in groupby(
        sorted((run for run in runs if run.facts.readings), key=lambda run: run.part), key=lambda run: run.part
    ):
        in_part = {run.run_id: run for run in members}
        samples, readings = (
            _by_run(snapshot.read(table, part=[part], run_id=in_part.keys())) for table in ("samples", "readings")
        )
        for run_id, run in in_part.items():
            yield pivot(run, samples[run_id], readings[run_id])


def _by_run(table: pa.Table) -> dict[str, pa.Table]:
    """Within a part, a run's rows lie together."""
    codes, run_ids = factorize(table["run_id"])
    edges = [0, *(np.flatnonzero(np.diff(codes)) + 1), len(table)]
    return {run_ids[codes[start]]: table.slice(start, end - start) for start, end in pairwise(edges)}
