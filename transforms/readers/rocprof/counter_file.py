"""One CSV of counters, wide (a column for each) or long (a row for each), as dispatches and readings."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from counterhouse.transforms.arrays import Floats, Ints, coded, factorize, factorize_together, floats, nullable
from counterhouse.transforms.readers.base import Reject
from counterhouse.transforms.readers.rocprof.columns import ATTRIBUTES, Columns, read_columns
from counterhouse.warehouse.engine import transform
from counterhouse.warehouse.schemas import READINGS


@dataclass
class CounterFile:
    dispatches: pa.Table  # the columns of SAMPLES, with gpu and has_timestamps
    readings: pa.Table
    rejects: list[Reject]

    @cached_property
    def durations(self) -> Floats:
        return floats(self.dispatches["duration_s"])

    @property
    def scopes(self) -> pa.DictionaryArray:
        return _scopes(self.dispatches)


def read_counter_file(content: bytes, group: str | None = None) -> CounterFile | None:
    columns = read_columns(content)
    if columns is None:
        return None
    about, size = columns.about, len(columns.about["kernel"])
    if not size:
        return CounterFile(pa.table({"kernel": about["kernel"]}), READINGS.empty_table(), columns.rejects)
    keys = [about[role] for role in ("process", "gpu", "dispatch", "kernel") if role in about]
    sample = np.arange(size) if columns.counters else factorize_together(*keys)[0]
    text = {
        role: about.get(role, pa.nulls(size, pa.string()))
        for role in ("dispatch", "kernel", "gpu", "start", "end", *ATTRIBUTES)
    }
    rows = pa.table(text | {"sample": sample})
    dispatches = transform("gpu_dispatches", rows=rows)
    sample, series, names, values = _wide(columns, size) if columns.counters else _long(columns, rows)
    groups = [group or _own_group(event) or repeat for event, repeat in names]
    known = {
        "sample": sample,
        "scope": _scopes(dispatches).take(pa.array(sample)),
        "event": coded(series, [event for event, _ in names]),
        "event_group": coded(series, groups),
        "value": nullable(values),
        "status": coded(np.isfinite(values).astype(np.int8), ["not counted", "ok"]),
    }
    arrays = [known[field.name] if field.name in known else pa.nulls(len(values), field.type) for field in READINGS]
    return CounterFile(dispatches, pa.table(arrays, schema=READINGS), columns.rejects)


_Readings = tuple[Ints, Ints, list[tuple[str, str | None]], Floats]  # sample, series, each series' names, value


def _wide(columns: Columns, size: int) -> _Readings:
    total, seen = Counter(name for name, _ in columns.counters), Counter[str]()
    names = []
    for name, _ in columns.counters:
        seen[name] += 1
        names.append((name, f"#{seen[name]}" if total[name] > 1 else None))
    values = np.concatenate([floats(column) for _, column in columns.counters])
    return (
        np.tile(np.arange(size, dtype=np.int32), len(names)),
        np.repeat(np.arange(len(names), dtype=np.int32), size),
        names,
        values,
    )


def _long(columns: Columns, rows: pa.Table) -> _Readings:
    rows = rows.append_column("event", columns.about["counter"]).append_column("value", columns.about["value"])
    summed = transform("gpu_long_readings", rows=rows)
    series, names = factorize_together(summed["event"], summed["repeat"])
    return summed["sample"].to_numpy(), series, [(event, repeat) for event, repeat in names], floats(summed["value"])


def _own_group(event: str) -> str | None:
    """Newer versions have no level files. They name the accumulator of each after it instead."""
    return event.removesuffix("_ACCUM") if event.endswith("_ACCUM") else None


def _scopes(dispatches: pa.Table) -> pa.DictionaryArray:
    codes, gpus = factorize(dispatches["gpu"])
    return coded(codes, [f"GPU{re.sub('^Agent ', '', gpu)}" if gpu else "all" for gpu in gpus])
