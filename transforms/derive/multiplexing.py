"""Makes every count an estimate of the whole sample, scaled exactly once, and finds how many counters are in it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from counterhouse.catalog.event_names import EventName
from counterhouse.transforms.arrays import Floats, Ints, Mask, factorize, floats, ratio, sum_by
from counterhouse.transforms.intake.run import Run
from counterhouse.transforms.readers.base import Caveat

_TRUNCATED = Caveat(
    rule="approximate_scaling",
    message="these unscaled counts were scaled by perf's truncated percentage, so each may be high by up to "
    "one part in that percentage: 3% at 33% running",
    affects="everything",
)


@dataclass
class Counts:
    """One run's readings as arrays, with an element for each reading."""

    names: list[EventName]  # by series
    places: list[str]
    series: Ints
    place: Ints
    row: Ints
    duration: Floats
    value: Floats
    percent: Floats
    share: Floats
    running_s: Floats
    cpus: Floats
    supported: Mask
    instances: Floats  # by series and place
    instances_known: Mask

    @classmethod
    def of(
        cls,
        readings: pa.Table,
        names: list[EventName],
        series: Ints,
        places: list[str],
        place: Ints,
        row: Ints,
        duration: Floats,
    ) -> "Counts":
        status, statuses = factorize(readings["status"])
        percent = floats(readings["running_pct"])
        shape = (len(names), len(places))
        return cls(
            *(names, places, series, place, row, duration),
            value=floats(readings["value"]),
            percent=percent,
            share=percent / 100,
            running_s=floats(readings["running_ns"]) / 1e9,
            cpus=floats(readings["cpus"]),
            supported=np.array([name != "not supported" for name in statuses])[status],
            instances=np.ones(shape),
            instances_known=np.zeros(shape, bool),
        )


def undo_multiplexing(counts: Counts, run: Run) -> list[Caveat]:
    truncated = (counts.percent < 100) & run.facts.whole_percents
    _count_instances(counts, truncated, by_time=run.facts.scope_kind not in ("thread", "cgroup"))
    enabled_s = counts.instances[counts.series, counts.place] * counts.duration
    exact = ratio(counts.running_s, enabled_s)
    recovered = truncated & (exact > counts.share - 1e-9) & (exact < counts.share + 0.01)
    counts.share = np.where(recovered, exact, counts.share)
    counts.running_s = np.where(np.isnan(counts.running_s), counts.share * enabled_s, counts.running_s)
    caveats = []
    if not run.scaled:
        counts.value = ratio(counts.value, np.nan_to_num(counts.share, nan=1.0))
        if (truncated & ~recovered & (counts.value > 0)).any():
            caveats.append(_TRUNCATED)
    if run.facts.moves_between_core_types:
        _weigh_core_types(counts)
    return caveats


def _count_instances(counts: Counts, truncated: Mask, *, by_time: bool) -> None:
    """Time enabled over time elapsed is the number of counters that perf merged. Truncation leaves a range."""
    shape = counts.instances.shape
    cell = counts.series * shape[1] + counts.place
    usable = by_time & (counts.running_s > 0) & (counts.percent >= 1) & (counts.duration > 0)

    def summed(values: Floats) -> Floats:
        return sum_by(cell, np.where(usable, values, 0), shape[0] * shape[1]).reshape(shape)

    elapsed = summed(counts.duration)
    most = ratio(summed(ratio(100 * counts.running_s, counts.percent)), elapsed)
    fewest = ratio(summed(ratio(100 * counts.running_s, counts.percent + truncated)), elapsed)
    stated = np.full(shape, np.nan)
    stated[counts.series, counts.place] = np.where(counts.cpus > 0, counts.cpus, np.nan)
    per_cpu = np.array([name.is_surely_per_cpu for name in counts.names])[:, None]
    stated = np.where(per_cpu & np.array([place.startswith("CPU") for place in counts.places]), 1, stated)

    estimate = np.maximum(1, np.round(np.sqrt(most * fewest)))
    # An event that always ran, such as task-clock, tells the number of CPUs exactly.
    certain = np.fmax.reduce(np.where(per_cpu & (most == fewest), estimate, np.nan), axis=0)
    estimate = np.where(per_cpu & (certain > 0.99 * fewest) & (certain < 1.01 * most), certain, estimate)
    estimate = np.where((stated > 0.8 * fewest) & (stated < 1.2 * most), stated, estimate)
    one_box = np.array([name.is_one_box for name in counts.names])[:, None]
    counts.instances_known = ~np.isnan(estimate) | (per_cpu & (stated > 0)) | one_box
    counts.instances = np.where(one_box, 1, np.where(np.isnan(estimate), np.nan_to_num(stated, nan=1.0), estimate))


def _weigh_core_types(counts: Counts) -> None:
    """perf scales each core type's count up to the whole run. Weighing them by their time makes them add up."""
    types = sorted({name.pmu for name in counts.names if name.on_core_type})
    kinds = list(dict.fromkeys((name.name, name.mode) for name in counts.names))
    core_type = np.array([types.index(name.pmu) if name.on_core_type else -1 for name in counts.names])[counts.series]
    kind = np.array([kinds.index((name.name, name.mode)) for name in counts.names])[counts.series]
    rows = int(counts.row.max()) + 1
    typed = (core_type >= 0) & counts.supported
    offered = np.zeros((len(kinds), len(types)), bool)
    offered[kind[typed], core_type[typed]] = True
    on_all = typed & offered[kind].all(axis=1)  # only these show how the time was divided
    time = np.nan_to_num(np.where(counts.running_s > 0, counts.running_s, counts.share))
    by_type = sum_by((counts.row * len(types) + core_type)[on_all], time[on_all], rows * len(types)).reshape(rows, -1)
    weight = ratio(by_type, by_type.sum(axis=1, keepdims=True))[counts.row, core_type]
    weighed = (typed & ~np.isnan(weight)) | ((core_type >= 0) & (weight == 0))
    counts.value = np.where(weighed, np.where(weight == 0, 0, counts.value * weight), counts.value)
    share = np.nan_to_num(ratio(counts.share, weight), nan=1.0)
    counts.share = np.where(weighed, np.where(counts.share + 0.011 < weight, share, 1), counts.share)
    counts.percent = np.where(weighed, np.round(100 * counts.share, 2), counts.percent)
