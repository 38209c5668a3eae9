"""Parses JSON that other programs wrote: a whole text, or the documents among the lines of a log."""

import json
import re
from collections.abc import Iterator
from typing import Any

MAX_DEPTH = 100
_MAX_DIGITS = 100
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"
_DOCUMENT_START = re.compile(r"^[ \t]*+(?=\{\s*+\"|\[\s*+[{\[\d])", re.MULTILINE)
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[\[\]{}]')
# Python refuses to convert an integer of thousands of digits. As a float it is infinite, and so out of range.
_DECODER = json.JSONDecoder(parse_int=lambda digits: int(digits) if len(digits) <= _MAX_DIGITS else float(digits))


def parse_json(text: str) -> Any:
    """Returns a document whose strings are valid Unicode. Raises ValueError, with `lineno` if it is a syntax error."""
    try:
        return _storable(_DECODER.decode(text), 0)
    except RecursionError as error:
        raise ValueError(_TOO_DEEP) from error


def _storable(value: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, dict):
        return {_storable(key, depth): _storable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item, depth + 1) for item in value]
    # An escape can name half of a surrogate pair, which UTF-8 cannot hold.
    return value.encode(errors="replace").decode() if isinstance(value, str) and not value.isascii() else value


def documents_in(text: str) -> Iterator[tuple[int, Any]]:
    """Yields each document that starts a line, with its offset. The time is linear in the length of the text."""
    end, unclosed = 0, set[int]()
    for start in (found.end() for found in _DOCUMENT_START.finditer(text)):
        if start in unclosed:
            unclosed.remove(start)
        elif start >= end and (decoded := _document_at(text, start, unclosed)):
            document, end = decoded
            yield start, document


def _document_at(text: str, start: int, unclosed: set[int]) -> tuple[Any, int] | None:
    """Returns the document and its end. If there is none, adds the brackets that would fail alike to `unclosed`."""
    size = 0
    while True:
        # A decoding error counts the lines before it, so the decoder gets only a window, which doubles as needed.
        stop = text.find("\n", start + 2 * size) + 1 or len(text)
        size = stop - start
        try:
            document, length = _DECODER.raw_decode(text[start:stop])
        except json.JSONDecodeError as error:
            if error.pos == size and stop < len(text):
                continue
            if error.lineno > 1:
                unclosed.update(_open_brackets(text, start, start + error.pos)[1:])
        except RecursionError:
            unclosed.update(_open_brackets(text, start, stop, most=5 * MAX_DEPTH)[1:-MAX_DEPTH])
        else:
            return document, start + length
        return None


def _open_brackets(text: str, start: int, stop: int, most: int | None = None) -> list[int]:
    """Returns the offsets of the brackets that are still open at `stop`, or when `most` of them are."""
    brackets: list[int] = []
    for token in _STRING_OR_BRACKET.finditer(text, start, stop):
        if token[0] in "[{":
            brackets.append(token.start())
        elif token[0] in "]}":
            del brackets[-1:]
        if len(brackets) == most:
            break
    return brackets
