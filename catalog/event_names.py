"""What an event's name means, however perf or a catalog spells it."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache

_ALIASES = {
    "cpu-cycles": "cycles",
    "branch-instructions": "branches",
    "task-clock-msecs": "task-clock",
    "cpu-clock-msecs": "cpu-clock",
    "cs": "context-switches",
    "faults": "page-faults",
    "migrations": "cpu-migrations",
    "idle-cycles-frontend": "stalled-cycles-frontend",
    "idle-cycles-backend": "stalled-cycles-backend",
}
# The kernel's own numbering of its software events, as in software/config=2/.
_SOFTWARE = ("cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults")
CLOCKS = ("cpu-clock", "task-clock", "duration_time", "user_time", "system_time")
_PORTABLE = re.compile(
    r"(ref-|bus-)?cycles|instructions|branches|(cache|branch)-(references|misses|loads|load-misses)|slots"
    r"|stalled-cycles-\w+|topdown-[\w-]+|(l1-[di]cache|llc|[di]tlb|node)-[\w-]+|\w+-faults"
    rf"|{'|'.join((*_SOFTWARE, *CLOCKS))}"
)
# perf accepts several words for a cache, an operation and a result. Loads and accesses go without saying.
_CACHES = {
    "l1-dcache": "l1-dcache|l1-d|l1d|l1-data",
    "l1-icache": "l1-icache|l1-i|l1i|l1-instruction",
    "llc": "llc",
    "dtlb": "dtlb|d-tlb|data-tlb",
    "itlb": "itlb|i-tlb|instruction-tlb",
    "node": "node",
}
_CACHE_EVENT = re.compile(
    rf"(?P<cache>{'|'.join(_CACHES.values())})(?=-)"
    r"(?:-(?:loads?|read|(?P<store>stores?|write)|(?P<prefetch>prefetch(?:es)?|speculative-(?:read|load))))?"
    r"(?:-(?:refs|reference|ops|access|(?P<miss>miss(?:es)?)))?"
)
_CORE_PMU = re.compile(r"cpu|software|hardware|tool|raw|tracepoint|armv\d_pmuv3(_0)?")
_CORE_TYPE_PMU = re.compile(r"cpu_(core|atom|lowpower)|armv\d_(?!pmuv3)\w+|armv\d_pmuv3_\d+|apple_\w+_pmu")
_MODIFIERS = "[ukhpPGHSDIWebR]+"
_SHAPE = re.compile(
    rf"(?:(?P<pmu>[^/]+)/(?P<inner>[^/]*?)(?::(?P<within>{_MODIFIERS}))?/:?(?P<after>{_MODIFIERS})?"
    rf"|(?P<bare>.*?)(?::(?P<suffix>{_MODIFIERS}))?)(?: \[(?P<on>[^][]+)\])?",
    re.DOTALL,
)
TERM_SHIFTS = {"config": 0, "umask": 8, "edge": 18, "any": 21, "inv": 23, "cmask": 24}
_HARMLESS_TERMS = ("period", "percore", "metric-id", "name")


@dataclass(frozen=True)
class EventName:
    pmu: str  # empty for the cores' own counters
    name: str  # lower case; a raw code is r and its hexadecimal digits
    # The privilege levels counted: "u", "k" or "" for all. "H" or "G" follows for only the host or only its guests.
    mode: str | None  # None where the name states neither

    @property
    def levels(self) -> str:
        return (self.mode or "").rstrip("HG")

    @property
    def side(self) -> str:
        return (self.mode or "").removeprefix(self.levels)

    @property
    def is_raw(self) -> bool:
        return bool(re.fullmatch(r"r[0-9a-f]+(,.*)?", self.name))

    @property
    def on_core_type(self) -> bool:
        """Whether it counts on one kind of core of a hybrid CPU."""
        return bool(_CORE_TYPE_PMU.fullmatch(self.pmu))

    @property
    def on_cores(self) -> bool:
        return not self.pmu or self.on_core_type

    @property
    def is_portable(self) -> bool:
        """Whether perf offers it under this name on any chip."""
        return self.on_cores and bool(_PORTABLE.fullmatch(self.name))

    @property
    def is_surely_per_cpu(self) -> bool:
        """An unknown name without a PMU may stand for an uncore event; these cannot."""
        return self.on_cores and (self.is_portable or self.is_raw) and not self.name.endswith("_time")

    @property
    def is_one_box(self) -> bool:
        """A numbered PMU is one counter, except Intel's uncore_*, of which every socket has one."""
        return not self.on_cores and bool(re.fullmatch(r"(?!uncore_).*_\d+", self.pmu))

    def matches(self, printed: "EventName") -> bool:
        """Whether this spelling from a catalog names a printed event. Privilege levels are left to the caller."""
        is_same = printed.name in (self.name, self.name.replace(".", "_"))  # likwid prints an underscore for a dot
        if not is_same and not ("*" in self.name and fnmatchcase(printed.name, self.name)):
            return False
        if not self.pmu:
            return printed.on_cores or not (self.is_portable or self.is_raw)
        # perf prints the sum of pmu_0 and pmu_1 as plain `pmu`, and takes `imc` for `uncore_imc_0`.
        stem, pmu = self.pmu.removeprefix("uncore_"), printed.pmu.removeprefix("uncore_")
        return fnmatchcase(pmu, stem) or stem in (f"{pmu}_*", f"{pmu}*", re.sub(r"_\d+$", "", pmu))


