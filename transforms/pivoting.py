"""Fills a wide table: a row for each sample and scope, and a column for each event.

SQL scales and combines the readings. NumPy scatters them into their cells, which SQL's PIVOT does ten times slower.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from counterhouse.catalog.formula import READING_KINDS, refs
from counterhouse.common.arrays import Floats, Ints, Mask, floats
from counterhouse.transforms.compiler import Formula, WideTable
from counterhouse.transforms.loading import Numbering
from counterhouse.warehouse.engine import Session
from counterhouse.warehouse.schemas import FLAG, ID, NUMBER, TEXT, rows_table, schema

_BINDINGS = schema(
    operand=ID, layout=ID, series=ID, part=ID, factor=NUMBER, measure=TEXT, is_new_counter=FLAG, is_single=FLAG
)


class Presence(NamedTuple):
    """In which rows a formula has what it needs."""

    is_own: Mask  # the row's layout has the formula
    is_listed: Mask  # the dump printed its events there, with or without a value
    has_inputs: Mask
    has_counts: Mask  # also of the events that only its condition reads
    is_idle: Mask  # an event has no value because its target never ran
    is_pooled: Mask  # of a per-CPU run that lists a socket's event under one CPU; only its whole machine has a value
    is_filled: Mask  # among those, the CPUs at which an event that they never have counts as zero


@dataclass
class Rows:
    """The rows of a wide table: of each scope, or of the whole machine, whose scope is -1."""

    name: str
    is_whole_machine: bool
    run: Ints
    sample_id: Ints
    scope: Ints
    columns: dict[str, Floats]
    formulas: dict[Formula, Presence]


class Pivot:
    def __init__(self, session: Session, numbering: Numbering, table: WideTable) -> None:
        self.session, self.numbering, self.table = session, numbering, table
        self.members = np.sort(np.concatenate([group.rows for group in table.groups], dtype=np.int32))
        self.sample_id, self.scope = numbering.row_sample[self.members], numbering.row_scope[self.members]
        self.run = numbering.scope_run[self.scope]
        self.nowhere = np.zeros(len(self.run), bool)
        self.values, self.percents, self.is_printed, self.is_idle = self._scattered()

    def rows(self) -> Rows:
        numbering, table = self.numbering, self.table
        columns = {"duration": numbering.duration[self.sample_id]}
        if any("sockets" in formula.columns for formula in table.formulas):
            columns["sockets"] = numbering.scope_sockets[self.scope]
        columns |= self.values | {column: self._attribute(name) for column, name in table.attributes.items()}
        for count in dict.fromkeys(column for formula in table.formulas for column in formula.counts.values()):
            if not np.isnan(self.percents[count]).all():
                columns[table.percent_column(count)] = _compact(self.percents[count])
        formulas = {formula: self._presence(formula) for formula in table.formulas}
        is_whole_machine = table.groups[0].has_one_scope
        return Rows("sample_counts", is_whole_machine, self.run, self.sample_id, self.scope, columns, formulas)

    def _scattered(self) -> tuple[dict[str, np.ndarray], ...]:
        """By column: the values, their running percentages, and whether each was printed, and was idle."""
        numbers = {name: at for at, name in enumerate(dict.fromkeys(column for column, _ in self.table.operands))}
        bindings = [
            (numbers[column], group.number, group.series_ids[series], at, factor, measure, part.is_new_counter, single)
            for (column, _), (group, source, measure) in self.table.operands.items()
            for single in [sum(len(part.series) for part in source) == 1]
            for at, part in enumerate(source)
            for series, factor in zip(part.series, part.factors, strict=True)
        ]
        self.session.register(bindings=rows_table(bindings, _BINDINGS))
        self.session.table("derive/bound_counters")
        shape, place = (len(numbers), len(self.members)), np.zeros(len(self.numbering.row_keys), np.int32)
        place[self.members] = np.arange(len(self.members))
        cells = {name: np.full(shape, np.nan) for name in ("value", "percent")}
        cells |= {name: np.zeros(shape, bool) for name in ("is_printed", "is_idle")}
        for is_single in {binding[-1] for binding in bindings}:
            file = "derive/single_operands" if is_single else "derive/combined_operands"
            for rows in self.session.stream(file) if is_single else [self.session.select(file)]:
                row = self.numbering.rows_of(rows["sample_id"].to_numpy(), rows["scope"].to_numpy())
                cell = rows["operand"].to_numpy() * np.int64(shape[1]) + place[row]
                for name, matrix in cells.items():
                    matrix.put(cell, rows[name].to_numpy())
        cells["value"][np.isinf(cells["value"])] = np.nan
        pa.default_memory_pool().release_unused()  # a long run's memory peaks here
        return tuple(dict(zip(numbers, matrix, strict=True)) for matrix in cells.values())

    def _presence(self, formula: Formula) -> Presence:
        is_own = (formula.computations(len(self.numbering.runs)) >= 0)[self.run]
        has = {event: ~np.isnan(self.values[column]) for event, column in formula.counts.items()}
        is_pooled = is_filled = self._is_pooled(formula)
        if is_pooled.any():
            is_filled = is_pooled & anywhere(self.scope, reduce(np.logical_or, has.values()))
            has = {event: mask | (is_filled & ~anywhere(self.scope, mask)) for event, mask in has.items()}
        # With no event to choose among a run's logs, a formula would count its time once for each.
        is_offered = is_own & (~is_pooled if has else self._on_first_clock)
        read = [has[ref.name] for ref in refs(formula.step.computation.formula) if ref.kind in READING_KINDS]
        return Presence(
            is_own,
            is_listed=reduce(np.logical_and, (self.is_printed[one] for one in formula.counts.values()), is_offered),
            has_inputs=reduce(np.logical_and, read, is_offered),
            has_counts=reduce(np.logical_and, has.values(), is_own) if has else is_offered,
            is_idle=reduce(np.logical_or, (self.is_idle[one] for one in formula.counts.values()), self.nowhere),
            is_pooled=is_pooled,
            is_filled=is_filled,
        )

    def _is_pooled(self, formula: Formula) -> Mask:
        if self.table.groups[0].scope_kind != "cpu" or len(formula.counts) < 2:
            return self.nowhere
        printed = {event: np.bincount(self.scope, self.is_printed[one]) > 0 for event, one in formula.counts.items()}
        scope_run = self.numbering.scope_run[: self.scope.max() + 1]
        is_pooled = np.zeros(len(self.numbering.runs), bool)
        for event, has_event in printed.items():
            may_be_shared = np.zeros_like(is_pooled)
            for step in formula.steps.values():
                names = (step.group.coverage.layout.series[at].name for at in step.binding.series([event]))
                may_be_shared[step.group.runs] = not all(name.is_surely_per_cpu for name in names)
            lacking = scope_run[reduce(np.logical_or, printed.values()) & ~has_event]
            is_pooled[lacking] |= may_be_shared[lacking]
        return is_pooled[self.run]

    def _attribute(self, name: str) -> Floats:
        values = pc.map_lookup(self.numbering.samples["attributes"], pa.scalar(name), "first")
        return self.numbering.by_sample_id(floats(values))[self.sample_id]

    @cached_property
    def _on_first_clock(self) -> Mask:
        """A run of several logs covers the same time once in each, one log's samples after another's."""
        if self.table.groups[0].scope_kind == "device":
            return ~self.nowhere
        time = self.numbering.by_sample_id(floats(self.numbering.samples["time_s"]))[self.sample_id]
        restarts = np.cumsum(np.r_[False, (np.diff(time) <= 0) & (np.diff(self.sample_id) > 0)])
        return restarts == restarts[np.searchsorted(self.run, self.run)]


def anywhere(owner: Ints, mask: Mask) -> Mask:
    """By row, whether any row with the same owner, such as a scope or a run, is in the mask."""
    return mask if mask.all() else (np.bincount(owner, mask) > 0)[owner]


def _compact(values: Floats) -> Floats:
    """A constant, such as 100 percent, takes no memory."""
    return np.broadcast_to(values[0], len(values)) if (values == values[0]).all() else values
