"""One reader per dump format. A file's content decides which one reads it; its name never does."""

from counterhouse.transforms.readers import perf_stat
from counterhouse.transforms.readers.base import Dump, Reader

READERS: tuple[Reader, ...] = (perf_stat.read,)

# Raise this when a reader learns something new: files that were skipped or refused are then tried again.
READERS_VERSION = 1


def read_dump(content: bytes) -> Dump | None:
    """None for a file that is no dump. Raises UnreadableError for a dump that cannot be used."""
    return next((dump for reader in READERS if (dump := reader(content)) is not None), None)