@cache
def parse_event(text: str) -> EventName:
    shape = _SHAPE.fullmatch(text.strip())
    assert shape, "the pattern's second branch takes any text"
    pmu = (shape["on"] or shape["pmu"] or "").lower()
    name = _canonical((shape["inner"] if shape["pmu"] else shape["bare"]).lower())
    if pmu == "software" and re.fullmatch(r"r[0-5]", name):
        name = _SOFTWARE[int(name[1])]
    if _CORE_PMU.fullmatch(pmu):
        pmu = ""
    if not pmu or _CORE_TYPE_PMU.fullmatch(pmu):
        name = _ALIASES.get(name) or _cache_event(name)
    modifiers = set((shape["within"] or "") + (shape["after"] or "") + (shape["suffix"] or ""))
    levels = "".join(level for level in "ukh" if level in modifiers)
    sides = modifiers & {"H", "G"}
    mode = ("" if levels.startswith("uk") else levels) + (sides.pop() if len(sides) == 1 else "")
    return EventName(pmu, name, mode if levels or mode else None)


def _cache_event(name: str) -> str:
    """Returns the name that `perf list` has for a cache event, and any other name as it is."""
    if not (found := _CACHE_EVENT.fullmatch(name)):
        return name
    cache = next(cache for cache, words in _CACHES.items() if found["cache"] in words.split("|"))
    operation = "store" if found["store"] else "prefetch" if found["prefetch"] else "load"
    return f"{cache}-{operation}{'-misses' if found['miss'] else 'es' if found['prefetch'] else 's'}"


def _canonical(name: str) -> str:
    if raw := re.fullmatch(r"r(?:0x)?([0-9a-f]+)", name):
        return f"r{int(raw[1], 16):x}"
    if "=" not in name:
        return name
    config, others = 0, []
    for term in name.replace(" ", "").split(","):
        key, _, text = term.partition("=")
        if key in _HARMLESS_TERMS:
            continue
        if not re.fullmatch(r"0x[0-9a-f]{1,16}|[0-9]{0,20}", text):
            others.append(term)
            continue
        value = int(text, 16) if text.startswith("0x") else int(text or 1)
        if key == "event":
            # AMD keeps an event's high bits at bit 32. Arm's 16-bit codes stand alone, with no umask.
            config |= (value & 0xFF) | (value >> 8 << 32) if "umask=" in name else value
        elif key in TERM_SHIFTS and (key != "umask" or value <= 0xFF):
            config |= value << TERM_SHIFTS[key]
        elif value:
            others.append(f"{key}={value:#x}")
    return ",".join([f"r{config:x}", *sorted(others)])
