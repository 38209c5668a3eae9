"""Lines that once raised an exception, or took a time that grew with the square of their length."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from extreme_dumps import intact_dumps

from counterhouse.ingest.readers import load, read_dump
from counterhouse.ingest.readers.base import UnreadableError

LONG = 500_000


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    return intact_dumps(tmp_path_factory.mktemp("intact"))


def changed(intact, name, old, new):
    assert old in intact[name]["dump.txt"]
    return intact[name]["dump.txt"].replace(old, new, 1).encode()


@pytest.mark.parametrize(
    ("name", "old", "filler"),
    [
        ("probe report", "starting", "="),
        ("likwid text", "Xeon", " "),
        ("ncu details", "\n", " "),
        ("dcgm-exporter", ",modelName", "a"),
        ("nvidia-smi", "NVIDIA", " "),
    ],
)
def test_a_long_run_of_one_character_changes_no_reading(intact, name, old, filler):
    padded = f"\n{filler * LONG}!\n" if old == "\n" else filler * (100_000 if "smi" in name else LONG) + old
    before, after = (read_dump(changed(intact, name, old, new)) for new in (old, padded))
    assert after.recordings[0].readings["value"] == before.recordings[0].readings["value"]


@pytest.mark.parametrize(
    ("new", "cause"),
    [("Kernel Names", "lacks the column"), ("Kernel Name" + "x" * LONG, "not valid CSV")],
    ids=range(2),
)
def test_a_damaged_header_of_ncu_is_refused(intact, new, cause):
    with pytest.raises(UnreadableError, match=cause):
        read_dump(changed(intact, "ncu details", "Kernel Name", new))


def test_polls_with_and_without_a_zone_have_no_durations(intact):
    dump = read_dump(changed(intact, "nvidia-smi", "2026/12/01 02:00:01.000", "2026-12-01T02:00:01Z"))
    assert dump.recordings[0].samples["duration_s"].to_pylist() == [None] * 3


def test_a_stream_array_past_64_bits_is_read(intact):
    dump = read_dump(changed(intact, "stream", "100000000", "9" * 18))
    assert dict(dump.recordings[0].samples["attributes"][0].as_py())["size"] == pytest.approx(2.4e19)


def test_a_probe_csv_with_an_endless_header_or_an_open_quote_names_the_line():
    header, row = "case,kind,hops,bytes,latency_ns,path", "w,h2d,1,6400,125,host -> mem\n"
    with pytest.raises(UnreadableError, match="header cannot be read"):
        read_dump(f"{header}{'x' * LONG}\n{row}".encode())
    rows = "".join(f"w{number}{row}" for number in range(6000))
    assert [reject.line for reject in read_dump(f'{header}\n"{row}{rows}'.encode()).rejects] == [2]


def test_a_parquet_footer_that_contradicts_its_statistics_is_refused(tmp_path):
    pq.write_table(pa.table({"event": ["cycles"], "value": [1.0]}), path := tmp_path / "t.parquet", store_schema=False)
    optional, required = (b"\x25" + repetition + b"\x18\x05value" for repetition in (b"\x02", b"\x00"))
    assert optional in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(optional, required))
    with pytest.raises(UnreadableError, match="cannot be read"):
        load(path)
