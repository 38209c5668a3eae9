"""Dates as people and folder names spell them. One that could mean two days is refused."""

import re
import warnings
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from dateutil import parser

_COMPACT = re.compile(r"(\d{4})[-_./]?(\d\d)[-_./]?(\d\d)(?:[-_T ]?(\d\d)[-_.:]?(\d\d)(?:[-_.:]?(\d\d))?)?(Z)?")
_EPOCH = re.compile(r"1\d{9}")
_DEFAULTS = (datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-03"))


def parse_time(text: str) -> datetime:
    """Without a zone if the text has none."""
    text = text.strip()
    if _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(int(text), UTC)
    if compact := _COMPACT.fullmatch(text):
        year, month, day, hour, minute, second = (part or "00" for part in compact.groups()[:6])
        text = f"{year}-{month}-{day}T{hour}:{minute}:{second}{compact[7] or ''}"
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    advice = "write it as 2026-12-01T02:00:00Z"
    try:
        with warnings.catch_warnings(action="error"):  # dateutil only warns of a zone that it does not know
            day_first = (False,) if re.match(r"\d{4}", text) else (False, True)
            readings = {parser.parse(text, default=base, dayfirst=first) for base in _DEFAULTS for first in day_first}
    except (ValueError, OverflowError, Warning) as error:
        raise ValueError(f"'{text}' is not a date and time; {advice}") from error
    if len(readings) > 1 or not re.search(r"\d{4}", text) or re.search(r"(GMT|UTC)\s*[-+]", text):
        raise ValueError(f"'{text}' is ambiguous; {advice}")
    return readings.pop()


def parse_zone(name: str) -> tzinfo:
    try:
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise ValueError(f"unknown time zone '{name}'; use a name such as Europe/Berlin") from error
