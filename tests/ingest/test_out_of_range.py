"""Numbers, times and sizes past the limits each get a message with their cause, and cost no other dump."""

import gzip
import sqlite3
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from extreme_dumps import intact_dumps, write_dump
from perf_text import interval_csv

from counterhouse.ingest.readers import load, read_dump
from counterhouse.ingest.readers.base import UnreadableError
from counterhouse.ingest.readers.rows import text_reader

LARGEST_COUNT = 2**64 - 1


def table(number):
    return f"event,value\ncycles,{4000 + number}\ninstructions,6000\n"


def score(search):
    return f"scores:\n  throughput: {{file: result.log, {search}}}\n"


# run.yaml, and the file, line and words of the refusal.
REFUSED = {
    "year 1": ("host: a\nstarted_at: 0001-01-01T00:00:00+01:00\n", "run.yaml:2", "years 1969 to 2099"),
    "year 9999": ("timezone: America/Adak\nstarted_at: 9999-12-31T23:59:59\n", "run.yaml:2", "years 1969 to 2099"),
    "offset": ("started_at: 1 Dec 2026 02:00 +9999\n", "run.yaml:1", "is not a date and time"),
    "repeat": (score('pattern: "a{99999999999999999999}"'), "run.yaml:2", "a number in it is too large"),
    "groups": (score(f"pattern: '{'(' * 2000}{')' * 2000}'"), "run.yaml:2", "nested too deep"),
    "value": ("scores:\n  throughput: 1.797e308\n", "run.yaml:2", "out of range"),
    "duration": ("duration: 1e-320 s\n", "run.yaml:1", "out of range"),
    "spec": ("specs:\n  max_clock: 1e308 GHz\n", "run.yaml:2", "too large"),
}
# run.yaml, the text that it searches, and the words of the warning.
MISSING = {
    "huge": (score(r"pattern: 'rate (\S+)'"), "rate 1.797e308\nrate 1.797e308\n", "out of range"),
    "digits": (score("key: rate"), 'start\n{"rate": ' + "9" * 5000 + "}", "out of range under 'rate', from line 2"),
    "backtracks": (score(r"pattern: '(a|aa)+(\d)'"), "a" * 80 + " 1", "backtracks"),
    "unrolled": (score("pattern: '(a{99999}){99999}'"), "a", "repeats written out"),
    "label": ("labels:\n  size: {pattern: '(a|aa)+(\\d)'}\n", "", "backtracks"),
}
FOUND = {
    "largest": (score("key: rate"), f'{{"rate": {LARGEST_COUNT}}}', float(LARGEST_COUNT)),
    "beside digits": (score("key: rate"), '{"id": ' + "9" * 5000 + ', "rate": 7}', 7),
    "long log": (score("key: rate"), "[2026-12-01 02:00:00] working\n" * 140_000 + '{"rate": 8}\n', 8),
}


def test_run_yaml_and_score_files(lab):
    for number, (name, (run_yaml, log, _)) in enumerate((REFUSED | MISSING | FOUND).items()):
        title = "a" * 80 + " 1\n" if name == "label" else ""
        write_dump(lab.folder / "dumps" / name, {"run.yaml": run_yaml, "result.log": log, "t": title + table(number)})
    lab.run("dumps", status=1)

    def by_folder(sql):
        return {row["source"].split("/")[-2]: row["found"] for row in lab.query(sql)}

    reasons = by_folder("SELECT source, reason AS found FROM rejects")
    assert reasons.keys() == REFUSED.keys()
    for name, (_, where, words) in REFUSED.items():
        assert where in reasons[name] and words in reasons[name], reasons[name]
    runs = "(SELECT run_id, source FROM runs) USING (run_id)"
    missing = f"(SELECT run_id, message FROM findings WHERE rule IN ('missing_score', 'missing_label')) JOIN {runs}"
    warnings = by_folder(f"SELECT source, message AS found FROM {missing}")
    assert warnings.keys() == MISSING.keys()
    for name, (_, _, words) in MISSING.items():
        assert words in warnings[name], warnings[name]
    scores = by_folder(f"SELECT source, value AS found FROM (SELECT run_id, value FROM scores) JOIN {runs}")
    assert scores == {name: value for name, (_, _, value) in FOUND.items()}


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    return intact_dumps(tmp_path_factory.mktemp("intact"))


