"""Measures speed, memory and size on synthetic dumps, each beside its baseline, and prints a Markdown table.

    python benchmarks/speed.py [CASE...] [--dcperf COMMAND] [--rocprof COMMAND]

A peer's command gets the dump's path as its last argument. Without one, its rows show our figure alone.
"""

import argparse
import multiprocessing
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from measuring import Command, Measure, medians, run, two_at_a_time

COUNTERHOUSE = (sys.executable, "-m", "counterhouse.cli")
BASELINES = (sys.executable, Path(__file__).with_name("baselines.py"))
MOST_GB = 1.5
LINES_PER_SAMPLE = 61
TREND = "SELECT started_at::DATE AS day, avg(value) FROM trusted_metrics WHERE metric = 'ipc' GROUP BY day ORDER BY day"
ONE_CHANGE = "metric_sets: [{platforms: [grace], metrics: {l2_mpki: {formula: l2_misses / instructions + l1i_mpki}}}]"
# The generator in generated.py, and its sizes.
DATA = {
    "tiny": ("write_fleet", 1, 2),
    "fleet": ("write_fleet", 200, 720),
    "tenfold": ("write_fleet", 2000, 720),
    "long": ("write_fleet", 1, 820_000),
    "gpu": ("write_gpu", 100_000),
    "history": ("write_history", 10_000),
}


class Row(NamedTuple):
    work: str
    ours: object
    baseline: object
    result: str
    target: str
    met: bool | None

    def __str__(self) -> str:
        met = {True: "yes", False: "**no**", None: ""}[self.met]
        return f"| {' | '.join(str(cell or '') for cell in self[:-1])} | {met} |"


@dataclass
class Bench:
    folder: Path
    repeats: int
    dcperf: list[str]
    rocprof: list[str]

    def data(self, name: str) -> Path:
        """Made once, and in another process, as a child's peak memory starts from its parent's."""
        path, draft = self.folder / "data" / name, self.folder / "data/draft"
        if not path.exists():
            print(f"Generating {name}...", file=sys.stderr)
            shutil.rmtree(draft, ignore_errors=True)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(_generate, (draft, *DATA[name]))
            draft.rename(path)
        return path

    def warehouse(self, name: str) -> Path:
        return self.folder / "warehouses" / name

    def night(self, name: str, *options: str | Path) -> Measure:
        checked = ("--no-prefect", "--fail-on", "warning", "--warehouse", self.warehouse(name))
        return run([*COUNTERHOUSE, "run", self.data(name), *checked, *options])

    def first_night(self, name: str) -> Measure:
        shutil.rmtree(self.warehouse(name), ignore_errors=True)
        return self.night(name)

    def change(self, name: str) -> Measure:
        self.night(name, "--no-catalog")
        (catalog := self.folder / "one-change.yaml").write_text(ONE_CHANGE)
        return self.night(name, "--catalog", catalog)

    def parse(self, name: str) -> Measure:
        return run([*BASELINES, "parse", self.data(name), self.folder / "parsed"])

    def beside(self, peer: list[str], ours: Callable[[], Measure], theirs: Callable[[], Measure]) -> list[Measure]:
        return medians(self.repeats, ours, *([theirs] if peer else []))

    @cached_property
    def history(self) -> Path:
        self.first_night("history")
        return self.warehouse("history")

    def per_million_lines(self, *names: str) -> list[tuple[float, Measure]]:
        """Start-up is taken to be a first night of one tiny dump."""
        start_up, *measures = medians(self.repeats, *(partial(self.first_night, name) for name in ("tiny", *names)))
        return [
            ((one.seconds - start_up.seconds) / _million_lines(name), one)
            for name, one in zip(names, measures, strict=True)
        ]

    def size(self, name: str, work: str, most: float) -> Row:
        stored, dumped = (_megabytes(folder) for folder in (self.warehouse(name), self.data(name)))
        share = stored / dumped
        return Row(work, f"{stored:.0f} MB", f"{dumped:.0f} MB", f"{share:.0%}", f"at most {most:.0%}", share <= most)


def fleet(bench: Bench) -> Iterator[Row]:
    commands: list[Command] = [[*bench.dcperf, path] for path in bench.data("fleet").rglob("*.log")]
    ours, *theirs = bench.beside(bench.dcperf, partial(bench.first_night, "fleet"), partial(two_at_a_time, commands))
    yield _faster("200 one-hour Grace dumps, against DCPerf's script", ours, theirs, 6)
    yield bench.size("fleet", "Their warehouse, against the dumps", 1 / 4)


def lines(bench: Bench) -> Iterator[Row]:
    trials = (partial(work, name) for work in (bench.first_night, bench.parse) for name in ("tiny", "fleet"))
    tiny, whole, bare_tiny, bare = (one.seconds / _million_lines("fleet") for one in medians(bench.repeats, *trials))
    ours, theirs = whole - tiny, bare - bare_tiny
    work = "Each further million lines, against bare Arrow"
    yield Row(work, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.1f}x", "at most 3x", ours <= 3 * theirs)


