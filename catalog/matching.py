"""Picks a run's platform from what is known of its machine. It never guesses: in doubt, the answer is generic."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from counterhouse.catalog.event_names import EventName, parse_event
from counterhouse.catalog.model import GENERIC, Catalog, Platform, is_shipped


def match_platform(catalog: Catalog, machine: Mapping[str, str | None], events: Iterable[str]) -> tuple[str, str]:
    """The platform's name, and what told it: `model`, `events` or `default`."""
    scores = {name: _score(platform, machine) for name, platform in catalog.platforms.items()}
    if any(scores.values()):
        return max(scores, key=lambda name: scores[name]), "model"
    families = {
        name for platform in catalog.platforms.values() if is_shipped(platform.where) for name in platform.lineage[:-1]
    }
    printed = [parse_event(event) for event in events]
    owners = [
        platform
        for platform in catalog.platforms.values()
        if platform.name not in families  # a whole family has its events, so they do not tell the chip
        and any(spelling.matches(event) for spelling in _telling_events(catalog, platform) for event in printed)
    ]
    deepest = max(owners, key=lambda platform: len(platform.lineage), default=None)
    if deepest and all(owner.name in deepest.lineage for owner in owners):
        return deepest.name, "events"
    return GENERIC, "default"


def _score(platform: Platform, machine: Mapping[str, str | None]) -> tuple[int, ...]:
    """Empty unless every key matches. More specific keys rank first, then longer patterns."""
    lengths = []
    for key, patterns in platform.match:
        value = " ".join((machine.get(key) or "").lower().split())
        hits = [len(pattern.replace("*", "")) for pattern in patterns or () if fnmatchcase(value, pattern.lower())]
        if patterns and not (value and hits):
            return ()
        lengths.append(max(hits, default=-1))
    if max(lengths) < 0:
        return ()
    return (*(length >= 0 for length in lengths), *lengths, len(platform.lineage))


def _telling_events(catalog: Catalog, platform: Platform) -> set[EventName]:
    """Named events that a platform adds to its parent's. A raw code tells nothing: every chip has an r08."""
    parent = catalog.platforms[platform.lineage[-2]]
    inherited = {spelling for event in parent.events.values() for spelling in event.spellings}
    own = {parse_event(text) for event in platform.events.values() for text in event.written} - inherited
    return {name for name in own if not (name.is_portable or (name.is_raw and name.on_cores))}
