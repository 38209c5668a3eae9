"""What a catalog changes against the one that a warehouse last used, apart from any data."""

from collections.abc import Iterator
from math import isclose

from counterhouse.catalog.model import Catalog
from counterhouse.catalog.tables import formula_rows
from counterhouse.common.text import amount
from counterhouse.warehouse.schemas import Row


def catalog_changes(stored_formulas: list[Row], catalog: Catalog) -> list[Row]:
    """A change that platforms inherit is listed once, on the platform that has it first."""
    before = {(row["platform"], row["metric"]): row for row in stored_formulas if row["valid_to"] is None}
    after = {(row["platform"], row["metric"]): row for row in formula_rows(catalog.platforms.values())}
    known_platforms = {platform for platform, _ in before}
    changes = [
        (platform, metric, *change)
        for platform, metric in sorted(before.keys() | after.keys())
        if platform in known_platforms and platform in catalog.platforms
        for change in _all_changes(before.get((platform, metric)), after.get((platform, metric)))
    ]
    found = set(changes)
    own = [
        change
        for change in changes
        if not any((parent, *change[1:]) in found for parent in catalog.platforms[change[0]].lineage[:-1])
    ]
    new = [(name, None, "platform_added", "info", "") for name in sorted(catalog.platforms.keys() - known_platforms)]
    gone = [
        (name, None, "platform_removed", "warning", "with its metrics")
        for name in sorted(known_platforms - catalog.platforms.keys())
    ]
    return [
        dict(zip(("platform", "metric", "change", "severity", "message"), row, strict=True))
        for row in (*own, *new, *gone)
    ]


def _all_changes(before: Row | None, after: Row | None) -> list[tuple[str, str, str]]:
    found = list(_changes(before, after))
    if before and after and not found and before["logic_version"] != after["logic_version"]:
        return [("definition_changed", "warning", "its events, its flags or a metric that it is built on changed")]
    return found


def _changes(before: Row | None, after: Row | None) -> Iterator[tuple[str, str, str]]:
    if before is None or after is None:
        yield (
            ("metric_added", "info", after["formula"]) if after else ("metric_removed", "warning", "no longer computed")
        )
        return
    for key in ("formula", "unit", "valid_if"):
        if before[key] != after[key] and before["formula_version"] != after["formula_version"]:
            yield f"{key}_changed", "info", f"from {before[key] or 'none'} to {after[key] or 'none'}"
    for old in before["bounds"]:
        same_rule = [new for new in after["bounds"] if (new["rule"], new["side"]) == (old["rule"], old["side"])]
        if not same_rule:
            yield "limit_loosened", "warning", f"{old['rule']} is removed; it was {old['text']}"
        elif old not in same_rule:
            yield from _moved_limit(old, same_rule[0])
    for rule, text in dict.fromkeys((new["rule"], new["text"]) for new in after["bounds"]):
        if all(rule != old["rule"] for old in before["bounds"]):
            yield "limit_added", "info", f"{rule}: {text}"


def _moved_limit(old: Row, new: Row) -> Iterator[tuple[str, str, str]]:
    if old["value"] is None or new["value"] is None or isclose(old["value"], new["value"]):
        if old["text"] != new["text"] and old["rule"] not in (
            "floor",
            "ceiling",
            "peak",
        ):  # a check may hide it elsewhere
            yield "limit_changed", "warning", f"{old['rule']} goes from {old['text']} to {new['text']}"
        return
    looser = (new["value"] > old["value"]) == (old["side"] == "ceiling")
    was, now = (amount(bound["value"] / bound["factor"], bound["unit"]) for bound in (old, new))
    yield (
        "limit_loosened" if looser else "limit_tightened",
        "warning" if looser else "info",
        f"{old['rule']} goes from {was} to {now}",
    )
