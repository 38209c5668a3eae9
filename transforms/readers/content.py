"""A file's text as UTF-8 with plain newlines, however it was compressed, encoded or saved."""

import codecs
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from counterhouse.common.text import is_utf16
from counterhouse.transforms.readers.archives import is_tar, read_members
from counterhouse.transforms.readers.base import UnreadableError

MAX_BYTES = 8 << 30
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
            while block := stream.read(_BLOCK):
                blocks.append(block)
                if len(blocks) * _BLOCK > MAX_BYTES:
                    raise UnreadableError(f"holds more than {MAX_BYTES >> 30} GiB of text; split it")
    except OSError as error:
        if compression and error.errno is None:
            raise UnreadableError(f"the {compression} data is damaged or cut off ({error})") from error
        raise
    return b"".join(blocks) if binary else _normalised(b"".join(blocks))


def _normalised(content: bytes) -> bytes:
    if is_utf16(content):
        content = content.decode("utf-16", errors="replace").encode()
    if not content.isascii():
        content = content.replace(codecs.BOM_UTF8, b"")  # also where files were joined
    if b"\r" in content:
        content = content.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content
