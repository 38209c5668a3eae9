"""Reads stored dumps again, for a repair. A file counts only if it still has the content that was stored."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime

from counterhouse.catalog.model import Catalog
from counterhouse.common.errors import UserError
from counterhouse.common.threads import progress
from counterhouse.common.url_secrets import split_secrets
from counterhouse.ingest.discovery import Discovery
from counterhouse.ingest.ledger import Fingerprint, KnownDump, Ledger
from counterhouse.ingest.opening import content_of
from counterhouse.ingest.readers import read_dump
from counterhouse.ingest.readers.base import Recording, UnreadableError
from counterhouse.ingest.reading import run_id_of
from counterhouse.ingest.run import Run
from counterhouse.ingest.sources import credentials_of, without_password
from counterhouse.warehouse.schemas import owned
from counterhouse.warehouse.snapshot import Snapshot
from counterhouse.warehouse.transaction import Files, new_part, write_part

_log = logging.getLogger(__name__)


def read_again(
    snapshot: Snapshot, dump_ids: Collection[str], catalog: Catalog, sources: Sequence[str]
) -> Iterator[tuple[list[Run], Files]]:
    """Yields the runs and the new files of each dump that is still where it, or a copy, was last seen.

    `sources` are the configured ones. They hold the passwords, which the warehouse does not.
    """
    ledger, places = Ledger(snapshot), defaultdict(list)
    for source, row in ledger.sources.items():
        places[row["dump_id"]].append(source)
    removed = set(snapshot.read("removals")["run_id"].to_pylist())
    rows = snapshot.read("runs", ["run_id", "ingested_at"], dump_id=dump_ids).to_pylist()
    ingested_at, now = {row["run_id"]: row["ingested_at"] for row in rows}, datetime.now(UTC)
    discovery = Discovery(catalog, {}, None, [])
    for done, dump in enumerate(ledger.dumps[one] for one in sorted(dump_ids) if one in ledger.dumps):
        progress.info("Reading dumps again", extra={"done": done, "total": len(dump_ids)})
        paths = dict.fromkeys(_with_password(one, sources) for one in (dump.source, *places[dump.dump_id]))
        found = next(filter(None, (_recordings(dump, path, discovery) for path in paths)), [])
        numbered = ((run_id_of(dump.dump_id, index), one) for index, one in enumerate(found))
        recordings, part = {run_id: one for run_id, one in numbered if run_id not in removed}, new_part()
        tables = {
            "samples": (owned(one.samples, run_id, part) for run_id, one in recordings.items()),
            "readings": (owned(piece, run_id, part) for run_id, one in recordings.items() for piece in one.pieces),
        }
        runs = [
            Run(
                key, dump.dump_id, part, dump.source, ingested_at.get(key, now), one.facts, dump.declarations(), catalog
            )
            for key, one in recordings.items()
        ]
        yield runs, {table: write_part(snapshot.root, table, part, pieces) for table, pieces in tables.items()}


def _recordings(dump: KnownDump, path: str, discovery: Discovery) -> list[Recording]:
    """The runs in the file at `path`, if that is the dump as it was stored, or has only grown since."""
    try:
        for candidate in (one for one in discovery.find([path]) if one.source == without_password(path)):
            content = content_of(candidate, credentials_of([path]))
            prints = Fingerprint.of(content)
            has_grown = prints.size > dump.size and prints.prefix(dump.size, lambda: content) == dump.body  # noqa: B023
            if content.main is not None and (prints.whole == dump.digests[-1] or has_grown):
                parsed = read_dump(content.main, content.companions, content.format)
                return parsed.recordings if parsed else []
    except (UserError, UnreadableError, OSError) as error:
        _log.warning("warning: %s", error if isinstance(error, UserError) else f"{without_password(path)}: {error}")
    return []


def _with_password(place: str, sources: Sequence[str]) -> str:
    """Adds the secrets of the configured source that holds `place`, or else of another on the same host."""
    for url in sorted(map(split_secrets, sources), key=lambda url: not place.startswith(url.public)):
        if (url.user_info or url.query) and place.split("/")[:3] == url.public.split("/")[:3]:  # scheme and host
            return url.applied_to(place)
    return place
