"""How much of its machine this process may use. A container's limits count, and so does `taskset`."""

import math
import os
from pathlib import Path

WORKER_BYTES = 1 << 30  # what a batch needs at most, and the command itself
_CGROUP = Path("/sys/fs/cgroup")


def usable_cores(cgroups: Path = _CGROUP) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *(math.ceil(quota / period) for quota, period in _limits(cgroups, "cpu.max"))])


def usable_memory(cgroups: Path = _CGROUP) -> int:
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([installed, *(limit for (limit,) in _limits(cgroups, "memory.max"))])


def default_workers(cgroups: Path = _CGROUP) -> int:
    return max(1, min(usable_cores(cgroups), usable_memory(cgroups) // WORKER_BYTES - 1))


def _limits(cgroups: Path, name: str, membership: Path = Path("/proc/self/cgroup")) -> list[list[int]]:
    """The figures in a file of this process's cgroup and of each one above it, where they set a limit."""
    lines = membership.read_text().splitlines() if membership.exists() else []
    own = Path(next((line[4:] for line in lines if line.startswith("0::/")), ""))
    files = (path for folder in (own, *own.parents) if (path := cgroups / folder / name).exists())
    return [list(map(int, words)) for path in files if (words := path.read_text().split())[0] != "max"]
