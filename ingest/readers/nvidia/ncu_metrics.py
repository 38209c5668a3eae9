"""Gives a launch's values one name and one unit each, whatever the version and options of ncu."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from counterhouse.ingest.readers.base import Reject
from counterhouse.ingest.readers.digit_groups import DecimalMark
from counterhouse.ingest.readers.nvidia.common import not_a_number, number
from counterhouse.ingest.readers.nvidia.ncu_pages import Cell, Launch

DURATION = "gpu__time_duration.sum"
DRAM_CLOCK = "dram__cycles_elapsed.avg.per_second"
SM_CLOCK = "gpc__cycles_elapsed.avg.per_second"
ELAPSED = "pct_of_peak_sustained_elapsed"
# The metrics behind the sections' labels, old and new. Any other label stays as it is.
_LABELS = {
    DURATION: ["Duration"],
    DRAM_CLOCK: ["DRAM Frequency", "Memory Frequency"],
    SM_CLOCK: ["SM Frequency"],
    "gpc__cycles_elapsed.max": ["Elapsed Cycles"],
    "sm__cycles_elapsed.sum": ["Total SM Elapsed Cycles"],
    "sm__cycles_active.avg": ["SM Active Cycles", "Average SM Active Cycles"],
    "smsp__cycles_active.avg": ["Average SMSP Active Cycles"],
    "dram__cycles_active.avg": ["Average DRAM Active Cycles"],
    "dram__cycles_elapsed.sum": ["Total DRAM Elapsed Cycles"],
    f"gpu__dram_throughput.avg.{ELAPSED}": ["DRAM Throughput", "SOL DRAM", "SOL FB"],
    f"gpu__compute_memory_throughput.avg.{ELAPSED}": ["Memory Throughput", "Memory [%]"],
    f"sm__throughput.avg.{ELAPSED}": ["Compute (SM) Throughput", "Compute (SM) [%]", "SM [%]"],
    f"lts__throughput.avg.{ELAPSED}": ["L2 Cache Throughput", "SOL L2 Cache", "SOL L2"],
    "l1tex__throughput.avg.pct_of_peak_sustained_active": ["L1/TEX Cache Throughput", "SOL L1/TEX Cache", "SOL TEX"],
    "l1tex__t_sector_hit_rate.pct": ["L1/TEX Hit Rate", "L1 Hit Rate"],
    "lts__t_sector_hit_rate.pct": ["L2 Hit Rate"],
    "sm__inst_executed.avg.per_cycle_active": ["Executed Ipc Active"],
    "sm__inst_executed.avg.per_cycle_elapsed": ["Executed Ipc Elapsed"],
    "smsp__inst_executed.sum": ["Executed Instructions"],
    "sm__warps_active.avg.pct_of_peak_sustained_active": ["Achieved Occupancy"],
    "sm__warps_active.avg.per_cycle_active": ["Achieved Active Warps Per SM"],
    "sm__maximum_warps_avg_per_active_cycle": ["Theoretical Active Warps per SM"],
    "launch__sm_count": ["# SMs"],
    "launch__grid_size": ["Grid Size"],
    "launch__block_size": ["Block Size"],
    "launch__registers_per_thread": ["Registers Per Thread"],
    "launch__waves_per_multiprocessor": ["Waves Per SM"],
}
_METRIC_OF = {label.lower(): metric for metric, labels in _LABELS.items() for label in labels}
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_SECONDS = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9}
_BLANKS = {"nan": "not counted", "-nan": "not counted", "inf": "not counted", "n/a": "not supported"}
_COUNTS_GIVEN_AS_RATES = re.compile(
    r"(sm(?:sp)?__(?:sass_thread_inst|ops_path)_\w+|dram__bytes_\w+)\.sum\.per_(cycle_elapsed|second)"
)


class Value(NamedTuple):
    number: float | None
    unit: str | None
    status: str = "ok"


@dataclass
class Measured:
    launch: Launch
    values: dict[str, Value] = field(default_factory=dict)
    device: dict[str, str] = field(default_factory=dict)  # the raw page's attributes of the GPU

    def first(self, *names: str) -> float | None:
        """The first of these metrics that is above zero."""
        return next((one for name in names if name in self.values and (one := self.values[name].number or 0) > 0), None)

    @property
    def cycles(self) -> float | None:
        return self.first("smsp__cycles_elapsed.avg", "sm__cycles_elapsed.avg", "gpc__cycles_elapsed.max")

    @property
    def clock(self) -> float | None:
        return self.first("smsp__cycles_elapsed.avg.per_second", "sm__cycles_elapsed.avg.per_second", SM_CLOCK)

    @property
    def duration(self) -> float | None:
        """Of one invocation. Asking for just the roofline's metrics gives cycles and a clock, but no time."""
        printed = self.first(DURATION, "gpu__time_duration.avg")
        return printed or (self.cycles / self.clock if self.cycles and self.clock else None)

    @property
    def invocations(self) -> float:
        return float(self.launch.about.get("invocations", "1").partition(".")[0] or 1)


