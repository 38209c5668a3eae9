"""Compiled formulas over scopes, over the whole machine and over the run, on synthetic dumps of a toy platform."""

import pytest
from pytest import approx
from synthetic_gpu import Dispatch, GpuWorkload
from toy_runs import NOT_COUNTED, ToyRuns, toy_dump

CATALOG = """
    platforms:
      toy:
        specs: {sockets: 8, link: 300 B/s, unknown: {unit: B/s}}
    metric_sets:
      - platforms: [toy]
        events:
          data: {event: toy/data/, unit: B}
          hits: {event: toy/hits/}
          tries: {event: toy/tries/}
          watts: {event: toy/watts/, unit: W, level: true}
          load: {event: toy/load/, unit: "%", level: true}
        metrics:
          rate: {formula: data / duration, unit: B/s, peak: spec.link * 2}
          rate_per_socket: {formula: data / duration / sockets, unit: B/s}
          rate_of_unknown_peak: {formula: data / duration, unit: B/s, peak: spec.unknown}
          slow_rate: {formula: data / duration, unit: B/s, valid_if: rate < "100 B/s", optional: true}
          plausible_rate: {formula: data / duration, unit: B/s, max: 100, discard_implausible: true}
          hit_rate: {formula: hits / tries, unit: "%"}
          mean_hit_rate: {formula: hits / tries, unit: "%", rollup: mean}
          huge: {formula: hits / tries * 1e308 * 3, unit: count}
          drawn: {formula: watts, unit: W}
          loaded: {formula: load, unit: "%"}
"""
IDLE, UNSCHEDULED = NOT_COUNTED, (NOT_COUNTED, 0)


def dropping_out(names, missing, per):
    """The third scope never counts, so it is no part of the machine. The second drops out of the second sample."""
    first, second, third = names.split()
    rows = [(1, first, 10, 1, 10), (1, second, 20, 5, 10), (1, third, *[missing] * 3)]
    rows += [(2, first, 10, 1, 10), (2, second, *[missing] * 3), (2, third, *[missing] * 3)]
    return toy_dump("data hits tries", *rows, per=per)


def absent(first, second, per):
    rows = [(1, first, 10), (1, second, 20), (2, first, 10), (3, first, 10), (3, second, 20)]
    return toy_dump("data", *rows, per=per)


