"""Arm's telemetry specification: plain arithmetic over named events, each with its code."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from counterhouse.catalog.formula import Node
from counterhouse.catalog.importers.translation import Draft, drafted, refusal, text_at, translate, vendors
from counterhouse.common.errors import unknown


def recognises(document: dict[str, Any]) -> bool:
    return isinstance(document.get("metrics"), dict) and isinstance(document.get("events"), dict)


def drafts(document: dict[str, Any]) -> Iterator[Draft]:
    for name, entry in document["metrics"].items():
        yield drafted(str(name), partial(_fill, entry, document["events"]))


def _fill(entry: object, events: dict[str, Any], draft: Draft) -> None:
    vendor = vendors()["arm"]

    def count(name: str) -> Node:
        if name not in events:
            raise refusal(unknown("event", name, events))
        code = text_at(events[name], "code", "")
        raw = [f"r{int(code, 16):x}"] if re.fullmatch(r"0[xX][0-9a-fA-F]+", code) else []
        return draft.count(name, [*(vendor.events[name].event if name in vendor.events else ()), name, *raw])

    draft.titles = [text_at(entry, "title", draft.name)]
    draft.unit = vendor.unit(text_at(entry, "units", ""))
    draft.keys["description"] = text_at(entry, "description", "")
    draft.formula = translate(text_at(entry, "formula"), count)
