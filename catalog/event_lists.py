"""Reads vendors' lists of events: Linux's pmu-events, Intel's perfmon and Arm's telemetry data."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from counterhouse.catalog.event_codes import Code, base_event
from counterhouse.catalog.event_names import EventName, parse_event
from counterhouse.catalog.schema import EventListEntry
from counterhouse.common.documents import load_json
from counterhouse.common.errors import Location, UserError
from counterhouse.common.patterns import check_syntax, is_whole_match
from counterhouse.common.text import read_text, shown

_MAP_FILE = "mapfile.csv"
_MAX_PATH_BYTES = 255
_PMUS = {"": "", "cpu": "", "cpu_core": "", "l3pmc": "amd_l3", "dfpmc": "amd_df", "umcpmc": "amd_umc"}
_TERMS = {
    **{"CounterMask": "cmask", "Invert": "inv", "EdgeDetect": "edge", "AnyThread": "any", "RdWrMask": "rdwrmask"},
    **{"EnAllCores": "enallcores", "EnAllSlices": "enallslices", "SliceId": "sliceid", "ThreadMask": "threadmask"},
    **{"PortMask": "ch_mask", "FCMask": "fc_mask"},
}
_MSR_TERMS = {0x1A6: "offcore_rsp", 0x3F6: "ldlat", 0x3F7: "frontend"}
_ARM_SHARED_FILES = ("common-and-microarch.json", "recommended.json", "sbsa.json")
_EVENTS_OF_A_WHOLE_LIST = 80  # every chip has more on its cores


@dataclass
class EventList:
    """The events of one chip, by their names in lower case."""

    has_umask: bool
    codes: dict[str, list[Code]] = field(default_factory=lambda: defaultdict(list))

    @cached_property
    def by_number(self) -> dict[tuple[str, int], list[Code]]:
        """The codes by their PMU and event number."""
        found = defaultdict(list)
        for code in (code for codes in self.codes.values() for code in codes):
            found[code.pmu, code.event].append(code)
        return dict(found)

    @cached_property
    def pmus(self) -> set[str]:
        return {pmu for pmu, _ in self.by_number}

    @property
    def is_whole(self) -> bool:
        return sum(not codes[0].pmu for codes in self.codes.values()) >= _EVENTS_OF_A_WHOLE_LIST

    def codes_of(self, name: EventName) -> list[Code]:
        """The codes of a named event, with any terms that its spelling adds. A fixed counter has none."""
        base = base_event(name) if name.is_raw else name.name
        added = Code.of(name).terms - {f"{base}=0x1"} if name.is_raw else frozenset()
        keys = {term.partition("=")[0] for term in added}
        return [
            code._replace(terms=added | {term for term in code.terms if term.partition("=")[0] not in keys})
            for code in self.codes.get(base or "", ())
            if code.event or code.pmu or not self.has_umask
        ]


class EventLists:
    """The lists in a file or folder. Only those of a chip that is asked for are read."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise UserError("no such file or folder", Location(shown(path)))
        self.path = path = path.resolve()
        above = (folder / _MAP_FILE for folder in path.parents[:3])
        below = [path] if path.name == _MAP_FILE else sorted(path.rglob(_MAP_FILE))
        self._map_files = below or list(filter(Path.is_file, above))[:1]
        self._top = path.parent if path.name == _MAP_FILE else path
        self._found: dict[str, EventList] = {}

    def of(self, chip: EventListEntry) -> EventList | None:
        if chip.cpu_id not in self._found:
            found = self._found[chip.cpu_id] = EventList(has_umask=not chip.cpu_id.startswith("0x"))
            for file in dict.fromkeys([*self._mapped(chip), *self._self_identified(chip)]):
                for name, code in _events(file):
                    found.codes[name].append(code)
        return self._found[chip.cpu_id] if self._found[chip.cpu_id].codes else None

    def _mapped(self, chip: EventListEntry) -> Iterator[Path]:
        """perfmon's map file names each file of a chip. Linux's names a folder, and its first fitting row wins."""
        for map_file in self._map_files:
            for row in (row for row in _map_rows(map_file) if _fits(row[0], chip.cpu_id, map_file)):
                target = map_file.parent / row[2].strip("/ ")
                is_wanted = target.is_relative_to(self._top) or self._top.is_relative_to(target)
                if target.suffix != ".json":
                    yield from sorted(target.glob("*.json")) if is_wanted else ()
                    break
                if is_wanted and row[3].startswith(("core", "uncore")) and target.is_file():
                    yield target

    def _self_identified(self, chip: EventListEntry) -> Iterator[Path]:
        for file, head in self._unmapped_files.items():
            title, part = (re.search(rf'"{key}"\s*:\s*"([^"]*)"', head) for key in ("Info", "part_num"))
            if title:
                fits = any(fnmatchcase(title[1], pattern) for pattern in chip.titles)
            else:
                fits = f"-{part[1].lower()}-" in chip.cpu_id if part else file.parent.name == chip.folder
            yield from [file] * fits

    @cached_property
    def _unmapped_files(self) -> dict[Path, str]:
        """Each with the start of its text."""
        if self._map_files and self._top.is_dir():
            return {}
        files = sorted(self._top.rglob("*.json")) if self._top.is_dir() else [self._top]
        return {file: read_text(file)[:8192] for file in files if file.is_file()}


