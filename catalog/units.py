"""Units and quantities. Formulas are computed in base units: s, B, cycle, instruction, FLOP, OP and J."""

import math
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tokenize import TokenError
from typing import Any

import pint
from pint.util import UnitsContainer

from counterhouse.common.errors import unknown

Dimension = UnitsContainer

_NUMBER = r"[-+]?(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_QUANTITY = re.compile(rf"({_NUMBER})\s*(.*)", re.DOTALL)
_UNIT_TEXT = re.compile(r"(?:1(?=\s*/))?(?:[^\W\d]|[%/()\s]|(?:\^|\*\*)-?\d(?![\d^*])|\*(?!\*))*")
_COMMON_UNITS = (  # the names that a suggestion is drawn from
    *("s", "ms", "us", "ns", "min", "hour", "day", "B", "kB", "MB", "GB", "TB", "KiB", "MiB", "GiB", "Hz", "MHz"),
    *("GHz", "cycle", "kilocycle", "instruction", "kiloinstruction", "FLOP", "GFLOP", "TFLOP", "OP", "GOP", "J"),
    *("W", "percent", "count"),
)


@dataclass(frozen=True)
class Unit:
    factor: float  # base units in one of this unit
    dimension: Dimension


@dataclass(frozen=True)
class Quantity:
    number: float
    unit_text: str
    unit: Unit

    @property
    def base(self) -> float:
        return self.number * self.unit.factor

    def __str__(self) -> str:
        return f"{self.number:g} {self.unit_text}".strip()


PLAIN = Unit(1.0, Dimension())
TIME = Dimension({"[time]": 1})


@cache
def _registry() -> Any:
    return pint.UnitRegistry(str(Path(__file__).with_name("units.txt")))


@cache
def parse_unit(text: str) -> Unit:
    """Raises ValueError, with the nearest valid name where there is one."""
    spelled = text.strip().replace("%", " percent ")
    if spelled in ("", "1"):
        return PLAIN
    if len(spelled) > 100 or not _UNIT_TEXT.fullmatch(spelled):
        raise ValueError(f"'{text}' is not a unit")
    try:
        one = _registry().Quantity(1.0, _registry().parse_units(re.sub("^/", "1/", spelled)))
        unit = Unit(float(one.to_root_units().magnitude), Dimension(one.dimensionality))
    except pint.UndefinedUnitError as error:
        name = error.unit_names[0]
        if re.fullmatch("[kKMGT]?b", name):
            raise ValueError(f"the unit '{name}' is ambiguous; write {name.upper()} or {name}it") from error
        raise ValueError(unknown("unit", name, _COMMON_UNITS)) from error
    except (pint.PintError, TokenError, ArithmeticError, AssertionError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"'{text}' is not a unit") from error
    if not 0 < unit.factor < math.inf:
        raise ValueError(f"the unit '{text}' is too large or too small")
    return unit


def parse_quantity(text: str) -> Quantity:
    """A number with an optional unit, such as `1700 MHz` or `304`."""
    number, unit = split_quantity(text)
    quantity = Quantity(number, unit, parse_unit(unit))
    if not math.isfinite(quantity.base):
        raise ValueError(f"'{text}' is too large")
    return quantity


def split_quantity(text: str) -> tuple[float, str]:
    """The number, and whatever follows it."""
    match = _QUANTITY.fullmatch(text.strip())
    if not match or not math.isfinite(float(match[1])):
        raise ValueError(f"'{text}' is not a number with a unit, such as '1700 MHz'")
    if re.match(r"[,'\u2019\d]", match[2]):
        raise ValueError(f"'{text}' is ambiguous: write the number with a decimal point and no thousands separator")
    return float(match[1]), match[2]


def parse_count_unit(text: str) -> Unit:
    """What one count stands for: a unit, or a quantity such as `32 B`."""
    if not _QUANTITY.fullmatch(text.strip()):
        return parse_unit(text)
    quantity = parse_quantity(text)
    return Unit(quantity.base, quantity.unit.dimension)


def parse_seconds(text: str) -> float:
    quantity = parse_quantity(re.sub(r"(?<=[\d\s])m$", "min", text.strip()))
    if quantity.unit.dimension != TIME or quantity.number < 0:
        raise ValueError(f"'{text}' is not a length of time with its unit, such as '60 s'")
    return quantity.base


def in_unit(text: str, unit_text: str) -> float:
    """A quantity of zero or more, as a number in a given unit."""
    quantity, unit = parse_quantity(text), parse_unit(unit_text)
    if quantity.number < 0 or (quantity.unit.dimension != unit.dimension and text.strip() != "0"):
        raise ValueError(f"'{text}' is not a quantity of zero or more in a unit such as {unit_text}")
    return quantity.number * (quantity.unit.factor / unit.factor)


def describe(dimension: Dimension) -> str:
    """A dimension in base units, such as `B/s`."""
    symbols = {"time": "s", "data": "B", "flop": "FLOP", "operation": "OP", "energy": "J", "length": "mm"}
    above: list[str] = []
    below: list[str] = []
    for name in sorted(dimension):
        power = float(dimension[name].real)
        symbol = symbols.get(name.strip("[]"), name.strip("[]")) + (f"^{abs(power):g}" if abs(power) != 1 else "")
        (above if power > 0 else below).append(symbol)
    return "/".join(["*".join(above) or "1", *below]) if above or below else "a plain number"
