"""rocprofiler-compute's panels: tables of formulas that aggregate an expression over dispatches."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from counterhouse.catalog.formula import NULL, Node, Number, Op, Ref, walk
from counterhouse.catalog.importers.translation import Draft, drafted, identifier, refusal, text_at, translate, vendors
from counterhouse.common.errors import unknown

_SPEED_OF_LIGHT = "200"
_TEMPLATE = "::_1"
_ACCUMULATOR = "SQ_ACCUM_PREV_HIRES"
_DOLLAR, _CHANNEL = "DOLLAR__", "__CHANNEL_"  # so that $name and NAME[3] parse as names
_STATISTICS = ("MIN", "MAX", "STD", "MEDIAN", "QUANTILE")
_FUNCTIONS = {"MIN": "min", "MAX": "max", "ROUND": "round", "TO_INT": "floor", "MOD": "%"}


def recognises(document: dict[str, Any]) -> bool:
    panel = document.get("Panel Config")
    return isinstance(panel, dict) and isinstance(panel.get("data source"), list)


def drafts(document: dict[str, Any]) -> Iterator[Draft]:
    panel = document["Panel Config"]
    # Each cache's panel has a Bandwidth and a Hit Rate, so the panel's title is part of the name.
    title = "" if panel.get("id") == _SPEED_OF_LIGHT else re.sub(r"\(.{0,200}?\)", "", text_at(panel, "title", ""))
    for source in panel["data source"]:
        table = source.get("metric_table") if isinstance(source, dict) else None
        rows = table.get("metric") if isinstance(table, dict) else None
        for name, entry in rows.items() if isinstance(rows, dict) else ():
            if name != "placeholder_range":
                draft = drafted(str(name), partial(_fill, entry))
                # Other panels reuse names: the memory chart's Wavefront Occupancy is that of one compute unit.
                draft.name_is_telling = not title or draft.peak is not None
                if _TEMPLATE in name:
                    draft.name = text_at(table, "title", draft.name)
                draft.stem = f"{title} {name}".lower()
                draft.keys["description"] = text_at(panel.get("metrics_description"), name, "")
                yield draft


def _fill(entry: Any, draft: Draft) -> None:
    if _TEMPLATE in draft.name:
        raise refusal("is a template with a row for each L2 channel; the view counters has those counts")
    texts = [text for key in ("value", "avg") if (text := text_at(entry, key, "None")) != "None"]
    if not texts:
        raise refusal("has no formula")
    level = text_at(entry, "coll_level", "")
    draft.formula = _formula(draft, texts[0], level)
    # The mean of a run's dispatches is the profiler's figure. A ratio of means or of sums is a ratio of the sums.
    if texts[0].count("AVG(") == 1 and "SUM(" not in texts[0]:
        draft.keys["rollup"] = "mean"
    unit = next(filter(None, (text_at(entry, key, "") for key in ("unit", "Unit", "units"))), "")
    draft.unit = vendors()["rocprof"].unit(re.sub(r"\((.{0,100}?) ?\+ ?\$normUnit\)", r"\1 per wave", unit))
    peak = text_at(entry, "peak", "100" if unit.lower() == "pct of peak" else "None")
    draft.peak = None if peak in ("None", "N/A") else _formula(draft, peak, level)


def _formula(draft: Draft, text: str, level: str) -> Node:
    text = re.sub(r"\(\s*End_Timestamp\s*-\s*Start_Timestamp\s*\)", "($elapsed)", text)
    text = re.sub(r"\[(\d+)\]", rf"{_CHANNEL}\1", text.replace("$", _DOLLAR))
    tree = translate(re.sub(r"\bNone\b", "null", text), partial(_meaning, draft, level), _call)
    if tree == NULL:
        raise refusal("has no formula")
    return tree.args[0] if isinstance(tree, Op) and tree.op == "round" else tree  # it rounds the mean for display


def _meaning(draft: Draft, level: str, name: str) -> Node:
    constants = vendors()["rocprof"].constants
    name = re.sub(rf"{_CHANNEL}(\d+)", r"[\1]", name.replace(_DOLLAR, "$"))
    if name in constants:  # its counters are those of the main file, whatever the metric's level
        return translate(constants[name], lambda own: _meaning(draft, "", own) if own.isupper() else Ref("name", own))
    if name.startswith("$"):
        raise refusal(unknown("variable", name, constants))
    if not re.match(r"[A-Z]{2}[A-Z0-9]*_", name):
        raise refusal(f"reads {name}, which is a column about the dispatch and not a counter")
    if not level:
        return draft.count(name, [name])
    if name == _ACCUMULATOR:
        return draft.count(f"{level}_ACCUM", [name, f"{level}_ACCUM"], group=[level])
    return draft.count(f"{name}_in_{identifier(level)}", [name], group=[level, ""])


def _call(call: Op) -> Node:
    if len(call.args) == 1 and call.op in ("AVG", "SUM"):
        return call.args[0]
    if call.op in _STATISTICS and (len(call.args) == 1 or call.op not in _FUNCTIONS):
        raise refusal(f"takes {call.op} over dispatches, where a metric has a value for each dispatch")
    is_whole = all(isinstance(node, Ref | Number) for argument in call.args for node in walk(argument))
    if call.op == "TO_INT" and len(call.args) == 1 and is_whole:
        return call.args[0]
    return Op(_FUNCTIONS.get(call.op, call.op), call.args)
