"""Times commands as a user runs them: a new process each time, start-up included."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

Command = Sequence[str | os.PathLike[str]]


class Measure(NamedTuple):
    seconds: float
    peak_gb: float

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 10 else 1}f} s, {self.peak_gb:.2f} GB"


def run(command: Command) -> Measure:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{output.read().decode()[-2000:]}")
    return Measure(seconds, usage.ru_maxrss * 1024 / 1e9)


def two_at_a_time(commands: Sequence[Command]) -> Measure:
    start = time.perf_counter()
    with ThreadPoolExecutor(2) as pool:
        peak = max(one.peak_gb for one in pool.map(run, commands))
    return Measure(time.perf_counter() - start, peak)


def medians(repeats: int, *trials: Callable[[], Measure]) -> list[Measure]:
    """The trials take turns, so that a machine's slow spell falls on them alike. Memory is the highest seen."""
    rounds = [[trial() for trial in trials] for _ in range(repeats)]
    return [
        Measure(statistics.median(one.seconds for one in own), max(one.peak_gb for one in own))
        for own in zip(*rounds, strict=True)
    ]
