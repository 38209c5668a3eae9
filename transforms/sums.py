"""Adds up a wide table's columns: over scopes for the whole machine, and over samples for a run or a kernel.

A ratio must take all of its counts from the same rows. The formulas that take the same rows form a cohort, and share
their sums. In most dumps that is nearly all of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from counterhouse.common.arrays import Floats, Mask, columns_table, floats
from counterhouse.common.threads import batches
from counterhouse.transforms.compiler import SHARED_ROWS, Formula, WideTable
from counterhouse.transforms.pivoting import Presence, Rows, anywhere
from counterhouse.warehouse.engine import Session

# By how a column rolls up. The macros are in sql/definitions.sql.
_OVER_SCOPES = {
    **dict.fromkeys(("amount", "level"), "machine_total({0}, is_added)"),
    "share": "avg(if(is_added, {0}, NULL))",
    "attribute": "any_value({0})",
    "lowest": "min(if(is_added, {0}, NULL))",
}
_OVER_SAMPLES = {
    **dict.fromkeys(("amount", "attribute"), "run_total({0}, is_valid)"),
    **dict.fromkeys(("level", "share"), "time_average({0}, duration)"),
    "lowest": "min({0})",
}


@dataclass
class _Cohort:
    members: Mask
    flags: dict[str, Mask]  # what the SQL needs to know of each row
    columns: dict[str, Floats] = field(default_factory=dict)
    formulas: list[Formula] = field(default_factory=list)


class Sums:
    def __init__(self, session: Session, table: WideTable, rows: Rows) -> None:
        self.session, self.table, self.rows = session, table, rows

    def of_machine(self) -> Iterator[Rows]:
        """A row for each cohort and sample."""
        rows, cohorts = self.rows, dict[bytes, _Cohort]()
        for formula, presence in rows.formulas.items():
            needs_whole = presence.is_pooled | formula.step.computation.grows_with_machine
            flags = {"has_counts": presence.has_counts, "is_idle": presence.is_idle, "needs_whole": needs_whole}
            cohort = self._join(cohorts, formula, presence.is_own, flags, presence.is_filled)
            for name in ("duration", "sockets"):  # they are the sample's, and do not add over scopes
                cohort.columns.pop(name, None)
            for name in formula.columns if presence.is_filled.any() else ():
                if name in cohort.columns and self.table.roll_ups[name] in ("amount", "level"):
                    is_absent = ~anywhere(rows.scope, ~np.isnan(rows.columns[name]))
                    cohort.columns[name] = np.where(presence.is_filled & is_absent, 0, rows.columns[name])
        keys = {"sample_id": rows.sample_id, "scope": rows.scope}
        for sums, formulas in self._summed("derive/machine_counts", _OVER_SCOPES, cohorts, keys):
            run, sample_id, has_inputs = (sums[name].to_numpy() for name in ("run", "sample_id", "has_inputs"))
            columns = {name: floats(sums[name]) for name in sums.column_names if name in self.table.roll_ups}
            nowhere = np.zeros(len(sums), bool)
            presences = {
                formula: Presence(is_own, is_own, is_own & has_inputs, *[nowhere] * 4)
                for formula, is_own in formulas.items()
            }
            yield Rows("machine_counts", True, run, sample_id, np.full_like(run, -1), columns, presences)

    def of_samples(
        self, keys: dict[str, np.ndarray], validity: dict[Formula, tuple[Mask, Mask]]
    ) -> Iterator[tuple[pa.Table, dict[Formula, Mask]]]:
        """A row for each cohort and run, or kernel if `keys` has any, and the rows of each formula.

        `validity` says where a formula is valid, and where it has its inputs.
        """
        rows, cohorts = self.rows, dict[bytes, _Cohort]()
        owner = keys["kernel"] + 1 if (keys["kernel"] >= 0).any() else rows.run + 1
        for formula, (is_valid, is_complete) in validity.items():
            # Where no sample is valid, the others are added up to show what there was.
            members = rows.formulas[formula].is_own & (owner > 0) & (is_valid | ~anywhere(owner, is_valid))
            flags = {"is_valid": is_valid & members, "is_complete": is_complete & members}
            self._join(cohorts, formula, members, flags).columns["duration"] = rows.columns["duration"]
        return self._summed("derive/total_counts", _OVER_SAMPLES, cohorts, keys)

    def _join(
        self, cohorts: dict[bytes, _Cohort], formula: Formula, members: Mask, flags: dict[str, Mask], *traits: Mask
    ) -> _Cohort:
        key = b"".join(np.packbits(mask).tobytes() for mask in (members, *flags.values(), *traits))
        cohort = cohorts.setdefault(key, _Cohort(members, flags))
        cohort.formulas.append(formula)
        names = (*formula.columns, *map(self.table.percent_column, formula.counts.values()))
        cohort.columns |= {name: self.rows.columns[name] for name in names if name in self.rows.columns}
        return cohort

    def _summed(
        self, file: str, aggregates: dict[str, str], cohorts: dict[bytes, _Cohort], keys: dict[str, np.ndarray]
    ) -> Iterator[tuple[pa.Table, dict[Formula, Mask]]]:
        occupied = (cohort for cohort in cohorts.values() if cohort.members.any())
        for batch in batches(occupied, lambda cohort: int(cohort.members.sum()), SHARED_ROWS):
            names = dict.fromkeys(name for cohort in batch for name in cohort.columns)
            terms = (f",\n    {aggregates[self.table.roll_ups[name]].format(name)} AS {name}" for name in names)
            self.session.register(cohort_counts=_end_to_end(batch, keys))
            sums = self.session.select(file, sums="".join(terms))
            self.session.unregister("cohort_counts")
            masks = [sums["cohort"].to_numpy() == number for number in range(len(batch))]
            yield sums, {formula: mask for one, mask in zip(batch, masks, strict=True) for formula in one.formulas}


def _end_to_end(cohorts: list[_Cohort], keys: dict[str, np.ndarray]) -> pa.Table:
    """The cohorts' rows, one cohort after another. A column is null where a cohort has no use for it."""
    sizes = [int(cohort.members.sum()) for cohort in cohorts]
    columns: dict[str, np.ndarray] = {"cohort": np.repeat(np.arange(len(cohorts), dtype=np.int32), sizes)}
    for cohort, size, end in zip(cohorts, sizes, np.cumsum(sizes), strict=True):
        members = slice(None) if size == len(cohort.members) else np.flatnonzero(cohort.members)
        for name, values in (keys | cohort.flags | cohort.columns).items():
            if len(cohorts) == 1:
                columns[name] = values[members]
                continue
            if name not in columns:
                columns[name] = np.full(sum(sizes), np.nan if name in cohort.columns else 0, values.dtype)
            columns[name][end - size : end] = values[members]
    return columns_table(columns)
