"""The engine converts units. A formula that does so too is wrong by 100 or 1000, with units that still agree."""

from collections.abc import Iterator, Sequence
from math import isclose

from counterhouse.catalog.formula import Inlined, Node, Number, Op, walk
from counterhouse.catalog.model import Metric, Platform, Problem

_PREFIXES = [base**power for base in (1000.0, 1024.0) for power in (-4, -3, -2, -1, 1, 2, 3, 4)]


def check_constants(platforms: Sequence[Platform]) -> Iterator[Problem]:
    for platform in platforms:
        for metric in (variant for main in platform.metrics.values() for variant in main.variants):
            if metric.dimension is not None and (message := _conversion(metric) or _bare_percent(platform, metric)):
                yield Problem(platform.name, metric.name, "constant", message, metric.places["formula"], key="formula")


def _conversion(metric: Metric) -> str | None:
    """In a unit with no prefix, such as a plain count, a factor of 1000 may be just what is meant."""
    scale = _scale(metric.formula)
    if metric.factor == 1 or scale == 1:
        return None
    if isclose(scale * metric.factor, 1) or any(isclose(scale, prefix) for prefix in _PREFIXES):
        return f"holds a factor of {max(scale, 1 / scale):g}, but the engine already converts to {metric.unit}; drop it"
    return None


def _scale(node: Node) -> float:
    """The product of the bare numbers that multiply or divide a whole formula."""
    match node:
        case Number(value, None) if value > 0:
            return value
        case Op("*", (left, right)):
            return _scale(left) * _scale(right)
        case Op("/", (left, right)):
            return _scale(left) / _scale(right)
    return 1.0


def _bare_percent(platform: Platform, metric: Metric) -> str | None:
    """In `100 - miss_rate`, the 100 is a plain number: ten thousand percent."""
    for node in walk(metric.formula):
        if isinstance(node, Op) and node.op in ("+", "-", "min", "max", "if"):
            operands = node.args[1:] if node.op == "if" else node.args
            shares = [
                one for one in operands if isinstance(one, Inlined) and platform.metrics[one.metric].factor == 0.01
            ]
            numbers = [one for one in operands if isinstance(one, Number) and one.quantity is None and one.value > 1]
            if numbers and (shares or (metric.factor == 0.01 and numbers[0].value == 100)):
                number = numbers[0].value
                return f'beside a share, a bare {number:g} is {100 * number:g}%; write "{number:g} %"'
    return None
