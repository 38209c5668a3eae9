"""The stored tables. Changing one changes the warehouse's format: see FORMAT_VERSION in manifest.py."""

from typing import Any

import pyarrow as pa

Row = dict[str, Any]

TEXT = pa.string()
REPEATED_TEXT = pa.dictionary(pa.int32(), pa.string())
NUMBER = pa.float64()
COUNT = pa.int64()
MOMENT = pa.timestamp("us", tz="UTC")
TOTALS_SAMPLE = -1  # the sample number of a tool's own whole-run totals, which are kept but never added


def _schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(list(columns.items()))


# What every reader yields, whatever the format.
SAMPLES = _schema(sample=pa.int32(), time_s=NUMBER, duration_s=NUMBER, kernel=TEXT, attributes=pa.map_(TEXT, NUMBER))
READINGS = _schema(
    sample=pa.int32(),
    scope=REPEATED_TEXT,
    event=REPEATED_TEXT,
    event_group=REPEATED_TEXT,
    value=NUMBER,
    unit=REPEATED_TEXT,
    running_ns=COUNT,
    running_pct=NUMBER,
    status=REPEATED_TEXT,
    cpus=pa.int32(),
    spread_pct=NUMBER,
)

# Bulk tables are only added to, and compacted. A row is live while a small table still names its run and `part`.
_OWNER = _schema(run_id=REPEATED_TEXT, part=REPEATED_TEXT)
BULK_OWNERS = {"samples": "runs", "readings": "runs", "metrics": "run_metrics", "kernel_metrics": "run_metrics"}

TABLES = {
    "samples": pa.unify_schemas([_OWNER, SAMPLES]),
    "readings": pa.unify_schemas([_OWNER, READINGS]),
    "metrics": _schema(
        run_id=REPEATED_TEXT,
        part=REPEATED_TEXT,
        metric=REPEATED_TEXT,
        sample=pa.int32(),
        scope=REPEATED_TEXT,
        value=NUMBER,
        peak=NUMBER,
        running_pct=NUMBER,
        verdict=REPEATED_TEXT,
    ),
    "kernel_metrics": _schema(
        run_id=REPEATED_TEXT,
        part=REPEATED_TEXT,
        metric=REPEATED_TEXT,
        kernel=REPEATED_TEXT,
        value=NUMBER,
        peak=NUMBER,
        mean=NUMBER,
        samples=COUNT,
        duration_s=NUMBER,
        time_share_pct=NUMBER,
        verdict=REPEATED_TEXT,
    ),
    "sources": _schema(source=TEXT, stamp=TEXT, dump_id=TEXT, outcome=TEXT),
    "dumps": _schema(
        dump_id=TEXT, source=TEXT, size=COUNT, head=TEXT, body=TEXT, digests=pa.list_(TEXT), declared=TEXT
    ),
    "runs": _schema(
        run_id=TEXT,
        dump_id=TEXT,
        part=TEXT,
        source=TEXT,
        format=TEXT,
        host=TEXT,
        platform=TEXT,
        platform_source=TEXT,
        cpu_model=TEXT,
        gpu_model=TEXT,
        benchmark=TEXT,
        started_at=MOMENT,
        time_source=TEXT,
        duration_s=NUMBER,
        labels=pa.map_(TEXT, TEXT),
        scores=pa.map_(TEXT, NUMBER),
        specs=pa.list_(pa.struct([("name", TEXT), ("value", NUMBER), ("unit", TEXT), ("source", TEXT)])),
        ingested_at=MOMENT,
        facts=TEXT,
        declared=TEXT,
        inputs_version=TEXT,
        platform_version=TEXT,
    ),
    "run_metrics": _schema(
        run_id=TEXT,
        metric=TEXT,
        part=TEXT,
        value=NUMBER,
        unit=TEXT,
        peak=NUMBER,
        mean=NUMBER,
        stddev=NUMBER,
        min=NUMBER,
        p50=NUMBER,
        p95=NUMBER,
        max=NUMBER,
        samples=COUNT,
        bad_samples=COUNT,
        checks=COUNT,
        running_pct=NUMBER,
        verdict=TEXT,
        formula_version=TEXT,
        note=TEXT,
        time_covered=NUMBER,  # the share of the run's time in the samples that have a value
        peak_clock_ghz=NUMBER,  # the clock that the peak is in proportion to, if any
        doubts=pa.list_(TEXT),  # the rules about counters and runs that touch it
        good_version=TEXT,  # for an error, the last version and value with which the run had none
        good_value=NUMBER,
    ),
    "findings": _schema(
        run_id=TEXT,
        metric=TEXT,
        event=TEXT,
        rule=TEXT,
        severity=TEXT,
        samples=COUNT,
        scope=TEXT,
        kernel=TEXT,
        worst=NUMBER,
        bound=NUMBER,
        message=TEXT,
        due_to=TEXT,
    ),
    "rejects": _schema(source=TEXT, line=COUNT, reason=TEXT, dump_id=TEXT),
    "formulas": _schema(
        platform=TEXT,
        metric=TEXT,
        formula=TEXT,
        unit=TEXT,
        peak=TEXT,
        min=TEXT,
        max=TEXT,
        valid_if=TEXT,
        better=TEXT,
        aliases=pa.list_(TEXT),
        description=TEXT,
        formula_version=TEXT,
        logic_version=TEXT,
        specs=pa.map_(TEXT, TEXT),
        bounds=pa.list_(pa.struct(_schema(rule=TEXT, side=TEXT, text=TEXT, unit=TEXT, value=NUMBER, factor=NUMBER))),
        valid_from=MOMENT,
        valid_to=MOMENT,
    ),
    "specs": _schema(platform=TEXT, name=TEXT, value=NUMBER, unit=TEXT, source=TEXT),
    "topology": _schema(
        platform=TEXT,
        kind=TEXT,
        node=TEXT,
        to_node=TEXT,
        overhead_ns=NUMBER,
        length_mm=NUMBER,
        wire_ns=NUMBER,
        bandwidth_gbs=NUMBER,
    ),
    "alerts": _schema(
        alert_id=TEXT,
        cause_key=TEXT,
        cause=TEXT,
        metric=TEXT,
        also_affects=pa.list_(TEXT),
        platform=TEXT,
        hosts=pa.list_(TEXT),
        runs=COUNT,
        severity=TEXT,
        message=TEXT,
        example_run=TEXT,
        muted_until=MOMENT,
        mute_reason=TEXT,
        first_seen=MOMENT,
        last_seen=MOMENT,
        resolved_at=MOMENT,
    ),
    "removals": _schema(run_id=TEXT, source=TEXT, removed_at=MOMENT),
    "attributions": _schema(run_id=TEXT, metric=TEXT, alert_id=TEXT),
    "outbox": _schema(
        notice_id=TEXT,
        alert_id=TEXT,
        kind=TEXT,
        cause=TEXT,
        severity=TEXT,
        title=TEXT,
        body=TEXT,
        delivered_to=pa.list_(TEXT),
        last_error=TEXT,
    ),
}


def table_of(name: str, rows: list[Row]) -> pa.Table:
    return pa.Table.from_pylist(rows, schema=TABLES[name])
