"""Small conversions between bytes, text and digests."""

import codecs
import hashlib
import json
import os
from pathlib import Path

from counterhouse.common.errors import Location, UserError

_CANONICAL = json.JSONEncoder(sort_keys=True, default=str)


def is_utf16(data: bytes) -> bool:
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def read_text(path: Path) -> str:
    """Reads a file that a person wrote: UTF-8, or UTF-16 with a byte-order mark."""
    try:
        data = path.read_bytes()
        return data.decode("utf-16" if is_utf16(data) else "utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot be read: {error.strerror}", Location(shown(path))) from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError("is not UTF-8 text; save it as UTF-8", Location(shown(path), line)) from error


def shown(path: Path) -> str:
    """A path as valid text, even where its name is not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def digest(*content: object) -> str:
    """A short, stable name for plain data."""
    return hashlib.sha256(_CANONICAL.encode(content).encode()).hexdigest()[:16]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: list[str], most: int = 5) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most:,} more" if len(distinct) > most else "")
