"""core-to-core-latency: the lower triangle of its CSV, or of its printed table. Each triangle is a run."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from counterhouse.common.arrays import Floats, Mask
from counterhouse.ingest.readers.base import Dump, Recording, Reject, UnreadableError
from counterhouse.ingest.readers.long_text import Text
from counterhouse.ingest.readers.silicon.measurements import Measurement, dump_of, lines_of, number, recording, timed

MOST_CPUS = 512
MOST_SIBLING_NS = 30
SIBLING_GAP = 1 / 0.7  # siblings are nearer each other, by this factor, than either is to any other CPU
DIE_GAP = 1.4
_NUMBER = r"\d{1,9}(?:[.,]\d{1,30})?(?:[eE][-+]?\d\d?)?"
# The second and third rows, with one and two latencies and then empty cells.
_CSV_START = re.compile(rb"(?m)^\d[-+\d.,eE]{0,40}?([,;\t])\1++\n++\d[-+\d.,eE]{0,40}?\1\d[-+\d.,eE]{0,40}?\1++\n")
_PRINTED_ROW = re.compile(rf"\d+((?: {_NUMBER}\u00b1 ?\d+)+)")
Triangle = list[tuple[int, list[float]]]  # each row's line and latencies


def read(text: Text, _companions: Mapping[str, Text]) -> Dump | None:
    if not isinstance(text, bytes):
        return None
    head = text[: 1 << 16].translate(None, b'" \r')
    start = _CSV_START.search(head) if re.search(rb",,\n|;;\n|\t\t\n", head) else None
    if start is None and not (b"Num cores" in text and "\u00b1".encode() in text):
        return None
    rejects: list[Reject] = []
    rows = _csv_rows(text, start[1].decode()) if start else _printed_rows(text)
    triangles = _triangles(rows, rejects)
    if not any(len(one) > 2 for one in triangles):  # other tables may start in the same way
        return None
    if start and (cpus := start[0].split(b"\n")[0].count(start[1]) + 1) > len(triangles[-1]) + 2 and not rejects:
        rejects.append(
            Reject(triangles[-1][-1][0], f"the table is cut off after {len(triangles[-1]) + 1} of {cpus} CPUs")
        )
    return dump_of(text, [_recording(one) for one in triangles if len(one) > 2], rejects)


def _csv_rows(content: bytes, separator: str) -> Iterator[tuple[int, list[float] | None]]:
    """Each line that starts like a row, with its latencies, or None if it is damaged."""
    for at, line in enumerate(content.decode().split("\n"), 1):
        cells = [cell.strip(' "') for cell in line.strip().rstrip(f'{separator} "').split(separator)]
        if re.fullmatch(_NUMBER, cells[0]):
            yield at, list(map(number, cells)) if all(re.fullmatch(_NUMBER, cell) for cell in cells) else None


def _printed_rows(content: bytes) -> Iterator[tuple[int, list[float] | None]]:
    for at, line in lines_of(content):
        if found := _PRINTED_ROW.fullmatch(line):
            yield at, list(map(number, re.findall(rf"({_NUMBER})\u00b1", found[1])))


def _triangles(rows: Iterator[tuple[int, list[float] | None]], rejects: list[Reject]) -> list[Triangle]:
    """A row says which CPU it is only by its length, so one that is damaged ends its triangle."""
    triangles: list[Triangle] = []
    is_open = False
    for at, latencies in rows:
        if latencies and is_open and len(latencies) == len(triangles[-1]) + 1:
            triangles[-1].append((at, latencies))
            if len(latencies) >= MOST_CPUS:
                raise UnreadableError(f"this core-to-core table has over {MOST_CPUS} CPUs, which is the limit", at)
        elif latencies and len(latencies) == 1:
            triangles.append([(at, latencies)])
            is_open = True
        elif is_open:
            rejects.append(
                Reject(at, f"row {len(triangles[-1]) + 1} of the table is damaged; it and the rest are left out")
            )
            is_open = False
    return triangles


def _recording(triangle: Triangle) -> Recording:
    matrix = np.full((len(triangle) + 1,) * 2, np.inf)
    for cpu, (_, latencies) in enumerate(triangle, 1):
        matrix[cpu, :cpu] = matrix[:cpu, cpu] = latencies
    are_siblings = _siblings(matrix)
    kinds = np.where(are_siblings, "siblings", np.where(matrix < _die_limit(matrix, are_siblings), "near", "far"))
    measurements = [
        Measurement(
            f"cpu {other} to {cpu}",
            str(kinds[cpu, other]),
            line,
            timed(latency, "sibling" if are_siblings[cpu, other] else "core"),
            {"cpu": other, "to_cpu": cpu},
        )
        for cpu, (line, latencies) in enumerate(triangle, 1)
        for other, latency in enumerate(latencies)
    ]
    ordered = sorted(measurements, key=lambda one: one.readings["latency"])
    for kind in ("siblings", "near", "far"):
        if own := [one for one in ordered if one.kind == kind]:
            own[len(own) // 2].readings[kind] = float(np.median([one.readings["latency"] for one in own]))
    for nearest in [one for one in ordered if one.kind != "siblings"][:1]:
        nearest.readings["nearest"] = nearest.readings["latency"]
    return recording("core-to-core-latency", measurements)


def _siblings(matrix: Floats) -> Mask:
    """The table does not say which CPUs share a core, and their numbering differs, so their latency has to."""
    second = np.sort(matrix)[:, 1]
    return (matrix * SIBLING_GAP <= np.minimum(second, second[:, None])) & (matrix < MOST_SIBLING_NS)


def _die_limit(matrix: Floats, are_siblings: Mask) -> float:
    """The latency in the first clear gap between a typical CPU's nearer and further ones."""
    typical = np.median(np.sort(np.where(are_siblings, np.inf, matrix)), axis=0)
    typical = typical[np.isfinite(typical)]
    gaps = np.flatnonzero(typical[1:] > DIE_GAP * typical[:-1])
    return float(np.sqrt(typical[gaps[0]] * typical[gaps[0] + 1])) if len(gaps) else np.inf
