"""Scores and labels that run.yaml states, or takes from a benchmark's output. All dumps and logs are synthetic."""

import json

import pytest
from cases import dumps
from perf_text import text_dump

COUNTS = {"instructions": 6e10, "cycles": 3e10, "power/energy-pkg/": "2500.00 Joules"}
SYSBENCH = """
benchmark: read
scores:
  throughput: {file: "sysbench.{benchmark}.*", pattern: 'queries:.*\\(([0-9.]+) per sec', unit: op/s, better: higher}
  p95_latency: {value: 83 ms, better: lower}
"""
CATALOG = "platforms: {generic: {metrics: {cycles_in_p95: {formula: cycles / duration * score.p95, unit: cycle}}}}"


def log(rate):
    return f"SQL statistics:\n    transactions: 10 (1.00 per sec.)\n    queries:   20000 ({rate} per sec.)\n"


def scores(lab):
    return {row.pop("name"): row for row in lab.query("SELECT name, value, unit, better FROM scores")}


def warning(views):
    return views.column("SELECT message FROM findings WHERE rule = 'missing_score' AND severity = 'warning'")


def test_a_score_that_arrives_late_is_picked_up_and_gives_metrics_per_operation(lab):
    lab.write("dumps/sysbench.write.1", log("7.00"))
    lab.ingest(text_dump(COUNTS, 10, "'system wide'"), run_yaml=SYSBENCH)
    assert "no file beside the dump matches sysbench.read.*" in warning(lab)[0]
    assert scores(lab) == {"p95_latency": {"value": 83, "unit": "ms", "better": "lower"}}
    assert lab.metric("ipc")["verdict"] == "ok"

    lab.write("dumps/sysbench.read.1", "Initializing worker threads...\n")
    lab.run("dumps")
    assert "nothing in sysbench.read.1 matches" in warning(lab)[0]

    written = lab.write("dumps/sysbench.read.1", log("2000.00"))
    lab.run("dumps")
    assert scores(lab)["throughput"] == {"value": 2000, "unit": "op/s", "better": "higher"}
    assert not warning(lab)
    per_op = lab.query("SELECT metric, value FROM trusted_metrics WHERE metric LIKE '%per_op'")
    assert {row["metric"]: row["value"] for row in per_op} == pytest.approx(
        {"instructions_per_op": 3e6, "cycles_per_op": 1.5e6, "energy_per_op": 0.125}
    )
    (run_id,) = lab.column("SELECT run_id FROM runs")
    assert "score.throughput" in lab.cli("explain", run_id, "instructions_per_op").out

    written.unlink()
    lab.run("dumps")
    assert scores(lab)["throughput"]["value"] == 2000


def scored(entry, name, text):
    """A dump whose throughput is in the file `name`, or else in `text` above its counts."""
    counts = text_dump({"instructions": 6e10, "cycles": 3e10}, 10)
    files = {name: text, "perf.out": counts} if name else {"perf.out": text.encode() + counts}
    return files | {"run.yaml": f"scores:\n  throughput: {entry}\n"}


@dumps(scored, catalog=CATALOG)
@pytest.mark.parametrize(
    ("entry", "name", "text", "per_op"),
    [
        ("{pattern: 'rate: (.*)'}", None, "rate: 2,000.0 op/s\n", 3e6),
        ("{pattern: 'rate: (.*)', unit: op/s}", None, "rate: 120000 op/min\n", 3e6),
        ("{pattern: 'rate: (.*)', unit: frames/s}", None, "rate: 2000,00\r\n", 3e6),
        ("{file: out.json, key: 'jobs[0].read.iops'}", "out.json", '{"jobs": [{"read": {"iops": 2000}}]}', 3e6),
        ("{file: out.log, key: $.qps}", "out.log", '[info] done\n{"qps": "2000"}\n', 3e6),
        ("{file: out.log, pattern: 'qps=(\\d+)'}", "out.log", "qps=2000\n".encode("utf-16"), 3e6),
        ("{file: out.json, key: qps}", "out.json", '{"qps": 2000}'.encode("utf-8-sig"), 3e6),
        ("{value: 2 kop/s}", None, "", 3e6),
        ("{value: 2000 MB/s}", None, "", None),
    ],
)
def test_scores_as_benchmarks_print_them(case, entry, name, text, per_op):
    assert case.values.get("instructions_per_op") == (per_op and pytest.approx(per_op))
    assert (case.values["ipc"], case.rules) == (2, [])


