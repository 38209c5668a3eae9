"""Opens one file, and turns every way in which that can fail into a reason."""

from datetime import UTC, datetime

from counterhouse.catalog.model import Catalog
from counterhouse.transforms.intake.discovery import Candidate
from counterhouse.transforms.intake.routes import unknown_links
from counterhouse.transforms.intake.run import Run
from counterhouse.transforms.readers import READERS, Content, load, read_dump
from counterhouse.transforms.readers.base import Dump, UnreadableError


class PassingFaultError(UnreadableError):
    """The file could not be read this time; it may be next time, though it has not changed."""


def content_of(candidate: Candidate) -> Content:
    try:
        if candidate.path.exists() and not (candidate.path.is_file() or candidate.path.is_dir()):
            raise UnreadableError("is not a regular file; save the output to one first")
        return load(candidate.path, candidate.files.bundle)
    except OSError as error:
        raise PassingFaultError(f"cannot be read: {error.strerror or error}") from error


def dump_of(candidate: Candidate, content: Content, catalog: Catalog) -> Dump | None:
    """None for a file that is no dump and merely lay in a folder."""
    dump = (
        None
        if content.main is None
        else read_dump(content.main, content.companions, content.format, candidate.files.part_of)
    )
    if dump is None and candidate.named:
        what = "is binary" if content.main is None else "holds no reading" if content.main.strip() else "is empty"
        raise UnreadableError(f"{what}: it is not a dump of a known format ({', '.join(READERS)})")
    if dump and candidate.fault:
        raise UnreadableError(candidate.fault)
    for facts in (one.facts for one in dump.recordings if one.facts.cases) if dump else ():
        run = Run("", "", "", candidate.source, datetime.now(UTC), facts, candidate.declared, catalog)
        if unknown := next(unknown_links(facts.cases, run.platform), None):
            raise PassingFaultError(unknown[1], unknown[0].line)  # the topology may be mended
    return dump
