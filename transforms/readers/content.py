"""A file's text as UTF-8 with plain newlines, however it was compressed, encoded or saved."""

import codecs
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from counterhouse.common.text import is_utf16
from counterhouse.transforms.readers.archives import is_tar, read_members
from counterhouse.transforms.readers.base import UnreadableError

MAX_BYTES = 8 << 30
MAX_LINE_BYTES = 64 << 20
_KEPT_UNMEASURED = 256 << 20
_BLOCK = 16 << 20
_HEAD = 1 << 16
_MAGIC = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}


def read_content(
    path: Path, *, binary: bool = False, is_member: Callable[[str], bool] | None = None
) -> bytes | dict[str, bytes] | None:
    """None for a binary file, unless one is expected. For a tar archive, those of its members that are asked for."""
    compression = None
    try:
        with path.open("rb") as file:
            start = file.read(4)
            file.seek(0)
            compression = next((name for magic, name in _MAGIC.items() if start.startswith(magic)), None)
            stream = pa.input_stream(file, compression=compression) if compression else file
            blocks = [stream.read(_HEAD)]
            if is_member and is_tar(blocks[0]):
                return read_members(blocks[0], stream, is_member)
            # A crash can leave NUL bytes anywhere in a log, but a binary file has them from the start.
            if b"\0" in blocks[0][:512].rstrip(b"\0") and not (binary or is_utf16(blocks[0])):
                return None
            if not compression:
                refuse_too_large(path.stat().st_size)
            rest = _blocks(stream, binary)
            blocks += islice(rest, _KEPT_UNMEASURED // _BLOCK)
            # What expands further is first measured and thrown away, so that refusing it takes little memory.
            if compression and sum(map(len, rest)):
                file.seek(0)
                blocks = [pa.input_stream(file, compression=compression).read()]
            else:
                blocks += rest
    except OSError as error:
        if compression and error.errno is None:
            raise UnreadableError(f"the {compression} data is damaged or cut off ({error})") from error
        raise
    return b"".join(blocks) if binary else _normalised(b"".join(blocks))


def refuse_too_large(size: int) -> None:
    if size > MAX_BYTES:
        raise UnreadableError(f"holds more than {MAX_BYTES >> 30} GiB; split it")


def _blocks(stream: Any, binary: bool) -> Iterator[bytes]:
    size = unbroken = 0
    while block := stream.read(_BLOCK):
        size += len(block)
        refuse_too_large(size)
        unbroken = 0 if binary or b"\n" in block or b"\r" in block else unbroken + len(block)
        if unbroken >= MAX_LINE_BYTES:
            raise UnreadableError(f"has a line of more than {MAX_LINE_BYTES >> 20} MiB")
        yield block


def _normalised(content: bytes) -> bytes:
    if is_utf16(content):
        content = content.decode("utf-16", errors="replace").encode()
    if not content.isascii():
        content = content.replace(codecs.BOM_UTF8, b"")  # also where files were joined
    if b"\r" in content:
        content = content.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content
