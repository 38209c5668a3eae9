"""The few types of bincode 1.3 that APerf writes. Every length is checked against the bytes that remain."""

from datetime import UTC, datetime

from counterhouse.common.ranges import checked_time
from counterhouse.common.text import valid_utf8
from counterhouse.common.times import parse_time


class DamagedError(ValueError):
    pass


class Cursor:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.offset = 0

    @property
    def at_end(self) -> bool:
        return self.offset >= len(self.data)

    def _take(self, size: int) -> bytes:
        if size > len(self.data) - self.offset:
            raise DamagedError(f"at byte {self.offset}, {size} more are needed than the file has")
        self.offset += size
        return self.data[self.offset - size : self.offset]

    def integer(self, size: int) -> int:
        return int.from_bytes(self._take(size), "little")

    def expect_tag(self, tag: int) -> None:
        if (found := self.integer(4)) != tag:
            raise DamagedError(f"at byte {self.offset - 4}, the record's tag is {found} and not {tag}")

    def text(self) -> str:
        return valid_utf8(self._take(self.integer(8))).decode()

    def time(self) -> datetime:
        start = self.offset
        stamp = self.integer(8) if self.integer(4) == 1 else self.text()
        try:
            moment = datetime.fromtimestamp(stamp, UTC) if isinstance(stamp, int) else parse_time(stamp)
            checked_time(moment)
        except (ValueError, OverflowError, OSError) as error:
            raise DamagedError(f"at byte {start}, there is no valid time") from error
        return moment.replace(tzinfo=moment.tzinfo or UTC)
