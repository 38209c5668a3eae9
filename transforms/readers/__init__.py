"""One reader per dump format. A file's content decides which one reads it; names only say which files go together."""

from collections.abc import Collection, Mapping

from counterhouse.transforms.readers import perf_stat, rocprof
from counterhouse.transforms.readers.base import Bundle, Dump, Reader

READERS: dict[str, Reader] = {"rocprof": rocprof.read, "perf-stat": perf_stat.read}
_BUNDLERS = (rocprof.bundles,)

# Raise this when a reader learns something new: files that were skipped or refused are then tried again.
READERS_VERSION = 1


def read_dump(content: bytes, companions: Mapping[str, bytes] | None = None, unless: str | None = None) -> Dump | None:
    """None for a file that is no dump, or is of the format `unless`. Raises UnreadableError for an unusable one."""
    dumps = (reader(content, companions or {}) for name, reader in READERS.items() if name != unless)
    return next((dump for dump in dumps if dump is not None), None)


def bundles(names: Collection[str]) -> list[Bundle]:
    """Among the files of one folder, those that make one dump together."""
    return [bundle for bundler in _BUNDLERS for bundle in bundler(names)]
