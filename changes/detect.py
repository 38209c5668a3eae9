"""The detect stage: from all trusted results and scores to the table changes."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import timedelta
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from counterhouse.changes.causes import with_ids
from counterhouse.changes.change import Change
from counterhouse.changes.explanation import Circumstances, circumstances, explanation
from counterhouse.changes.history import RESULT_COLUMNS, RUN_COLUMNS, History, Measure, Runs, histories
from counterhouse.changes.odd_hosts import odd_hosts
from counterhouse.changes.shared_steps import steps_in
from counterhouse.changes.steps import LEAST_NIGHTS
from counterhouse.common.text import digest
from counterhouse.common.threads import batches
from counterhouse.warehouse.schemas import Row, table_of
from counterhouse.warehouse.transaction import Transaction

VERSION = 1  # raise it when a change to this folder changes what is found
_VALUES_PER_BATCH = 1_000_000
EventsOf = Callable[[Collection[str]], Mapping[str, Collection[str]]]


class _Found(NamedTuple):
    row: Row
    measure: Measure
    circumstances: Circumstances


def is_old_history(transaction: Transaction, run_ids: Collection[str]) -> bool:
    """Whether changes were never looked for, or tonight's new and revised runs are those of many nights."""
    if not (run_ids and transaction.manifest.changes_version):
        return not transaction.manifest.changes_version
    times = pc.min_max(transaction.read("runs", ["started_at"], run_id=run_ids)["started_at"]).as_py()
    return bool(times["min"] and times["max"] - times["min"] > timedelta(days=LEAST_NIGHTS))


def changes_are_current(transaction: Transaction) -> bool:
    files = transaction.manifest.files
    version = digest(VERSION, [file.sha256 for table in ("runs", "run_metrics", "formulas") for file in files[table]])
    return version == transaction.manifest.changes_version


def revise_changes(transaction: Transaction) -> tuple[int, list[str]]:
    """Looks at all history again, unless none of it has changed. Returns the number of new changes."""
    files = transaction.manifest.files
    version = digest(VERSION, [file.sha256 for table in ("runs", "run_metrics", "formulas") for file in files[table]])
    if version == transaction.manifest.changes_version:
        return 0, []

    def events_of(run_ids: Collection[str]) -> dict[str, list[str]]:
        rows = transaction.read("runs", ["run_id", "facts"], run_id=run_ids).to_pylist() if run_ids else []
        return {row["run_id"]: json.loads(row["facts"])["events"] for row in rows}

    formulas = transaction.read("formulas", ["platform", "metric", "better", "valid_to"])
    current = formulas.filter(pc.field("valid_to").is_null()).to_pylist()
    found = find_changes(
        transaction.read("runs", RUN_COLUMNS),
        (transaction.read_file(file, RESULT_COLUMNS, verdict=["ok", "warning"]) for file in files["run_metrics"]),
        {(row["platform"], row["metric"]): row["better"] for row in current},
        events_of,
    )
    known = transaction.read("changes").to_pylist()
    revised = with_ids(found, known)
    transaction.overwrite(changes=table_of("changes", revised))
    transaction.manifest.changes_version = version
    return len({row["change_id"] for row in revised} - {row["change_id"] for row in known}), []


def find_changes(
    runs: pa.Table, results: Iterable[pa.Table], directions: Mapping[tuple[str, str], str], events_of: EventsOf
) -> list[Row]:
    """Returns the changes, explained, for `with_ids`. `events_of` is asked for the events of a few runs."""
    found: list[_Found] = []
    for batch in batches(histories(Runs(runs), results, directions), lambda one: one.values.size, _VALUES_PER_BATCH):
        for history, steps in zip(batch, steps_in(batch), strict=True):
            found += _described(history, chain(steps, odd_hosts(history)))
    events = events_of({run["run_id"] for one in found for run in one.circumstances.boundary or ()})
    return [
        one.row | {"explanation": explanation(one.measure, one.circumstances, events, recurs=one.row["recurs"])}
        for one in found
    ]


def _described(history: History, changes: Iterable[Change]) -> Iterator[_Found]:
    known: dict[object, Circumstances] = {}
    for change in changes:
        key = change.kind, change.night, change.since, change.until, *change.starts
        if key not in known:
            known[key] = circumstances(history, change)
        measure, around = history.measures[change.measure], known[key]
        starters = [host for host, night in change.starts.items() if night == change.night]
        pairs = {host: history.boundary(host, change.night, change) for host in starters}
        firsts = [pair[1] if pair else history.run_from(host, change.night) for host, pair in pairs.items()]
        row = history.about | {
            "kind": change.kind,
            "metric": measure.name,
            "is_score": measure.is_score,
            "unit": measure.unit,
            "hosts": [name for host in sorted(change.starts) if (name := history.hosts[host])],
            "changed_at": min(run["started_at"] for run in firsts if run),
            "before": measure.unscaled(change.before),
            "after": measure.unscaled(change.after),
            "outcome": measure.outcome(change.size),
            "stands": change.stands,
            "is_clear": change.is_clear,
            "recurs": change.recurs,
            "is_faint": change.is_faint,
            "is_gain": around.is_gain and not measure.is_score,
            "suspects": around.suspects,
        }
        yield _Found(row | {"is_alone": change.is_alone and bool(row["hosts"])}, measure, around)
