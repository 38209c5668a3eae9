"""What the fleet shows about each error that is still standing."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import pyarrow as pa

from counterhouse.warehouse.engine import transform
from counterhouse.warehouse.schemas import Row
from counterhouse.warehouse.snapshot import StoredRows

_RUN_COLUMNS = ("run_id", "host", "platform", "benchmark", "cpu_model", "gpu_model", "started_at", "ingested_at")
_RESULT_COLUMNS = (
    "value",
    "verdict",
    "running_pct",
    "samples",
    "doubts",
    "formula_version",
    "good_version",
    "good_value",
)


@dataclass
class Standing:
    """One run's result for a metric that is in error somewhere. An empty metric stands for the run's counters."""

    run_id: str
    metric: str
    host: str | None
    platform: str
    benchmark: str | None
    started_at: datetime
    model: str | None = None
    failed: bool = True
    superseded: bool = False  # by a later clean run of the same benchmark on the same host
    is_latest: bool = False
    value: float | None = None
    healthy_value: float | None = None  # the median of this benchmark's good results on the platform
    running_pct: float | None = None
    samples: int | None = None
    doubts: list[str] | None = None
    formula_version: str | None = None
    good_version: str | None = None  # the last version under which this very run was not in error
    good_value: float | None = None
    findings: list[Row] = field(default_factory=list)
    run: Row = field(default_factory=dict)

    @property
    def machine(self) -> str:
        """Runs that name no host count as one machine each."""
        return self.host or self.run_id

    @property
    def own_specs(self) -> dict[str, Row]:
        return {spec["name"]: spec for spec in self.run["specs"]}

    @property
    def sockets(self) -> float | None:
        spec = self.own_specs.get("sockets")
        return spec["value"] if spec else json.loads(self.run["facts"]).get("sockets")


@dataclass
class Evidence:
    failures: list[Standing]
    healthy: dict[str, list[Standing]]  # by metric, each host's latest result for a benchmark, where that is good
    formulas: dict[tuple[str, str, str], Row]  # by platform, metric and version
    counter_findings: dict[str, list[Row]]  # by run

    def on_platforms(self, names: Collection[str]) -> "Evidence":
        healthy = {metric: [one for one in own if one.platform in names] for metric, own in self.healthy.items()}
        return replace(self, failures=[one for one in self.failures if one.platform in names], healthy=healthy)


def gather(stored: StoredRows, left_out: pa.Table) -> Evidence:
    """`left_out` are findings that say nothing about a number being wrong."""
    keys = ["run_id", "rule"]
    errors = stored.read("findings", severity=["error"])
    errors = (
        errors.join(left_out.select(keys), keys, join_type="left anti", use_threads=False) if len(left_out) else errors
    )
    if not len(errors):
        return Evidence([], {}, {}, {})
    suspects = set(errors["metric"].drop_null().to_pylist())
    failing_runs = set(errors["run_id"].to_pylist())
    results = stored.read("run_metrics", ["run_id", "metric", *_RESULT_COLUMNS], metric=suspects)
    rows = transform(
        "diagnose/standings",
        runs=stored.read("runs", _RUN_COLUMNS),
        results=transform("diagnose/without_own_errors", results=results, left_out=left_out, errors=errors),
        errors=errors,
    )
    about_counters = stored.read("findings", run_id=failing_runs)
    counter_findings = _grouped(about_counters.filter(about_counters["metric"].is_null()), "run_id")
    findings = _grouped(errors, "run_id", "metric")
    runs = stored.read("runs", ["run_id", "specs", "facts", "duration_s"], run_id=failing_runs).to_pylist()
    by_id = {run["run_id"]: run for run in runs}
    evidence = Evidence([], defaultdict(list), {}, {key[0]: found for key, found in counter_findings.items()})
    for standing in (Standing(**row) for row in rows.to_pylist()):
        if standing.failed:
            standing.findings = findings.get((standing.run_id, standing.metric or None), [])
            standing.run = by_id[standing.run_id]
            evidence.failures.append(standing)
        else:
            evidence.healthy[standing.metric].append(standing)
    formulas = stored.read("formulas", metric=suspects).to_pylist()
    evidence.formulas = {(row["platform"], row["metric"], row["formula_version"]): row for row in formulas}
    return evidence


def _grouped(table: pa.Table, *keys: str) -> dict[tuple[Any, ...], list[Row]]:
    groups = defaultdict(list)
    for row in table.to_pylist():
        groups[tuple(row[key] for key in keys)].append(row)
    return groups