@dumps(scored("{file: out.log, pattern: 'qps=(\\d+)'}", "out.log", "qps=1000\nqps=2000\n"), catalog=CATALOG)
def test_an_ambiguous_score_is_not_guessed(case):
    assert "instructions_per_op" not in case.values
    assert "matches 2 times in out.log" in warning(case)[0]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("{pattern: '(['}", "is not a regular expression"),
        ("{pattern: x, key: y}", "give pattern or key, not both"),
        ("{value: fast}", "is not a number"),
        ("{value: 3, better: up}", "better"),
    ],
)
def test_a_malformed_score_is_refused_at_its_line(lab, entry, cause):
    lab.write("run.yaml", f"scores:\n  throughput: {entry}\n")
    err = lab.cli("analyze", lab.write("perf.out", text_dump({"cycles": 1e9})), status=1).err
    assert "run.yaml:2" in err
    assert cause in err


@dumps({"run.yaml": "scores:\n  p95: 80 ms\n", "perf.out": text_dump({"cycles": 3e10}, 10)}, catalog=CATALOG)
def test_a_users_formula_reads_a_score(case):
    assert case.values["cycles_in_p95"] == pytest.approx(2.4e8)


def test_a_sweep_is_numbered_labelled_and_scored(lab):
    steps = [(1, 100), (4, 380), (16, 900)]
    dump = b"".join(
        f"threads: {threads}\nrate {rate}\n".encode() + text_dump({"instructions": 4e9 * threads, "cycles": 8e9})
        for threads, rate in steps
    )
    settings = """
        labels: {threads: {pattern: 'threads: (\\d+)'}, size: [small, large], build: x}
        scores: {throughput: {pattern: 'rate (\\d+)'}}
    """
    lab.ingest(dump, run_yaml=settings)
    rows = lab.query("SELECT position, labels, value FROM runs JOIN scores USING (run_id) ORDER BY position")
    assert rows == [
        {"position": 1, "labels": {"build": "x", "size": "small", "threads": "1"}, "value": 100},
        {"position": 2, "labels": {"build": "x", "size": "large", "threads": "4"}, "value": 380},
        {"position": 3, "labels": {"build": "x", "threads": "16"}, "value": 900},
    ]
    (message,) = lab.column("SELECT message FROM findings WHERE rule = 'missing_label'")
    assert "its list has 2 values, and this is run 3" in message

    lab.write("dumps/run.yaml", "labels: {speed: {pattern: 'rate (\\d+)'}}")
    lab.run("dumps")
    assert lab.column("SELECT labels['speed'] FROM runs ORDER BY position") == ["100", "380", "900"]


def test_a_run_yaml_reads_nothing_outside_its_source(lab):
    lab.write("secret.txt", "hunter2 41")
    lab.write("dumps/counterhouse.toml", "# hunter2 42")
    lab.write("dumps/shared.log", "rate 7")
    lab.write("elsewhere/own.log", "rate 8")
    files = {
        "up": "../../secret.txt",
        "globbed": "../../*.txt",
        "absolute": str(lab.folder / "secret.txt"),
        "link": "link.log",
        "linked_folder": "outside/secret.*",
        "settings": "../counterhouse.toml",
        "inside": "../shared.log",
    }
    scores = {name: {"file": file, "pattern": r"(?:rate )?(hunter2.*|\d+)"} for name, file in files.items()}
    lab.write("dumps/a/run.yaml", json.dumps({"scores": scores}))
    lab.write("elsewhere/run.yaml", json.dumps({"scores": {"own": {"file": "own.log", "pattern": r"\d+"}}}))
    for number, folder in enumerate(("dumps/a", "elsewhere", "dumps/c")):
        lab.write(f"{folder}/perf.csv", f"1.0,{number},,cs,1000000000,100.00,,\n")
    lab.write("secret.yaml", "hunter2: 43")
    links = {"a/link.log": "secret.txt", "a/outside": ".", "b": "elsewhere", "c/run.yaml": "secret.yaml"}
    for name, target in links.items():
        (lab.folder / "dumps" / name).symlink_to(lab.folder / target)
    night = lab.cli("run", "dumps/*/perf.csv", "--no-prefect", status=1)
    assert lab.query("SELECT name, value FROM scores ORDER BY 2") == [
        {"name": "inside", "value": 7},
        {"name": "own", "value": 8},
    ]
    assert lab.findings()["missing_score", None]["message"].count("is outside the source") == 6
    stored = str([lab.query(f"FROM stored.{table}") for table in ("dumps", "runs", "findings", "rejects")])
    assert "hunter2 4" not in stored + night.out + night.err
    assert "hunter2" not in night.err
