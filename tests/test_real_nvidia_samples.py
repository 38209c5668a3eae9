"""Real NVIDIA dumps, against values that were worked out from them independently."""

from cases import dumps
from pytest import approx
from sample_tables import table

# The query that gives each expected quantity, from the rows `m` and `c` of one launch, GPU or run.
VALUE = "SELECT {1} * value FROM m WHERE metric = '{0}'".format
POP = "SELECT pop FROM m WHERE metric = '{0}'".format
OVER = "SELECT {2} * max(value) FILTER (metric = '{0}') / max(value) FILTER (metric = '{1}') FROM m".format
AT_CLOCK = "SELECT 100 * max(value) FILTER (metric = '{0}') / max(value) FILTER (metric = 'achieved_clock') / {1} FROM m".format
QUERIES = {
    "launches": "SELECT count(DISTINCT sample) FROM c",
    "series": "SELECT count(*) FROM c",
    "samples": "SELECT count(DISTINCT (sample, scope)) FROM c",
    "duration": "SELECT duration_s FROM r",
    "dram_bytes": VALUE("dram_bytes", 1),
    "dram_bandwidth": VALUE("mem_total_bandwidth", 1),
    "dram_pct_of_peak": "SELECT coalesce(max(value) FILTER (metric = 'dram_active'), max(pop) FILTER (metric = 'mem_total_bandwidth')) FROM m",
    "dram_peak": "SELECT value FROM s WHERE name = 'mem_bandwidth'",
    "achieved_clock": VALUE("achieved_clock", 1000),
    "fp32_flop": VALUE("fp32_flop", 1),
    "fp32_flops": VALUE("fp32_flops", 1),
    "fp64_flops": VALUE("fp64_flops", 1),
    "fp32_pct_of_peak": POP("fp32_flops"),
    "fp32_pct_of_peak_at_achieved_clock": AT_CLOCK("fp32_flops", "(SELECT peak / 1.53 FROM m WHERE metric = 'fp32_flops')"),
    "fp64_pct_of_peak_at_achieved_clock": POP("fp64_flops"),
    "arithmetic_intensity_dram": "SELECT sum(value) FILTER (metric LIKE 'fp__\\_flop' ESCAPE '\\') / max(value) FILTER (metric = 'dram_bytes') FROM m",
    "arithmetic_intensity_l2": OVER("fp32_flops", "l2_bandwidth", 1),
    "arithmetic_intensity_l1": OVER("fp32_flops", "vl1d_bandwidth", 1),
    "achieved_occupancy": VALUE("achieved_occupancy", 1),
    "launches_over_100_occupancy": "SELECT count(*) FROM metrics SEMI JOIN r USING (run_id) WHERE metric = 'achieved_occupancy' AND value > 100",
    "sm_count": "SELECT value FROM s WHERE name = 'compute_units'",
    "ipc_elapsed": VALUE("ipc_elapsed", 1),
    "fp16_tensor_pct_of_peak_at_achieved_clock": VALUE("sm_throughput", 1),
    "fp16_tensor_pct_of_datasheet": VALUE("sm_throughput_of_datasheet", 1),
    "engine_active": VALUE("engine_active", 1),
    "tensor_active": VALUE("tensor_active", 1),
    "dram_active": VALUE("dram_active", 1),
    "utilization": "SELECT value FROM c WHERE event = 'utilization.gpu'",
    "pcie_tx": "SELECT avg(value) FROM c WHERE event = 'DCGM_FI_PROF_PCIE_TX_BYTES'",
    "power": VALUE("gpu_power", 1),
    "power_pct_of_tdp": POP("gpu_power"),
    "dram_bandwidth_estimate": VALUE("mem_bandwidth_estimate", 1),
    "fp16_tensor_flops_estimate": VALUE("mfma_f16_flops_estimate", 1),
    "energy": "SELECT value / 1000 FROM c WHERE event LIKE '%TOTAL_ENERGY%' AND unit = 'mJ'",
    "memory_total": VALUE("gpu_memory_total", 1),
    "fp32_peak": "SELECT product(value) / 1e6 FROM s WHERE name IN ('fp32_rate', 'compute_units', 'max_clock')",
}  # fmt: skip
# What the expected values assume, and the dumps do not say.
ASSUMED = {"cc89_fp64_no_duration.csv": "compute_units: 24", "a10g_summary.txt": "mem_bandwidth: 600 GB/s"}


def rows_of(expected):
    kind, _, number = expected["kernel_or_gpu"].partition(" ")
    is_launch = kind in ("ID", "launch")
    results = f"metrics WHERE sample = {number}" if is_launch else "run_metrics"
    scope = f"WHERE scope = 'GPU{number}'" if kind == "GPU" else ""
    return f"""
        WITH r AS (FROM runs WHERE source LIKE '%{expected["file"]}'),
        m AS (FROM (FROM {results}) SEMI JOIN r USING (run_id)),
        c AS (FROM (FROM counters {scope}) SEMI JOIN r USING (run_id)),
        s AS (FROM run_specs SEMI JOIN r USING (run_id))
    """


def dumps_with_assumptions(samples):
    files = {}
    for name in {row["file"] for row in table(samples / "nvidia" / "EXPECTED.tsv")}:
        files[f"{name}.d/{name}"] = samples / "nvidia" / name
        files[f"{name}.d/run.yaml"] = f"specs: {{{ASSUMED.get(name, '')}}}"
    return files


@dumps(dumps_with_assumptions)
def test_every_expected_value_is_met_without_an_error(case, samples):
    expected = table(samples / "nvidia" / "EXPECTED.tsv")
    assert case.column("SELECT count(*) FROM runs") == [18]
    found, wanted = {}, {}
    for row in expected:
        key = row["file"], row["kernel_or_gpu"], row["metric"]
        (found[key],) = case.column(rows_of(row) + QUERIES[row["metric"]]) or [None]
        wanted[key] = approx(float(row["value"]), rel=2e-3) if row["value"] else None  # ncu prints two decimals
    assert {key: value for key, value in found.items() if value != wanted[key]} == {}
    assert (case.findings("severity = 'error'"), case.query("FROM rejects")) == ({}, [])
