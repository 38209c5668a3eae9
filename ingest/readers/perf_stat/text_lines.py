"""One line of perf stat's default output, in any locale.

[time] [place [cpus]] value [unit] event [cgroup] [# metric] [( +- x% )] [(pp.pp%)]
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

from counterhouse.catalog.event_names import parse_event
from counterhouse.ingest.readers.perf_stat.records import (
    MISSING,
    PLACE,
    THREAD,
    BadRecordError,
    Record,
    Spans,
    checked,
    decimal,
    implied_unit,
    is_surely_event,
    status_of,
)

_FRACTIONAL = r"\d{1,10}(?:[.,\u066b]\d+)?"
_MARKS = ".,'\u2019\u202f\u2009\u00a0\u066b\u066c\ufffd"  # U+FFFD is what remains of a Latin-1 space
_COUNT = rf"-?\d{{1,30}}(?:[{_MARKS}]\d{{1,9}}| \d{{3}}(?!\w)){{0,12}}"
_PREFIX = (
    r"\s*+(?:(?P<time>\d{1,10}\.\d{9}(?=\s)|\d{1,10}\.\d+(?=\s\s))\s+)?"
    rf"(?:(?P<place>(?P<one_cpu>CPU\d+)|(?!CPU)(?:{PLACE}))\s+(?(one_cpu)|(?:(?P<cpus>\d{{1,6}})\s+)?)"
    rf"|(?P<thread>(?!\s){THREAD})\s+)??"
)
_READING = re.compile(
    rf"{_PREFIX}(?P<value>{MISSING}|{_COUNT})(?P<gap>\s+)(?P<words>(?![\d.,]+(?:\s|$))[\w%/'](?:[^#]*[^#\s])?)"
    r"\s*+(?:#.*)?"
)
_LABEL = r"[A-Z]\w+(?: \(\w+\))?|\(\w+\)"
_METRIC_ONLY = re.compile(rf"{_PREFIX}(?:(?:{_LABEL})\s*(?:#.*|\(.*%\)\s*)?|#.*)")
_PERCENT = re.compile(rf"[(\[](?:scaled from)?\s*({_FRACTIONAL})%[)\]]\s*$")
_SPREAD = re.compile(rf"\(\s*\+-\s*({_FRACTIONAL})%\s*\)\s*$")
_WORD = re.compile(r"\S+(?: \[[^\]]+\])?")
_UNITS = ("msec", "ns", "Joules", "MiB", "Bytes", "MB", "mWatts", "ms", "'C", "rpm", "M")

HEADING = re.compile(r"Performance counter stats for (?P<target>.*?)(?: \((?P<runs>\d{1,9}) runs\))?:?\s*+$")
INTERVAL_HEADING = re.compile(r"#\s+time\s.*counts\s.*events")
FOOTER = re.compile(rf"\s*({_FRACTIONAL})(?:\s+\+-\s+{_FRACTIONAL})?\s+seconds time elapsed")
NOT_A_READING = re.compile(rf"\s*(?:{_FRACTIONAL}\s+(?:seconds (?:user|sys)|\([-+]{_FRACTIONAL}\) #*)\s*$|#)")
# Such as `TopdownL1 (cpu_core)`. The percent under it is that of events which perf hides.
_METRIC_GROUP = re.compile(rf"^{_PREFIX}(?!(?:{PLACE}|\S*-\d+)\s)(?:{_LABEL})")
_TOP_DOWN = re.compile(r"^[^#]*+#.*(?:tma_|_bound|retiring|bad_spec)", re.IGNORECASE)
TIMED = re.compile(r"\s*\d+\.\d{9}\s")
# Ways of printing that perf had given up by 6.0.
OLD_LAYOUT = re.compile(
    r"-clock(?::\w+)? \(msec\)|-clock-msecs|%\]\s*$|#\s+0[.,]\d{3} [KM]/sec"
    rf"|^\s*{_FRACTIONAL}\s+seconds time elapsed\s+\("
)
_GROUPED_COUNT = re.compile(r"\s\d{1,3}([.,])\d{3}\1\d{3}(?:\1\d{3})*\s+[A-Za-z]")
_FRACTION = re.compile(r"\d([.,])(?:\d\d(?: msec| Joules| MiB|%\))|\d+ (?:seconds time elapsed|GHz))")


def decimal_mark(lines: Iterable[str]) -> str | None:
    """Returns the decimal mark of perf's locale, if the lines show one and only one."""
    text = "\n".join(lines)
    marks = {"," if mark == "." else "." for mark in _GROUPED_COUNT.findall(f" {text}")} or set(_FRACTION.findall(text))
    return marks.pop() if len(marks) == 1 else None


def cpus_in(target: str) -> int | None:
    """Returns how many CPUs a heading such as 'CPU(s) 0-3,8' names."""
    found = re.fullmatch(r"'CPU\(s\) ([\d,-]{1,1000})'", target)
    ranges = re.findall(r"(\d{1,6})(?:-(\d{1,6}))?", found[1]) if found else ()
    return sum(int(last or first) - int(first) + 1 for first, last in ranges) or None