DUMPS = {
    "sockets": toy_dump(
        "data watts load",
        *[(1, "S0", (10, 25), 100, 20), (1, "S1", (30, 75), 60, 40)],
        *[(4, "S0", (60, 50), 200, 60), (4, "S1", (120, 75), 40, 80)],
        per="socket",
    ),
    "unsplit": toy_dump("data hits tries", (1, (10, 50), 1, 2), (4, (60, 80), 6, 8), (5, (500, 10), 0, 0)),
    "half_counted": toy_dump("hits tries", (1, 1, 4), (2, 900, UNSCHEDULED), (3, 3, 4)),
    "constant": toy_dump("watts", (1, 0.1), (2, 0.1), (3, 0.1)),
    "never_valid": toy_dump("data", (1, 200), (3, 500)),
    "lost_socket": dropping_out("S0 S1 S2", UNSCHEDULED, "socket"),
    "idle_cgroup": dropping_out("a b c", IDLE, "cgroup"),
    "absent_thread": absent("app-11", "app-12", "thread"),
    "absent_cpu": absent("CPU0", "CPU1", "cpu"),
    "nested": toy_dump("data", (1, "a", 100), (1, "a/b", 40), (1, "c", 7), per="cgroup"),
    "kernels": GpuWorkload(
        [Dispatch(name, ns, read_gb_s=rate) for name, ns, rate in [("a", 1000, 64), ("b", 4000, 640), ("a", 3000, 320)]]
    ),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return ToyRuns(tmp_path_factory.mktemp("formulas"), CATALOG, DUMPS)


def test_a_scope_has_one_socket_the_machine_those_that_are_named_and_an_unsplit_run_its_spec(runs):
    assert runs.values("sockets", "rate_per_socket", "S1") == [30, 40]
    assert runs.values("sockets", "rate_per_socket", None) == [40 / 2, 60 / 2]
    assert runs.values("unsplit", "rate_per_socket") == [10 / 8, 20 / 8, 500 / 8]


def test_the_machine_adds_amounts_and_levels_averages_shares_and_takes_the_lowest_running_percentage(runs):
    assert runs.values("sockets", "rate", None) == [40, 60]
    assert runs.values("sockets", "drawn", None) == [160, 240]
    assert runs.values("sockets", "loaded", None) == approx([30, 70])
    assert [row["running_pct"] for row in runs.rows("metrics", "sockets", "rate") if row["scope"] is None] == [25, 50]


def test_a_level_is_averaged_over_time(runs):
    assert runs.result("sockets", "drawn")["value"] == approx((160 * 1 + 240 * 3) / 4)
    assert runs.result("sockets", "loaded")["value"] == approx((30 * 1 + 70 * 3) / 4)


def test_a_constant_level_stays_exact(runs):
    assert runs.result("constant", "drawn")["value"] == 0.1


def test_statistics_are_of_the_whole_machine(runs):
    result = runs.result("sockets", "rate")
    assert [result[name] for name in ("value", "samples", "mean", "min", "max")] == [220 / 4, 2, 50, 40, 60]


def test_part_of_the_machine_gives_a_ratio_but_not_a_rate(runs):
    assert runs.values("lost_socket", "rate", None) == [30, None]
    assert runs.values("lost_socket", "hit_rate", None) == approx([30, 10])


def test_an_idle_cgroup_or_an_absent_thread_leaves_the_machine_whole(runs):
    assert runs.values("idle_cgroup", "rate", None) == [30, 10]
    assert runs.values("absent_thread", "rate", None) == [30, 10, 30]
    assert runs.values("absent_cpu", "rate", None) == [30, None, 30]


def test_a_cgroup_inside_another_is_not_added_again(runs):
    assert runs.values("nested", "rate", None) == [107]


def test_a_formula_has_a_value_where_its_inputs_are_complete_and_its_condition_holds(runs):
    assert runs.values("half_counted", "hit_rate") == [25, None, 75]
    assert runs.values("unsplit", "slow_rate") == runs.values("unsplit", "plausible_rate") == [10, 20, None]


def test_a_division_by_zero_and_an_overflow_give_no_value(runs):
    assert runs.values("unsplit", "hit_rate") == [50, 75, None]
    assert runs.values("unsplit", "huge") == [approx(1.5e308), None, None]


def test_a_runs_value_is_a_ratio_of_sums_over_the_valid_samples(runs):
    slow = runs.result("unsplit", "slow_rate")
    assert [slow[name] for name in ("value", "mean", "running_pct", "time_covered")] == [70 / 4, 15, 50, 4 / 5]
    assert runs.result("half_counted", "hit_rate")["value"] == 50
    assert runs.result("unsplit", "hit_rate")["value"] == approx(70)
    assert runs.result("unsplit", "mean_hit_rate")["value"] == approx((50 + 75) / 2)


def test_a_metrics_inputs_are_its_sums_and_its_specs(runs):
    (row,) = runs.rows("metric_inputs", "unsplit", "rate")
    assert (row["inputs"], row["peak"]) == ({"data": 570, "duration": 5, "spec.link": 300}, 600)
    (row,) = runs.rows("metric_inputs", "unsplit", "rate_of_unknown_peak")
    assert (row["inputs"]["spec.unknown"], row["peak"]) == (None, None)


def test_a_run_without_a_valid_sample_still_shows_what_there_was(runs):
    (row,) = runs.rows("metric_inputs", "never_valid", "slow_rate")
    assert (row["inputs"], row["valid_samples"]) == ({"data": 700, "duration": 3}, 0)
    assert runs.result("never_valid", "slow_rate")["value"] is None


def test_totals_are_by_run_and_by_kernel(runs):
    kernels = {row["kernel"]: row["value"] for row in runs.rows("kernel_metrics", "kernels", "mem_read_bandwidth")}
    assert kernels == approx({"a": (64 + 3 * 320) / 4, "b": 640})
    assert runs.result("kernels", "mem_read_bandwidth")["value"] == approx((64 + 4 * 640 + 3 * 320) / 8)
