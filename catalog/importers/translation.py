"""What the importers share: a vendor's metric on its way into a catalog, and the rewriting of its formula."""

import keyword
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import Field

from counterhouse.catalog.formula import NULL, FormulaError, Node, Op, Ref, parse
from counterhouse.catalog.schema import EventEntry
from counterhouse.common.documents import Strict, load_yaml, validate

Entry = dict[str, Any]


class Vendor(Strict):
    title: str
    family: str | None = None  # the platform that a new one extends; without it, the events tell
    constants: dict[str, str] = Field(default_factory=dict)
    specs: dict[str, str] = Field(default_factory=dict)  # the units of those that are not plain counts
    events: dict[str, EventEntry] = Field(default_factory=dict)
    units: dict[str, str] = Field(default_factory=dict)

    def unit(self, text: str) -> str:
        ours = {theirs.lower(): unit for theirs, unit in self.units.items()}
        return "percent" if text.lower().startswith("percent") else ours.get(text.lower(), text)


@cache
def vendors() -> dict[str, Vendor]:
    document = load_yaml(Path(__file__).with_name("vendors.yaml"))
    return {str(name): validate(Vendor, body) for name, body in document.items()}


@dataclass
class Draft:
    """One entry of a vendor's file. It has a formula, or else a reason why not."""

    name: str
    stem: str = ""  # what its name in the catalog is made from
    titles: list[str] = field(default_factory=list)  # the vendor's other names for it
    formula: Node = NULL
    peak: Node | None = None
    unit: str = ""
    events: dict[str, Entry] = field(default_factory=dict)
    keys: Entry = field(default_factory=dict)  # further keys of the metric
    reason: str | None = None
    name_is_telling: bool = True  # whether a shipped alias of its name means the same thing

    def count(self, name: str, spellings: list[str], **keys: Any) -> Ref:
        self.events[identifier(name)] = {"event": list(dict.fromkeys(spellings)), **keys}
        return Ref("count", identifier(name))


def drafted(name: str, fill: Callable[[Draft], None]) -> Draft:
    draft = Draft(name, name)
    try:
        fill(draft)
    except FormulaError as error:
        draft.reason = str(error)
    except RecursionError:
        draft.reason = "is nested too deep, with the metrics that it is built on"
    return draft


def refusal(reason: str) -> FormulaError:
    return FormulaError("import", reason)


def text_at(entry: object, key: str, default: str | None = None) -> str:
    value = entry.get(key) if isinstance(entry, Mapping) else None
    if isinstance(value, str) and value.strip():
        return " ".join(value.split())
    if default is None:
        raise refusal(f"has no {key}")
    return default


def identifier(text: str) -> str:
    name = re.sub(r"[\W_]+", "_", text, flags=re.ASCII).strip("_")
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"_{name}"


def translate(text: str, meaning: Callable[[str], Node], call: Callable[[Op], Node] = lambda op: op) -> Node:
    """Parses a vendor's formula, and replaces its names and then its operations."""

    def replaced(node: Node) -> Node:
        if isinstance(node, Op):
            return call(Op(node.op, tuple(map(replaced, node.args))))
        return meaning(node.name) if isinstance(node, Ref) and node.kind == "name" else node

    return replaced(parse(text, any_function=True))