def scale(bench: Bench) -> Iterator[Row]:
    (first, _), *larger = bench.per_million_lines("fleet", "tenfold", "long")
    for work, (each, measure) in zip(("Ten times that fleet", "One dump of 50M lines"), larger, strict=True):
        met = each <= 1.3 * first and measure.peak_gb < MOST_GB
        ours, target = f"{each:.2f} s, {measure.peak_gb:.2f} GB", f"at most 1.3x, {MOST_GB} GB"
        yield Row(f"{work}, per million lines", ours, f"{first:.2f} s", f"{each / first:.2f}x", target, met)


def gpu(bench: Bench) -> Iterator[Row]:
    shutil.rmtree(copy := bench.folder / "for-the-peer", ignore_errors=True)  # it writes into the workload's folder
    peer = partial(run, [*bench.rocprof, shutil.copytree(bench.data("gpu"), copy)])
    ours, *theirs = bench.beside(bench.rocprof, partial(bench.first_night, "gpu"), peer)
    row = _faster("100,000 GPU dispatches, against rocprof-compute", ours, theirs, 3)
    yield row._replace(target=f"{row.target}, {MOST_GB} GB", met=ours.peak_gb < MOST_GB and row.met)
    yield bench.size("gpu", "Their warehouse, against the dumps", 1 / 3)


def analyze(bench: Bench) -> Iterator[Row]:
    dump = min(bench.data("fleet").rglob("*.log"))
    command = [*COUNTERHOUSE, "analyze", dump, "--no-checks"]
    ours, *theirs = bench.beside(bench.dcperf, partial(run, command), partial(run, [*bench.dcperf, dump]))
    yield _within("`analyze --no-checks` on one dump, against DCPerf's script", ours, theirs, 1.5)


def change(bench: Bench) -> Iterator[Row]:
    trials = (partial(work, name) for work in (bench.first_night, bench.change) for name in ("tiny", "fleet"))
    tiny, whole, tiny_change, changed = (one.seconds for one in medians(bench.repeats, *trials))
    ours, again = changed - tiny_change, whole - tiny
    work = "One formula changed, against ingesting again, without start-up"
    yield Row(work, f"{ours:.2f} s", f"{again:.2f} s", f"{again / ours:.1f}x faster", "5x faster", again >= 5 * ours)


def idle(bench: Bench) -> Iterator[Row]:
    night = partial(bench.night, bench.history.name)
    ours, listing = medians(bench.repeats, night, partial(run, [*BASELINES, "list", bench.data("history")]))
    more = ours.seconds - listing.seconds
    work = "Nothing new among 10,000 dumps, against listing them"
    yield Row(work, ours, listing, f"{more:.2f} s more", "at most 2 s more", more <= 2)


def query(bench: Bench) -> Iterator[Row]:
    trend = partial(run, [*COUNTERHOUSE, "query", TREND, "--warehouse", bench.history])
    bare = partial(run, [sys.executable, "-c", "import duckdb; duckdb.sql('select 1').fetchall()"])
    ours, *theirs = medians(3 * bench.repeats, trend, bare)
    yield _within("A trend over 10,000 runs, against DuckDB's `select 1`", ours, theirs, 2)


def _faster(work: str, ours: Measure, theirs: list[Measure], times: float) -> Row:
    if not theirs:
        return Row(work, ours, "no peer given", "", f"{times}x faster", None)
    ratio = theirs[0].seconds / ours.seconds
    return Row(work, ours, theirs[0], f"{ratio:.1f}x faster", f"{times}x faster", ratio >= times)


def _within(work: str, ours: Measure, theirs: list[Measure], times: float) -> Row:
    if not theirs:
        return Row(work, ours, "no peer given", "", f"at most {times}x", None)
    ratio = ours.seconds / theirs[0].seconds
    return Row(work, ours, theirs[0], f"{ratio:.2f}x", f"at most {times}x", ratio <= times)


def _generate(folder: Path, generator: str, *sizes: int) -> None:
    import generated

    getattr(generated, generator)(folder, *sizes)


def _million_lines(name: str) -> float:
    _, dumps, samples = DATA[name]
    return dumps * samples * LINES_PER_SAMPLE / 1e6


def _megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def main() -> None:
    cases = {case.__name__: case for case in (fleet, lines, scale, gpu, analyze, change, idle, query)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Any of {', '.join(cases)}. Default: all.")
    parser.add_argument("--dcperf", type=shlex.split, default=[], help="Runs generate_arm_perf_report.py.")
    parser.add_argument("--rocprof", type=shlex.split, default=[], help="Runs rocprof-compute analyze -b 2 -p.")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="For 12 GB of data, which is kept.")
    options = parser.parse_args()
    if unknown := set(options.cases) - cases.keys():
        parser.error(f"unknown case {', '.join(unknown)}")
    bench = Bench(options.folder.resolve(), options.repeats, options.dcperf, options.rocprof)
    print("| Work | counterhouse | Baseline | Result | Target | Met |\n|---|---|---|---|---|---|", flush=True)
    for name in options.cases or cases:
        for row in cases[name](bench):
            print(row, flush=True)


if __name__ == "__main__":
    main()
