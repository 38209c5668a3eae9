"""One line of `perf stat -x SEP`: no header, no quoting, and optional fields at both ends.

[time] [place [cpus]] value unit event [cgroup] [spread%] runtime percent [metric metric-unit]
"""

import re
from functools import lru_cache
from typing import Literal

from counterhouse.ingest.readers.perf_stat.records import (
    MISSING,
    PLACE,
    SUMMARY_TIME,
    THREAD,
    BadRecordError,
    Record,
    checked,
    decimal,
    implied_unit,
    is_ratio,
    is_surely_event,
    status_of,
)

# `resaved` has lost its trailing zeros to a spreadsheet; `old` comes from a perf that printed no running time.
Style = Literal["point", "comma", "resaved", "old"]
_COMMON_SEPARATORS = (",", ";", "\t", "|", " ")
_AROUND_PERCENT = re.compile(r"\d(\D{1,8}?)\d{1,3}[.,]\d\d(?:\1|$)")


class Dialect:
    def __init__(self, separator: str, style: Style) -> None:
        self.separator = separator
        self.style = style
        sep = re.escape(separator)
        char = rf"(?:(?!{sep}).)"
        mark = "," if style == "comma" else r"\."
        time = r"\d{1,10}" + {"resaved": r"(?:\.\d+)?", "old": r"\.\d{7,9}"}.get(style, r"\.\d+")
        thread = "(?!)" if style == "old" else THREAD  # --per-thread is newer than the running time
        prefix = (
            rf" *(?:(?P<time>{time}|summary){sep})?"
            rf"(?:(?P<place>(?P<one_cpu>CPU\d+)|(?!CPU)(?:{PLACE})){sep}(?(one_cpu)|(?:(?P<cpus>\d{{1,6}}){sep})?)"
            rf"|(?P<thread>{thread}){sep})??"
        )
        value = rf"(?P<value>{MISSING}|-?\d{{1,30}}(?:{mark}\d{{1,9}})?){sep}"
        unit = rf"(?P<unit>(?:(?![\d<]){char}{{1,24}})?){sep}"
        event = (
            rf"(?P<event>(?![\d.]+(?:{sep}|$))(?:[\w.-]+/[^/\s]*/\w*|\w{char}*?(?::[ukhpPGHSDIWeb]+)?)"
            r"(?: \[[^\]]+\])?)"
        )
        middle = rf"(?:{sep}(?P<cgroup>{char}*(?<!%)))??(?:{sep}(?P<spread>\d+{mark}\d+)%)?"
        counted = rf"{middle}{sep}(?P<runtime>\d{{1,20}}){sep}(?P<percent>\d{{1,3}}"
        tail = {
            "point": rf"{counted}\.\d\d)(?:{sep}.*)?",
            "comma": rf"{counted},\d\d)(?:{sep}.*)?",
            "resaved": rf"{counted}(?:\.\d+)?){sep}.*",
            "old": rf"(?:{sep}(?P<cgroup>(?!\d){char}*(?<!%)))??(?:{sep}(?P<spread>\d+\.\d+)%)?",
        }[style]
        self.pattern = re.compile(prefix + value + (f"(?:{unit})?" if style == "old" else unit) + event + tail)
        self._valueless = re.compile(rf"{prefix}{sep}")
        self._timed = re.compile(rf"\d\.\d{{9}}{sep}|^ *summary{sep}")
        self._counted = re.compile(rf"[\w/\]%]{sep}\d+{sep}\d{{1,3}}[.,]\d\d(?:{sep}|$)")
        self._named = re.compile(rf"[A-Za-z](?:(?![A-Za-z]){char})*{sep}\d+{sep}\d{{1,3}}[.,]\d\d(?:{sep}|$)")

    def parse(self, line: str) -> Record | None:
        match = self.pattern.fullmatch(line)
        if match is None:
            return None
        fields = match.groupdict()
        # 5,003 reads as a time and a count, but no spreadsheet that shortened a time would leave these zeros.
        start = self.style == "resaved" and re.match(r" *\d{1,3},\d{3},", line)
        if start and (fields["value"].startswith("0") or re.search(r"\.\d?0$", fields["percent"])):
            raise BadRecordError("a count with commas between its digits needs quotes")
        runtime, value = fields.get("runtime"), decimal(fields["value"])
        record = checked(
            Record(
                time=SUMMARY_TIME if fields["time"] == "summary" else decimal(fields["time"]),
                place=fields["place"] or (fields["thread"] or "").strip() or None,
                cpus=int(fields["cpus"]) if fields["cpus"] else None,
                value=value,
                status=status_of(fields["value"]),
                unit=(fields["unit"] or "").strip() or implied_unit(fields["event"], value),
                event=fields["event"].strip(),
                cgroup=fields["cgroup"] or None,
                spread_pct=decimal(fields["spread"]),
                running_ns=int(runtime) if runtime else None,
                running_pct=decimal(fields.get("percent")),
            )
        )
        # A number and an event are all that marks an old line, and anybody's table of ratios has those.
        return None if self.style == "old" and is_ratio(record) else record

    def is_metric_line(self, line: str) -> bool:
        """Returns whether a line has only one of perf's own metrics, with no count and no event."""
        start = self._valueless.match(line)
        return start is not None and not self._named.search(line, start.end())

    def looks_like_record(self, line: str) -> bool:
        return bool(self._timed.search(line) or self._counted.search(line) or re.search(MISSING, line))


@lru_cache(maxsize=256)
def dialect(separator: str, style: Style) -> Dialect:
    return Dialect(separator, style)


def detect(line: str, styles: tuple[Style, ...]) -> Dialect | None:
    """Returns the dialect in which a line is a record. The looser styles require a well-known event."""
    seen = [separator for separator in _AROUND_PERCENT.findall(line) if line.count(separator) >= 4]
    for style in styles:
        strict = style in ("point", "comma")
        for separator in dict.fromkeys(seen if strict else _COMMON_SEPARATORS[: 4 if style == "old" else 5]):
            match = dialect(separator, style).pattern.fullmatch(line) if separator in line else None
            if match and (strict or is_surely_event(match["event"])):
                return dialect(separator, style)
    return None
