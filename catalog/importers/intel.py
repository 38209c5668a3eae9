"""Intel's perfmon metrics: formulas over one-letter aliases of events and constants."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from counterhouse.catalog.formula import GROWING, Node, Number, Op, Ref, degree, parse
from counterhouse.catalog.importers.translation import Draft, drafted, identifier, refusal, text_at, translate, vendors
from counterhouse.catalog.units import parse_count_unit
from counterhouse.common.errors import unknown

_FIRST_UNIT = "_of_one_unit"
_LEVELS = {"sup": ":k", "user": ":u"}
_SAME_COUNT = ("perf_metrics", "percore", "one_unit")  # suffixes that do not change what a counter counts
_PERF_TERMS = {"c": "cmask", "e": "edge", "i": "inv", "u": "umask", "eq": "eq"}


def recognises(document: dict[str, Any]) -> bool:
    return isinstance(document.get("Metrics"), list)


def drafts(document: dict[str, Any]) -> Iterator[Draft]:
    for number, entry in enumerate(document["Metrics"], 1):
        yield drafted(text_at(entry, "MetricName", f"metric {number}"), partial(_fill, entry))


def _fill(entry: Any, draft: Draft) -> None:
    vendor = vendors()["intel"]
    text = re.sub(r"([<>]) =", r"\1=", text_at(entry, "Formula")).replace("[0]", _FIRST_UNIT)
    if "#NA" in text:
        raise refusal("Intel marks its formula #NA, not available on this chip")
    events, constants = _aliases(entry, "Events"), _aliases(entry, "Constants")

    def meaning(tsc: str, alias: str) -> Node:
        if (stem := alias.removesuffix(_FIRST_UNIT)) in events:
            return _count(draft, events[stem] + (":one_unit" if stem != alias else ""))
        name = constants.get(alias, alias)
        if re.fullmatch(r"\d+(\.\d+)?", name):
            return Number(float(name))
        if name not in vendor.constants:
            raise refusal(unknown("constant or event", name, vendor.constants))
        return parse(vendor.constants[tsc if name == "SYSTEM_TSC_FREQ" else name])

    # SYSTEM_TSC_FREQ is a frequency in some formulas and the interval's ticks in others, mostly the top-down ones.
    meanings = ["SYSTEM_TSC_FREQ", "TSC_TICKS"][:: -1 if entry.get("Category") == "TMA" else 1]
    readings = [translate(text, partial(meaning, tsc)) for tsc in meanings]
    draft.formula = next((tree for tree in readings if degree(tree, GROWING) == 0), readings[0])
    domain = text_at(entry, "CountDomain", "")
    draft.unit = vendor.unit(text_at(entry, "UnitOfMeasure", domain if domain in vendor.units else ""))
    draft.keys["description"] = text_at(entry, "BriefDescription", "")


def _aliases(entry: dict[str, Any], key: str) -> dict[str, str]:
    listed = entry.get(key) or []
    if not isinstance(listed, list):
        raise refusal(f"its {key} are not a list")
    return {text_at(one, "Alias"): text_at(one, "Name") for one in listed}


def _count(draft: Draft, written: str) -> Node:
    event, *suffixes = written.split(":")
    if "retire_latency" in suffixes:  # a mean of sampled latencies, which no counter gives
        return Ref("spec", identifier(written).lower())
    level = next((_LEVELS[one.lower()] for one in suffixes if one.lower() in _LEVELS), "")
    filters = [one for one in suffixes if one.lower() not in (*_LEVELS, *_SAME_COUNT)]
    name = ":".join([event, *filters])
    known = vendors()["intel"].events.get(name)
    spellings = [name, *(known.event if known else ())]
    terms = [re.fullmatch(r"(c|e|i|u|eq)(0x[0-9a-f]+|\d+)", one.lower()) for one in filters]
    if terms and all(terms):
        spellings.append(f"cpu/{event},{','.join(f'{_PERF_TERMS[term[1]]}={term[2]}' for term in terms if term)}/")
    size = {"unit": known.unit} if known and known.unit else {}
    ref = draft.count(name + level, [spelling + level for spelling in spellings], **size)
    count: Node = Op("/", (ref, Number(parse_count_unit(size["unit"]).factor))) if size else ref
    return Op("/", (count, Ref("instances", ref.name))) if "one_unit" in suffixes else count
