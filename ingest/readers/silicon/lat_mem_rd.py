"""lmbench's lat_mem_rd: for each stride, the latency of a load at each size. A stride that comes again starts a run."""

import re
from collections.abc import Mapping
from math import inf

from counterhouse.common.text import amount
from counterhouse.ingest.readers.base import Caveat, Dump, Recording, Reject
from counterhouse.ingest.readers.long_text import Text
from counterhouse.ingest.readers.silicon.measurements import (
    DECIMAL,
    Measurement,
    dump_of,
    lines_of,
    number,
    recording,
    timed,
)

KIB, MIB = 1 << 10, 1 << 20
LEAST_DRAM_SIZE = 128 * MIB
PLATEAU_WIDTH = 1.25  # a plateau's latencies are within this factor of its first
LEVEL_GAP = 1.75  # an L3 is at least this many times slower than the L2
_STRIDE = re.compile(r"stride=(\d{1,9})")
_ROW = re.compile(rf"({DECIMAL}) ({DECIMAL})")


def read(text: Text, _companions: Mapping[str, Text]) -> Dump | None:
    if not isinstance(text, bytes) or b"stride=" not in text:
        return None
    runs: list[dict[int, list[Measurement]]] = [{}]
    rejects, stride = list[Reject](), None
    for at, line in lines_of(text):
        if found := _STRIDE.fullmatch(line):
            stride = int(found[1])
            runs += [{}] if stride in runs[-1] else []
            runs[-1][stride] = []
        elif stride is not None and (row := _ROW.fullmatch(line)):
            own, size = runs[-1][stride], _size(number(row[1]))
            if own and size <= own[-1].attributes["size"]:
                stride = None  # sizes only rise, so these rows are another program's
            else:
                name = f"{amount(size / KIB, 'KiB') if size < MIB else amount(size / MIB, 'MiB')} at stride {stride}"
                own.append(
                    Measurement(name, "chase", at, timed(number(row[2]), "l1"), {"size": size, "stride": stride})
                )
        elif stride is not None and re.match(r"\d+[.,]\d", line):
            rejects.append(Reject(at, f"this row of lat_mem_rd's is not a size and a latency: {line[:60]}"))
        elif stride is not None and runs[-1][stride] and not line[0].isdigit():
            stride = None  # a prompt, or the heading of lmbench's next test, whose rows look the same
    measured = [[own for own in strides.values() if own] for strides in runs]
    return dump_of(text, [_recording(strides) for strides in measured if strides], rejects)


def _size(mebibytes: float) -> float:
    """Five decimals of a MiB are ten bytes, and sizes are multiples of 64."""
    return 64 * round(mebibytes * MIB / 64)


def _recording(strides: list[list[Measurement]]) -> Recording:
    """The run's figures are from the stride that the prefetcher helped least."""
    levels = [_levels(points) for points in strides]
    slowest = max(range(len(strides)), key=lambda at: strides[at][-1].readings["latency"])
    for name, point in levels[slowest].items():
        point.readings[name] = point.readings["latency"]
    for point in (own["dram"] for own in levels if "dram" in own and len(strides) > 1):
        point.readings["slowest_stride"] = strides[slowest][-1].readings["latency"]
    if "dram" in levels[slowest]:
        for point in levels[slowest].values():
            point.readings["largest_size"] = levels[slowest]["dram"].readings["latency"]
    message = (
        f"its sizes stop under {LEAST_DRAM_SIZE // MIB} MiB, where caches may hold them, so it gives no dram_latency"
    )
    caveats = (
        []
        if "dram" in levels[slowest]
        else [Caveat(rule="small_buffer", message=message, affects="nothing", severity="ok")]
    )
    return recording("lat_mem_rd", [point for points in strides for point in points], caveats=caveats)


def _levels(points: list[Measurement]) -> dict[str, Measurement]:
    """Finds each level's point, by the sizes at which plateaus start, and gives it that level's floor."""
    latencies, plateaus = [point.readings["latency"] for point in points], list[list[Measurement]]()
    first = inf
    for at, point in enumerate(points):
        calm = min(latencies[at : at + 3])  # other work on the machine only ever raises a point
        calm = calm if calm >= first / PLATEAU_WIDTH else latencies[at]
        if not first / PLATEAU_WIDTH <= calm <= first * PLATEAU_WIDTH:
            first = calm
            plateaus.append([])
        plateaus[-1].append(point)
    found = {"l1": points[0]} if _start(points) <= 16 * KIB else {}
    reaches_dram = points[-1].attributes["size"] >= LEAST_DRAM_SIZE
    between = [one for one in plateaus[1 if found else 0 : -1 if reaches_dram else None] if len(one) > 2]
    for name, low, high in (("l2", 16 * KIB, 256 * KIB), ("l3", 256 * KIB + 1, 8 * MIB)):
        # TLB misses make a small step within a level. A step down is kept, for the orderings to flag.
        below = found["l2"].readings["latency"] if "l2" in found else 0
        apart = (
            one for one in between if not below / PLATEAU_WIDTH < _typical(one).readings["latency"] < LEVEL_GAP * below
        )
        if fitting := [one for one in apart if low <= _start(one) <= high]:
            found[name] = _typical(max(fitting, key=lambda one: one[-1].attributes["size"] / _start(one)))
    found |= {"dram": points[-1]} if reaches_dram else {}
    for name, point in found.items():
        point.kind, point.readings = name, timed(point.readings["latency"], name)
    return found


def _typical(plateau: list[Measurement]) -> Measurement:
    """TLB misses and the next level's edge raise some points, so a low one is nearest the truth."""
    return sorted(plateau, key=lambda one: one.readings["latency"])[len(plateau) // 4]


def _start(plateau: list[Measurement]) -> float:
    return plateau[0].attributes["size"]
