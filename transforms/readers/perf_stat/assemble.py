"""Divides a block of records into runs, and each run into samples."""

from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

import numpy as np
import pyarrow as pa

from counterhouse.transforms.arrays import Ints, coded, factorize, factorize_together, floats, nullable, sum_by
from counterhouse.transforms.readers.base import Recording
from counterhouse.transforms.readers.perf_stat import inference
from counterhouse.transforms.readers.perf_stat.records import SUMMARY_TIME, Block
from counterhouse.warehouse.schemas import READINGS, SAMPLES, TOTALS_SAMPLE


def assemble(block: Block, started_at: datetime | None) -> list[Recording]:
    return [_recording(parts, totals, block, started_at) for parts, totals in _runs(block.records)]


def _runs(records: pa.Table) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Each run's records, and apart from them the totals that --summary printed."""
    if not len(records):
        return
    time = floats(records["time"])
    timed = time >= 0
    restarts = (timed[1:] != timed[:-1]) | (timed[1:] & (time[1:] < time[:-1]))
    edges = [0, *(np.flatnonzero(restarts) + 1), len(records)]
    stretches = [(bool(timed[start]), records.slice(start, end - start)) for start, end in pairwise(edges)]
    nothing = records.slice(0, 0)
    while stretches:
        has_intervals, stretch = stretches.pop(0)
        if not has_intervals:
            yield from ((repetition, nothing) for repetition in _repetitions(stretch))
        elif stretches and not stretches[0][0] and _is_summary(stretches[0][1], stretch):
            yield stretch, stretches.pop(0)[1]
        else:
            yield stretch, nothing


def _is_summary(candidate: pa.Table, intervals: pa.Table) -> bool:
    """Only CSV marks a summary. Elsewhere it is told from an appended run by adding up to the intervals."""
    if candidate["time"][0].as_py() == SUMMARY_TIME:
        return True
    sums = []
    for table in (candidate, intervals):
        codes, events = factorize(table["event"])
        sums.append(dict(zip(events, sum_by(codes, np.nan_to_num(floats(table["value"])), len(events)), strict=True)))
    totals, added = sums
    if not totals.keys() <= added.keys():
        return False
    multiplexed = bool((floats(intervals["running_pct"]) < 100).any())  # perf then scales the total afresh
    tolerance = 0.7 if multiplexed else 0.02
    agree = [abs(total - added[event]) <= tolerance * max(total, added[event]) for event, total in totals.items()]
    return 2 * sum(agree) >= len(agree)


def _repetitions(records: pa.Table) -> list[pa.Table]:
    """Runs that a shell appended have no marker: the same events just come round again, with other running times."""
    codes, distinct = factorize_together(records["place"], records["event"], records["cgroup"])
    for period in np.flatnonzero(codes == codes[0])[1:]:
        if len(codes) % period == 0 and np.array_equal(codes[period:], codes[:-period]):
            runtime, percent = floats(records["running_ns"]), floats(records["running_pct"])
            one_run = np.allclose(runtime[period:], runtime[:-period], rtol=0.01 if len(distinct) == 1 else 0)
            if one_run or (len(distinct) == 1 and (np.isnan(runtime).all() or (percent < 100).any())):
                break
            return [records.slice(start, period) for start in range(0, len(codes), period)]
    return [records]


def _recording(parts: pa.Table, totals: pa.Table, block: Block, started_at: datetime | None) -> Recording:
    time = floats(parts["time"])
    if time[0] >= 0:
        starts = np.r_[True, time[1:] != time[:-1]]
        sample, ends = np.cumsum(starts) - 1, time[starts]
        durations = np.diff(ends, prepend=0.0)
    else:
        sample, ends = np.zeros(len(parts), np.int64), np.array([np.nan])
        durations = np.array([inference.elapsed_s(parts, block)])
    durations[durations <= 0] = np.nan
    samples = {"sample": np.arange(len(ends)), "time_s": nullable(ends), "duration_s": nullable(durations)}
    readings = _readings(parts, sample)
    if len(totals):
        readings = pa.concat_tables([readings, _readings(totals, np.full(len(totals), TOTALS_SAMPLE))])
    facts = inference.facts(parts, sample, durations, block)
    facts.started_at = started_at
    blank = {name: pa.nulls(len(ends), SAMPLES.field(name).type) for name in ("kernel", "attributes")}
    return Recording(facts, pa.table(samples | blank, schema=SAMPLES), readings)


def _readings(records: pa.Table, sample: Ints) -> pa.Table:
    scope, pairs = factorize_together(records["place"], records["cgroup"])
    names = [" ".join(part for part in pair if part) or "all" for pair in pairs]
    event, events = factorize(records["event"])
    occurrence = _occurrences((sample.astype(np.int64) * len(names) + scope) * len(events) + event)
    duplicated = np.bincount(event[occurrence > 0], minlength=len(events)) > 0
    group = np.where(duplicated[event], occurrence + 1, 0)
    columns = {
        "sample": sample,
        "scope": coded(scope, names),
        "event_group": coded(group, [None, *(f"#{number}" for number in range(1, group.max() + 1))]),
    }
    return pa.table([columns[name] if name in columns else records[name] for name in READINGS.names], schema=READINGS)


def _occurrences(keys: Ints) -> Ints:
    """For each key, how many times it came before."""
    order = np.argsort(keys, kind="stable")
    positions = np.arange(len(keys))
    is_first = np.r_[True, np.diff(keys[order]) != 0]
    counts = np.empty(len(keys), np.int64)
    counts[order] = positions - np.maximum.accumulate(np.where(is_first, positions, 0))
    return counts
