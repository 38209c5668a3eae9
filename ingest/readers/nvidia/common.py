"""What the readers of NVIDIA's dumps share: their limit, their numbers and their readings."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from counterhouse.common.ranges import NUMBER_RANGE, is_in_range
from counterhouse.ingest.readers.base import Facts, Recording, Reject, UnreadableError, set_aside
from counterhouse.ingest.readers.digit_groups import DecimalMark
from counterhouse.ingest.readers.long_text import Text, whole
from counterhouse.warehouse.schemas import READINGS, SAMPLES, Row

MAX_BYTES = 128 << 20
MAX_REJECTS = 1000
GPU_KEYS = ("gpu_model", "gpu_arch")
_NUMBER = {
    mark: re.compile(rf"[-+]?(\d+|\d{{1,3}}(?:{group}\d{{2,3}})*({group}\d{{3}}))(\{mark}\d*)?([eE][-+]?\d+)?")
    for mark, group in ((".", "[, '\u202f]"), (",", "[. '\u202f]"))
}
_ONLY_WITH = {
    ".": re.compile(r"\d\.(\d{1,2}|\d{4,})\b|\b0\.\d|,\d{3}[.,]"),
    ",": re.compile(r"\d,(\d{1,2}|\d{4,})$|\b0,\d|\.\d{3}[.,]"),
}


class Reading(NamedTuple):
    sample: int
    scope: str
    event: str
    value: float | None
    unit: str | None
    status: str = "ok"
    running_pct: float | None = None


def lines_of(text: Text, tool: str) -> list[str]:
    if len(text) > MAX_BYTES:
        raise UnreadableError(f"holds more than {MAX_BYTES >> 20} MiB of {tool}'s output; split it")
    return plain(whole(text)).split("\n")


def plain(content: bytes) -> str:
    """Text without what a terminal or a web page adds to it."""
    return re.sub(r"\x1b\[[\d;]*m", "", content.decode()).replace("\u00a0", " ")


def decimal_mark(numbers: Iterable[str]) -> DecimalMark:
    """1,204 alone could be either, so the first number that can be read in just one way decides for the file."""
    for text in (one for one in numbers if "," in one or "." in one):
        if _ONLY_WITH["."].search(text) and _NUMBER["."].fullmatch(text):
            return "."
        if _ONLY_WITH[","].search(text) and _NUMBER[","].fullmatch(text):
            return ","
    return "."


def number(text: str, mark: DecimalMark = ".") -> float | None:
    """Returns None for any text that is not a number, or is out of range."""
    if not (found := _NUMBER[mark].fullmatch(text)):
        return None
    value = float((text.replace(found[2][0], "") if found[2] else text).replace(mark, "."))
    return value if is_in_range(value) else None


def not_a_number(line: int, name: str, text: str) -> Reject:
    is_out_of_range = _NUMBER["."].fullmatch(text) and number(text) is None
    cause = f"out of range: {NUMBER_RANGE}" if is_out_of_range else "not a number"
    return Reject(line, f"{name[:100]} is {text[:40]!r}, which is {cause}")


def architecture(compute_capability: str | None) -> str:
    """As the compiler names it, such as sm_90."""
    return f"sm_{re.sub('[.,]', '', compute_capability)}" if compute_capability else "nvidia"


def recording(facts: Facts, samples: list[Row], readings: list[Reading], rejects: list[Reject]) -> Recording:
    columns = dict(zip(Reading._fields, zip(*sorted(readings, key=lambda one: one.sample), strict=True), strict=True))
    arrays = [pa.array(columns.get(field.name, [None] * len(readings)), field.type) for field in READINGS]
    facts.events, facts.readings = list(dict.fromkeys(columns["event"])), len(readings)
    facts.duration_s = sum(sample["duration_s"] or 0 for sample in samples) or None
    facts.caveats += set_aside(rejects)
    return Recording(facts, pa.Table.from_pylist(samples, SAMPLES), [pa.Table.from_arrays(arrays, schema=READINGS)])


def refusal(rejects: list[Reject], cause: str) -> UnreadableError:
    """The error for a dump without readings: its first unreadable line, or else `cause`."""
    return UnreadableError(rejects[0].reason, rejects[0].line) if rejects else UnreadableError(cause)
