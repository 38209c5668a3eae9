"""Groups the runs of a batch that can be computed with the same expressions."""

from dataclasses import dataclass, field

import numpy as np

from counterhouse.catalog.model import Catalog
from counterhouse.common.arrays import Ints, Mask, sorted_distinct
from counterhouse.transforms.binding import Layout
from counterhouse.transforms.coverage import Coverage
from counterhouse.transforms.loading import Numbering


@dataclass(eq=False)
class Group:
    """The runs of a batch that have the same layout, and are split into scopes in the same way."""

    number: int
    coverage: Coverage
    series_ids: list[int]  # the batch's number for each series of the layout
    has_one_scope: bool  # so that each row is the whole machine
    scope_kind: str
    skipped_checks: tuple[str, ...]
    runs: list[int] = field(default_factory=list)
    rows: Ints = field(init=False)


def group_runs(numbering: Numbering, is_counted: Mask, catalog: Catalog) -> list[Group]:
    size, runs = len(numbering.series), numbering.runs
    pairs = numbering.scope_run[numbering.counter_scope].astype(np.int64) * size + numbering.counter_series
    distinct = sorted_distinct(pairs)
    counted, edges = np.isin(distinct, pairs[is_counted]), np.searchsorted(distinct, np.arange(len(runs) + 1) * size)
    row_run = numbering.scope_run[numbering.row_scope]
    rows, scopes = (np.bincount(owner, minlength=len(runs)) for owner in (row_run, numbering.scope_run))
    samples = np.bincount(row_run[np.diff(numbering.row_sample, prepend=-1) > 0], minlength=len(runs))
    groups: dict[object, Group] = {}
    group_of = np.full(len(runs), -1)
    for run in np.flatnonzero(rows).tolist():
        own, kind = slice(edges[run], edges[run + 1]), runs[run]["scope_kind"]
        series_ids, flags = (distinct[own] % size).tolist(), tuple(counted[own].tolist())
        has_one_scope = bool((scopes[run] == 1 or kind == "device") and rows[run] == samples[run])
        together = tuple(map(tuple, runs[run]["counted_together"] or ()))
        skipped = tuple(runs[run]["skipped_checks"] or ())
        scalable, scores = runs[run]["scalable"], frozenset(score["name"] for score in runs[run]["scores"] or ())
        if (key := (*series_ids, flags, scalable, has_one_scope, kind, together, skipped, scores)) not in groups:
            series = tuple(numbering.series[one][0] for one in series_ids)
            layout = Layout(catalog.platforms[runs[run]["platform"]], series, flags, scalable, together, scores)
            groups[key] = Group(len(groups), Coverage(layout), series_ids, has_one_scope, kind, skipped)
        groups[key].runs.append(run)
        group_of[run] = groups[key].number
    order = np.argsort(group_of[row_run], kind="stable").astype(np.int32)
    for group, members in zip(
        groups.values(), np.split(order, np.cumsum(np.bincount(group_of[row_run]))), strict=False
    ):
        group.rows = members
    return list(groups.values())
