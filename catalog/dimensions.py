"""Works out what a formula measures, and refuses to add seconds to bytes."""

from collections.abc import Callable

from counterhouse.catalog.formula import COMPARISONS, FormulaError, Inlined, Node, Number, Op, Ref
from counterhouse.catalog.units import PLAIN, Dimension, describe

Lookup = Callable[[Ref | Inlined], Dimension | None]
_VERBS = {"+": "add", "-": "subtract", "if": "choose between"}


def dimension_of(node: Node, lookup: Lookup) -> Dimension | None:
    """None stands for any dimension: that of zero, of null, or of an input whose unit is not known."""
    if isinstance(node, Number):
        if node.quantity:
            return node.quantity.unit.dimension
        return None if node.value == 0 else PLAIN.dimension
    if not isinstance(node, Op):
        return lookup(node)
    parts = [dimension_of(argument, lookup) for argument in node.args]
    if node.op in ("*", "/"):
        left, right = parts
        if left is None or right is None:
            return None
        return left * right if node.op == "*" else left / right
    if node.op in ("and", "or", "not"):
        return PLAIN.dimension
    if node.op in COMPARISONS:
        if not any(_is_count_threshold(*pair) for pair in (node.args, node.args[::-1])):
            _common("compare", parts)
        return PLAIN.dimension
    operands = parts[1:] if node.op == "if" else parts[:1] if node.op == "round" else parts
    return _common(_VERBS.get(node.op, "compare"), operands)


def _is_count_threshold(one: Node, other: Node) -> bool:
    """`cycles > 1000` is clear without a unit; `duration > 5` is not."""
    return isinstance(one, Ref) and one.kind == "count" and isinstance(other, Number) and other.quantity is None


def _common(verb: str, dimensions: list[Dimension | None]) -> Dimension | None:
    known = list(dict.fromkeys(dimension for dimension in dimensions if dimension is not None))
    if len(known) > 1:
        raise FormulaError("units", f"cannot {verb} {describe(known[0])} and {describe(known[1])}")
    return known[0] if known else None