def parse(line: str, locale_mark: Callable[[], str | None]) -> tuple[Record, bool] | None:
    """Returns the line's record, and whether its spacing or event marks it as perf's even outside a block.

    `locale_mark` gives the dump's decimal mark. It is called only for a number that could be read in two ways.
    """
    line, spread, percent = _split_tail(line)
    match = _READING.fullmatch(line)
    if match is None:
        return None
    unit, event, cgroup = _split_words(match["words"], len(match["gap"]) == 1)
    if event is None:
        return None
    value = match["value"]
    number = None if value.startswith("<") else _count(value)
    # Scripts that rescale counts print as many decimals as they like. perf's own whole numbers have no unit but ns.
    if ambiguous := re.fullmatch(r"-?\d+([.,])\d{3,4}", value):
        mark = locale_mark() or ("." if unit not in (None, "ns") else None)
        number = decimal(value) if mark == ambiguous[1] else number
    record = Record(
        time=decimal(match["time"]),
        place=match["place"] or match["thread"],
        cpus=int(match["cpus"]) if match["cpus"] else None,
        value=number,
        status=status_of(value),
        unit=unit or implied_unit(event, number),
        event=event,
        cgroup=cgroup,
        spread_pct=spread,
        running_ns=None,
        running_pct=100.0 if percent is None else percent,
    )
    return checked(record), len(match["gap"]) > 1 or unit in _UNITS or (is_surely_event(event) and not cgroup)


def spans(line: str) -> Spans | None:
    """Returns where the fields of a reading or a metric-only line lie, or None if its words must be weighed."""
    body, spread, percent = _split_tail(line)
    found = {"running_pct": tail.span(1)} if percent is not None and (tail := _PERCENT.search(line)) else {}
    if spread is not None or _METRIC_ONLY.fullmatch(line):
        return found if spread is None else None
    if (match := _READING.fullmatch(body)) is None:
        return None
    names = {"time": "time", "place": "place", "thread": "place", "cpus": "cpus", "value": "value"}
    found |= {field: match.span(name) for name, field in names.items() if match[name]}
    words = list(_WORD.finditer(body, *match.span("words")))
    fields = ["unit"] * (len(words) > 1 and words[0][0] in _UNITS) + ["event", "cgroup"]
    may_have_other_unit = len(words) > 1 and fields[0] != "unit" and len(match["gap"]) == 1
    if len(words) > len(fields) or may_have_other_unit or any(word[0].startswith("(") for word in words):
        return None
    return found | {field: word.span() for field, word in zip(fields, words, strict=False)}


def continues(line: str, reading_line: str, event: str) -> bool:
    """Returns whether a line with only a metric belongs to the reading above, and not to events that perf hides."""
    if _METRIC_GROUP.search(line) or _split_tail(reading_line)[2] is not None:
        return False
    starts_top_down = _TOP_DOWN.search(line) and not _TOP_DOWN.search(reading_line)
    return not (starts_top_down and parse_event(event).is_portable)


def continuation(line: str) -> dict[str, Any] | None:
    """Returns the spread and percent on a metric-only line, which belong to the reading above it."""
    if not _METRIC_ONLY.fullmatch(line):
        return None
    _, spread, percent = _split_tail(line)
    return {key: value for key, value in (("spread_pct", spread), ("running_pct", percent)) if value is not None}


def _split_tail(line: str) -> tuple[str, float | None, float | None]:
    found: list[float | None] = []
    for pattern in (_PERCENT, _SPREAD):
        line = line.rstrip()
        match = pattern.search(line, max(0, len(line) - 40))
        found.append(decimal(match[1]) if match else None)
        line = line[: match.start()] if match else line
    return line.rstrip(), found[1], found[0]


def _split_words(text: str, in_unit_column: bool) -> tuple[str | None, str | None, str | None]:
    words = _WORD.findall(text)
    unit = None
    if len(words) > 1 and re.fullmatch(r"\(\w+\)", words[1]):  # task-clock (msec)
        unit = words.pop(1).strip("()")
    elif len(words) > 1 and (words[0] in _UNITS or (in_unit_column and not is_surely_event(words[0]))):
        unit = words.pop(0)
    if len(words) > 2 or any(word.startswith("(") for word in words):
        return None, None, None
    return unit, words[0], words[1] if len(words) > 1 else None


def _count(text: str) -> float:
    """Parses a count. perf prints none with three or four decimals, so `2.909` is 2909 in any locale."""
    *groups, last = re.split(r"\D", text.lstrip("-"))
    marks = re.findall(r"\D", text.lstrip("-"))
    fraction = ""
    if marks and marks[-1] in ".,\u066b" and (len(last) not in (3, 4) or groups == ["0"] or len(set(marks)) > 1):
        fraction, mark, last = last, marks.pop(), groups.pop()
        if mark in marks:
            raise BadRecordError(f"'{text}' is not a number in any locale")
    if groups and (len(set(marks)) > 1 or len(last) not in (3, 4) or any(len(g) not in (2, 3, 4) for g in groups[1:])):
        raise BadRecordError(f"'{text}' is not a number in any locale")
    return float(f"{'-' if text.startswith('-') else ''}{''.join(groups)}{last}.{fraction}")
