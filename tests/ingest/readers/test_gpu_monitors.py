"""dcgmi dmon, dcgm-exporter and nvidia-smi, on synthetic polls."""

import pytest
from case_analysis import analysis
from cases import dumps
from pytest import approx

SMI = """\
timestamp, index, name, driver_version, utilization.gpu [%], power.draw [W]
2026/12/01 02:00:00.000, 0, NVIDIA L4, 535.161.07, 100 %, 60.50 W
2026/12/01 02:00:00.020, 1, NVIDIA L4, 535.161.07, 50 %, 39.50 W
2026/12/01 02:00:02.000, 0, NVIDIA L4, 535.161.07, 0 %, 20.25 W
2026/12/01 02:00:02.020, 1, NVIDIA L4, 535.161.07, 10 %, 19.75 W
"""


def series(name, value, gpu=0, **labels):
    labels = {"gpu": gpu, "modelName": "Tesla T4", "Hostname": "n1"} | labels
    written = ",".join(f'{key}="{text}"' for key, text in labels.items() if text is not None)
    return f"DCGM_FI_{name}{{{written}}} {value}\n"


@pytest.mark.parametrize(
    "dump",
    [SMI, SMI.replace(" %,", ",").replace(" W\n", "\n"), "My run\n\n" + SMI.replace(", ", ";").replace(".50", ",50").replace(".25", ",25").replace(".75", ",75")],
    ids=["units", "nounits", "spreadsheet"],
)  # fmt: skip
@dumps(lambda dump: dump)
def test_watts_add_over_gpus_and_are_averaged_over_time(case, dump):
    power = case.metric("gpu_power")
    assert (power["value"], power["peak"], power["platform"], power["samples"]) == (approx(70), 144, "l4", 2)
    assert (case.metric("gpu_busy_share")["value"], case.findings()) == (approx(40), {})
    assert case.column("SELECT duration_s FROM runs") == approx([4])


@dumps(SMI.replace("100 %", "[N/A]").replace(" 0 %", " [Not Supported]"))
def test_a_bracketed_blank_is_null(case):
    assert case.column("SELECT value FROM counters WHERE event = 'utilization.gpu' AND scope = 'GPU0'") == [None] * 2


@dumps("""
        #Entity   POWER    SMACT
        ID         W
        GPU 1     100.000  N/A
        GPU 0     200.000  N/A
        GPU 1     300.000  0.900
        #Entity   POWER    SMACT
        ID         W
        GPU 0     400.000  0.500
    """)
def test_dmons_first_blank_rounds_are_left_out_without_a_finding(case):
    found = analysis(case)
    assert (found.values, found.causes) == (approx({"gpu_power": 500, "sm_active": 70}), [])


@dumps("#Entity SMACT\nID\nGPU 0 0.400\nGPU-I 0 0.900\nGPU-CI 0 0.900\nGPU-I 1 0.100\n")
def test_mig_instances_are_scopes_that_their_gpu_already_covers(case):
    assert case.metric("sm_active")["value"] == approx(40)
    assert case.column("SELECT scope FROM counters ORDER BY 1") == ["GPU-I0", "GPU-I0/GPU-CI0", "GPU-I1", "GPU0"]


def scrape_of_two_instances():
    dump = "".join(series("DEV_POWER_USAGE", 50, GPU_I_ID=one) for one in (1, 2))
    dump += "".join(series("PROF_SM_ACTIVE", share, GPU_I_ID=one) for one, share in ((1, 0.2), (2, 0.6)))
    return dump


@dumps(scrape_of_two_instances)
def test_a_gpus_power_counts_once_however_many_instances_repeat_it(case):
    assert analysis(case).values == approx({"gpu_power": 50, "sm_active": 40})


@dumps(
    {
        "two.prom": series("DEV_GPU_UTIL", 10) + series("DEV_GPU_UTIL", 30, Hostname="n2"),
        "one.prom": series("DEV_GPU_UTIL", 50) + series("DEV_FB_USED", 9, Hostname=None, modelName=None),
    }
)
def test_a_scrape_has_a_run_for_each_host_and_survives_missing_labels(case):
    assert case.column("SELECT count(*) FROM runs") == [3]
    assert case.query("SELECT host, value FROM run_metrics ORDER BY value") == [
        {"host": host, "value": value} for host, value in (("n1", 9), ("n1", 10), ("n2", 30), ("n1", 50))
    ]
    assert case.findings("severity <> 'ok' AND rule <> 'guessed_time'") == {}


@dumps("#Entity POWER SMACT\nID\nGPU 0 100.0 0.5\nGPU 0 100.0\n")
def test_a_short_row_is_set_aside_with_its_number(case):
    assert case.query("SELECT line, reason FROM rejects") == [
        {"line": 4, "reason": "has 1 values where the header has 2"}
    ]
