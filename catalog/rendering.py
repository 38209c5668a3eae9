"""Writes a formula tree back as text, with its inputs replaced."""

from collections.abc import Callable

from counterhouse.catalog.formula import COMPARISONS, Inlined, Node, Number, Op, Ref

_BINDING = {
    "if": 0,
    "or": 1,
    "and": 2,
    "not": 3,
    **dict.fromkeys(COMPARISONS, 4),
    "+": 5,
    "-": 5,
    "*": 6,
    "/": 6,
    "%": 6,
    "neg": 7,
}


def render(node: Node, text_of: Callable[[Ref | Inlined], str], within: int = 0) -> str:
    """`within` is how tightly the surrounding operator binds. A quantity gets brackets: its unit may hold a slash."""
    if not isinstance(node, Op):
        text = str(node.quantity or f"{node.value:g}") if isinstance(node, Number) else text_of(node)
        return f"({text})" if " " in text and within else text
    if node.op not in _BINDING:
        return f"{node.op}({', '.join(render(arg, text_of) for arg in node.args)})" if node.args else node.op
    own = _BINDING[node.op]
    first, *rest = (render(arg, text_of, own + (index > 0 or own == 0)) for index, arg in enumerate(node.args))
    if node.op == "if":
        text = f"{rest[0]} if {first} else {rest[1]}"
    else:
        text = f" {node.op} ".join([first, *rest]) if rest else f"-{first}" if node.op == "neg" else f"not {first}"
    return f"({text})" if own < within else text