@pytest.mark.parametrize(
    ("name", "old", "new", "line"),
    [
        ("table csv", "4000000002", "1.797e308", 8),
        ("table csv", "4000000002", "1e-320", 8),
        ("perf-stat csv", "4000000001", "9" * 40, 6),
        ("perf-stat long json", "4000000002.000000", "4.0e99", 4),
        ("dcgmi-dmon", "60.5", "1e200", 3),
        ("dcgm-exporter", "1796090401000", "9999999999999", 3),
        ("nvidia-smi", "2026/12/01 02:00:00.000", "0001/01/01 00:00:00.000", 2),
        ("nvidia-smi", "2026/12/01 02:00:02.000", "9999/12/31 23:59:59.999", 6),
    ],
)
def test_the_line_is_set_aside_and_the_rest_is_read(intact, name, old, new, line):
    dump = read_dump(intact[name]["dump.txt"].replace(old, new, 1).encode())
    assert [reject.line for reject in dump.rejects] == [line]
    assert "unreadable_lines" in [caveat.rule for caveat in dump.recordings[0].facts.caveats]


@pytest.mark.parametrize("number", ["inf", "1e200", "1e-200"])
def test_a_gpu_counter_out_of_range_is_not_counted(number):
    dump = read_dump(f"Index,KernelName,BeginNs,EndNs,SQ_WAVES\n0,a,1,9,{number}\n1,a,11,19,5\n".encode())
    assert ([reject.line for reject in dump.rejects], dump.recordings[0].readings["value"].to_pylist()) == (
        [2],
        [None, 5],
    )


@pytest.mark.parametrize(
    "text", [f"event,value\ncycles,{LARGEST_COUNT}\n".encode(), interval_csv({"cycles": LARGEST_COUNT})]
)
def test_the_largest_count_of_a_register_is_read(text):
    assert read_dump(text).recordings[0].readings["value"].to_pylist() == [float(LARGEST_COUNT)]


def test_a_start_out_of_range_is_left_out_with_a_warning():
    dump = read_dump(b"# started on Fri Dec 31 23:59:59 9999\n\n" + interval_csv({"cycles": 5}))
    facts = dump.recordings[0].facts
    assert (facts.started_at, facts.readings) == (None, 1)
    assert "9999-12-31T23:59:59, is out of range" in facts.caveats[0].message


def test_a_plug_in_whose_numbers_add_up_past_the_range_is_refused():
    reader = text_reader("long", bool, lambda _: [{"event": "cycles", "value": 1, "duration_s": 1e30}] * 2)
    with pytest.raises(UnreadableError, match=r"2e\+30 as a run's duration_s, which is out of range"):
        reader.read(b"text", {})


def test_a_table_past_its_limits_is_refused(tmp_path):
    def repeated(text, rows):
        events = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), [text])
        pq.write_table(pa.table({"event": events, "value": np.ones(rows, np.int8)}), tmp_path / "t", store_schema=False)
        return tmp_path / "t"

    with pytest.raises(UnreadableError, match="has 3,000,001 rows, and the limit is 3,000,000"):
        load(repeated("cycles", 3_000_001))
    with pytest.raises(UnreadableError, match="has 3,000,001 rows, and the limit is 3,000,000"):
        read_dump(b"event,value\n" + b"c,1\n" * 3_000_001)
    with pytest.raises(UnreadableError, match="more than 512 MiB"):
        load(repeated("x" * 100_000, 100_000))


def test_a_small_file_that_unpacks_to_gigabytes_is_refused(tmp_path):
    (tmp_path / "perf.gz").write_bytes(gzip.compress(b"1\n" * (8 << 20)) * 20)
    with pytest.raises(UnreadableError, match="500 times its size"):
        load(tmp_path / "perf.gz", named=True)


def test_a_rocpd_database_with_deep_json_or_an_endless_view_is_refused(intact, tmp_path):
    deep = intact["rocprof rocpd"]["dump.db"].replace('{"cu_count": 304}', "[" * 100_000)
    with pytest.raises(UnreadableError, match="extdata of agent 3 cannot be read: it is nested more than 100 deep"):
        load(write_dump(tmp_path, {"deep.db": deep}) / "deep.db")
    with closing(sqlite3.connect(tmp_path / "endless.db")) as database:
        database.execute(
            "CREATE VIEW counters_collection AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
            "SELECT i AS dispatch_id, 'SQ_WAVES' AS counter_name, 1 AS value FROM n"
        )
    with pytest.raises(UnreadableError, match="far more rows than its tables hold"):
        load(tmp_path / "endless.db")