def _map_rows(map_file: Path) -> list[list[str]]:
    reader, rows = csv.reader(read_text(map_file).splitlines()), []
    try:
        for row in (row for row in reader if len(row) > 3):
            if len(row[2].encode()) > _MAX_PATH_BYTES or "\0" in row[2]:
                raise UserError(f"{row[2][:40]!r} cannot be a file's name", Location(shown(map_file), reader.line_num))
            rows.append(row)
    except csv.Error as error:
        raise UserError(f"is not valid CSV: {error}", Location(shown(map_file), reader.line_num)) from error
    return rows


def _fits(pattern: str, cpu_id: str, map_file: Path) -> bool:
    if re.fullmatch(r"0x[0-9a-fA-F]+", pattern):  # an Arm's MIDR, whose revision does not matter
        midr = int(pattern, 16)
        return cpu_id.startswith(f"{midr >> 24:#x}-{midr >> 4 & 0xFFF:#x}-")
    if not pattern.startswith(cpu_id.partition("-")[0] + "-"):  # a comment, or another vendor's
        return False
    expression = pattern.replace("[:xdigit:]", "0-9A-F")
    try:
        check_syntax(expression)
        return any(is_whole_match(expression, text) for text in (cpu_id, cpu_id.rpartition("-")[0]))
    except ValueError as error:
        raise UserError(f"'{pattern}' is no pattern of a CPU's id: {error}", Location(shown(map_file))) from error


def _events(file: Path) -> Iterator[tuple[str, Code]]:
    for own in _entries(file):
        entry = with_shared_keys(own, file)
        if "EventName" not in entry or not entry.keys() & {"EventCode", "UMask", "Counter"}:
            continue
        try:
            spellings = list(_spellings(entry))
        except ValueError as error:
            raise UserError(
                f"{entry['EventName']} has a field that is no number: {error}", Location(shown(file))
            ) from error
        for text in spellings:
            yield str(entry["EventName"]).lower(), Code.of(parse_event(text))


def _entries(file: Path) -> list[dict[str, Any]]:
    """A file's events, with the keys that Linux gives them."""
    document = load_json(file)
    if isinstance(document, dict) and isinstance(events := document.get("events"), dict):
        document = [
            {"EventName": name, "EventCode": one.get("code")}
            for name, one in events.items()
            if isinstance(one, dict) and one.get("code")
        ]
    elif isinstance(document, dict):
        document = document.get("Events")
    return [entry for entry in document if isinstance(entry, dict)] if isinstance(document, list) else []


def with_shared_keys(entry: dict[str, Any], file: Path) -> dict[str, Any]:
    """Linux defines events and metrics once for all Arm cores, in a folder above. A core's entry only adds to them."""
    name = entry.get("ArchStdEvent")
    return _shared_entries(file.resolve().parent).get(str(name).lower(), {}) | entry if name else entry


@cache
def _shared_entries(folder: Path) -> dict[str, dict[str, Any]]:
    files = (above / name for above in (folder, *folder.parents[:3]) for name in _ARM_SHARED_FILES)
    entries = (entry for file in files if file.is_file() for entry in _entries(file))
    return {str(entry.get("EventName") or entry.get("MetricName")).lower(): entry for entry in entries}


def _spellings(entry: dict[str, Any]) -> Iterator[str]:
    """Yields the event as perf's terms, once for each event number that it has."""

    def numbers(key: str) -> list[int]:
        texts = [text.strip() for text in str(entry.get(key) or 0).lower().replace("null", "0").split(",")]
        return [int(text, 16 if text.startswith("0x") else 10) for text in texts]

    unit = str(entry.get("Unit") or "").lower().split(" ")[0]
    pmu = _PMUS.get(unit, f"uncore_{unit}")
    terms = {term: numbers(key)[0] for key, term in _TERMS.items()}
    terms["umask"] = numbers("UMask")[0] | (numbers("UMaskExt")[0] << 8 if pmu else 0)
    terms["config1"] = numbers("FILTER_VALUE")[0] << (32 if entry.get("Filter") == "Filter1" else 0)
    if msr := _MSR_TERMS.get(numbers("MSRIndex")[0]):
        terms[msr] = numbers("MSRValue")[0]
    filters = re.findall(r"\b\w++=\w+", str(entry.get("Filter") or ""))
    rest = ",".join([*(f"{key}={value:#x}" for key, value in terms.items()), *filters])
    yield from (f"{pmu or 'cpu'}/event={number:#x},{rest}/" for number in numbers("EventCode"))
