"""Reads a long dump of intervals in chunks, and joins the chunks into the runs that they were cut from."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from counterhouse.common.arrays import floats, nullable
from counterhouse.common.threads import ahead
from counterhouse.ingest.readers.base import Dump, Recording, Reject, renumbered
from counterhouse.ingest.readers.long_text import count_lines
from counterhouse.ingest.readers.perf_stat import scanner
from counterhouse.ingest.readers.perf_stat.assemble import lost_lines
from counterhouse.ingest.readers.perf_stat.records import MARKER
from counterhouse.ingest.readers.spool import Spool

_TIMESTAMP = re.compile(rb"(?<!\d)\d++\.\d{9}(?!\d)")
_TAIL_BYTES = 1 << 14
_MAX_CHUNK_BYTES = 100 << 20  # with no place to cut in this much text, the rest is read whole


def stitched(blocks: Iterator[bytes], read: Callable[[bytes, int], Dump]) -> Dump | None:
    """Returns the dump, or None if it has anything but plain intervals and so must be read whole."""
    runs: list[_Run] = []
    dump = Dump([])
    for chunk in ahead(lambda piece: read(*piece), _chunks(blocks)):
        dump.rejects += chunk.rejects
        for number, recording in enumerate(chunk.recordings):
            if not _is_plain(recording):
                return None
            if not (number == 0 and runs and runs[-1].is_continued_by(recording)):
                if runs and recording.facts.started_at is None:  # its marker was in an earlier chunk
                    recording.facts.started_at = runs[-1].facts.started_at
                runs.append(_Run(recording))
            elif not runs[-1].extend(recording):
                return None
            if any(caveat.rule == "unreadable_lines" for caveat in recording.facts.caveats):
                runs[-1].rejects += chunk.rejects
    dump.recordings = [run.finished() for run in runs]
    return dump if runs else None


def _chunks(blocks: Iterator[bytes]) -> Iterator[tuple[bytes, int]]:
    """Yields chunks of whole intervals, each with the number of its first line."""
    text, line = next(blocks), 1
    for block in blocks:
        if end := _last_start(text):
            yield (chunk := text[:end]), line
            line += count_lines(chunk)
        text = b"".join([memoryview(text)[end:], block, *(blocks if len(text) - end > _MAX_CHUNK_BYTES else ())])
    yield text, line


def _last_start(text: bytes) -> int:
    """Returns where the last interval starts, or 0 if its first line is damaged, which a cut there would hide."""
    stamps = _TIMESTAMP.findall(text[-_TAIL_BYTES:])
    start = text.rfind(b"\n", 0, text.find(stamps[-1])) + 1 if stamps else 0
    if not any(len(block.records) for block in scanner.scan(text[start : text.find(b"\n", start) + 1], 1)):
        return 0
    marker = text.rfind(MARKER, max(0, start - _TAIL_BYTES), start)
    return marker if marker >= 0 else start  # a run's marker stays with its first interval


def _is_plain(recording: Recording) -> bool:
    """Returns whether a run can be read in chunks: it has intervals, and needs no whole-run hybrid CPU check."""
    is_hybrid = recording.facts.traits.moves_between_core_types or any(
        caveat.rule == "hybrid_multiplexing" for caveat in recording.facts.caveats
    )
    return not (is_hybrid or recording.samples["time_s"].null_count)


class _Run:
    def __init__(self, first: Recording) -> None:
        self.facts, self.samples, self.pieces = first.facts, [first.samples], Spool(first.pieces)
        self.rejects: list[Reject] = []

    @property
    def end_s(self) -> float:
        return self.samples[-1]["time_s"][-1].as_py()

    def is_continued_by(self, more: Recording) -> bool:
        return more.facts.started_at is None and more.samples["time_s"][0].as_py() >= self.end_s

    def extend(self, more: Recording) -> bool:
        """Appends the next chunk. Returns False if it cannot be joined."""
        facts, durations = self.facts, np.diff(floats(more.samples["time_s"]), prepend=self.end_s)
        if durations[0] == 0 or more.facts.traits.scope_kind != facts.traits.scope_kind:
            return False
        offset = sum(map(len, self.samples))
        samples = more.samples.set_column(2, "duration_s", nullable(durations))
        self.samples.append(renumbered(samples, offset))
        for piece in more.pieces:
            self.pieces.append(renumbered(piece, offset))
        facts.events = list(dict.fromkeys([*facts.events, *more.facts.events]))
        facts.readings += more.facts.readings
        facts.sockets = max(facts.sockets or 0, more.facts.sockets or 0) or None
        facts.traits.whole_percents &= more.facts.traits.whole_percents
        facts.caveats += [one for one in more.facts.caveats if one not in facts.caveats]
        return True

    def finished(self) -> Recording:
        samples = pa.concat_tables(self.samples).combine_chunks()
        self.facts.duration_s = pc.sum(samples["duration_s"]).as_py()
        run = Recording(self.facts, samples, self.pieces)
        run.facts.caveats = [one for one in run.facts.caveats if one.rule != "unreadable_lines"]
        run.facts.caveats += [lost_lines(self.rejects, run)] if self.rejects else []
        return run