def is_level(name: str, unit: str | None) -> bool:
    """Whether a metric is a rate, a share or a setting, none of which adds over launches."""
    return unit not in ("s", "cycle") and not re.search(r"\.(sum|avg|min|max)$", name)


def measured(launch: Launch, mark: DecimalMark, rejects: list[Reject]) -> Measured:
    found = Measured(launch)
    for cell in launch.cells:
        if cell.name.lower().startswith("device__attribute_"):
            found.device[cell.name.lower().removeprefix("device__attribute_")] = cell.text
        elif value := _value(cell, mark, rejects):
            label = cell.name.lower()
            is_bandwidth = label == "memory throughput" and value.unit == "B/s"
            name = "dram__bytes.sum.per_second" if is_bandwidth else _METRIC_OF.get(label, cell.name)
            name = name.lower() if "__" in name else name
            if "__" not in name and found.values.get(name, value) != value:  # sections share labels
                name = f"{cell.section}: {name}"
            found.values.setdefault(name, value)
    _add_counts_of_rates(found)
    return found


def _value(cell: Cell, mark: DecimalMark, rejects: list[Reject]) -> Value | None:
    factor, unit = _base_unit(cell.unit.lower())
    text = cell.text.removeprefix("(!)").partition(" (")[0].strip()
    if (figure := number(text, mark)) is not None:
        return Value(figure * factor, unit)
    if text.lower() in _BLANKS:
        return Value(None, unit, _BLANKS[text.lower()])
    if text and (unit or cell.unit == "inst") and text.lower() != "no data":  # a value without a unit may be a word
        rejects.append(not_a_number(cell.line, cell.name, text))
    return None


@cache
def _base_unit(text: str) -> tuple[float, str | None]:
    """The factor to a base unit, and that unit. Counts of anything but bytes and cycles have none."""
    above, _, below = text.partition("/")
    if seconds := re.fullmatch(r"([mun]?)s(?:econd)?", below or above):
        if not below:
            return _SECONDS[seconds[1]], "s"
        factor, unit = _base_unit(above)
        return factor / _SECONDS[seconds[1]], {"B": "B/s", "cycle": "Hz"}.get(unit or "")
    if scaled := re.fullmatch(r"([kmgt]?)(byte|hz)", above):
        return _PREFIXES[scaled[1]], None if below else {"byte": "B", "hz": "Hz"}[scaled[2]]
    return 1.0, {"%": "percent", "cycle": "cycle"}.get(text)


def _add_counts_of_rates(found: Measured) -> None:
    """The roofline's sections give instructions per cycle, and the memory tables bytes per second."""
    cycles = found.cycles or (found.clock and found.duration and found.clock * found.duration)
    for name, value in list(found.values.items()):
        if value.number is not None and (rate := _COUNTS_GIVEN_AS_RATES.fullmatch(name)):
            length = found.duration if rate[2] == "second" else cycles
            if length:
                unit = "B" if name.startswith("dram") else None
                found.values.setdefault(f"{rate[1]}.sum", Value(value.number * length, unit))
