"""Opens one file, and turns every way in which that can fail into a reason."""

from typing import NamedTuple

from counterhouse.transforms.intake.discovery import Candidate
from counterhouse.transforms.readers import READERS, read_dump
from counterhouse.transforms.readers.base import Dump, UnreadableError
from counterhouse.transforms.readers.content import read_content


class PassingFaultError(UnreadableError):
    """The file could not be read this time; it may be next time, though it has not changed."""


class Content(NamedTuple):
    main: bytes | None  # None for a binary file
    companions: dict[str, bytes]


def content_of(candidate: Candidate) -> Content:
    try:
        if candidate.path.exists() and not (candidate.path.is_file() or candidate.path.is_dir()):
            raise UnreadableError("is not a regular file; save the output to one first")
        companions = {path.name: read_content(path) or b"" for path in candidate.files.companions}
        return Content(read_content(candidate.path), companions)
    except OSError as error:
        raise PassingFaultError(f"cannot be read: {error.strerror or error}") from error


def dump_of(candidate: Candidate, content: Content) -> Dump | None:
    """None for a file that is no dump and merely lay in a folder."""
    dump = read_dump(content.main, content.companions, candidate.files.part_of) if content.main else None
    if dump is None and candidate.named:
        what = "is binary" if content.main is None else "holds no reading" if content.main.strip() else "is empty"
        raise UnreadableError(f"{what}: it is not a dump of a known format ({', '.join(READERS)})")
    if dump and candidate.fault:
        raise UnreadableError(candidate.fault)
    return dump
