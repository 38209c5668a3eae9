"""Regular expressions that users write. They have the syntax of `re`, and run in `regex`, which can time out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from re import _parser  # type: ignore[attr-defined]

import regex

MAX_TERMS = 100_000
MAX_SECONDS = 30
_CHARACTERS_PER_SECOND = 2 << 20
# What is plain text to `re`, but a fuzzy match or a POSIX class to `regex`. Escapes are matched only to skip them.
_EXTENSION = re.compile(r"\\N\{[^{}]*\}|\\.|(?P<literal>\{(?!(?:[0-9]+|[0-9]*,[0-9]*)\})|(?<=\[):)", re.DOTALL)


class PatternError(ValueError):
    """A valid pattern that is too costly to run."""


def check_syntax(pattern: str) -> None:
    """Raises ValueError with the cause."""
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"'{pattern[:200]}' is not a regular expression: {error}") from error
    except (OverflowError, ValueError) as error:
        cause = error if "flag" in str(error) else "a number in it is too large"
        raise ValueError(f"'{pattern[:200]}' is not a regular expression: {cause}") from error
    except RecursionError as error:
        raise ValueError(f"'{pattern[:200]}' has groups that are nested too deep") from error


def matches_of(pattern: str, text: str) -> Iterator[regex.Match[str]]:
    """Yields the matches, with ^ and $ at each line. Raises PatternError if all of them together take too long."""
    seconds = min(1 + len(text) // _CHARACTERS_PER_SECOND, MAX_SECONDS)
    with _explained_failures(seconds):
        yield from _compiled(pattern).finditer(text, timeout=seconds)


def is_whole_match(pattern: str, name: str) -> bool:
    """Returns whether a pattern matches all of a short text. Raises PatternError if that takes too long."""
    with _explained_failures(1):
        return bool(_compiled(pattern).fullmatch(name, timeout=1))


@contextmanager
def _explained_failures(seconds: int) -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise PatternError(f"it took over {seconds} s, as a pattern does that backtracks; simplify it") from error
    except (MemoryError, RecursionError) as error:
        raise PatternError("it needs too much memory; simplify it") from error
    except regex.error as error:
        raise PatternError(f"it cannot be compiled: {error}") from error


@lru_cache(maxsize=64)
def _compiled(pattern: str) -> regex.Pattern[str]:
    # `regex` writes out repeats as it compiles, so a{999999999} would take gigabytes.
    if _terms(_parser.parse(pattern)) > MAX_TERMS:
        raise PatternError(f"with its repeats written out, it has over {MAX_TERMS:,} terms; use + or *")
    escaped = _EXTENSION.sub(lambda found: f"\\{found[0]}" if found["literal"] else found[0], pattern)
    return regex.compile(escaped, regex.MULTILINE | regex.VERSION0)


def _terms(node: object) -> int:
    """Returns the size of a parsed pattern, in which a repeat has a copy for each match that it requires."""
    match node:
        case (_parser.MAX_REPEAT | _parser.MIN_REPEAT | _parser.POSSESSIVE_REPEAT, (int(least), _, body)):
            return (least + 1) * max(1, _terms(body))
        case (_parser.LITERAL | _parser.NOT_LITERAL | _parser.ANY | _parser.IN | _parser.AT | _parser.GROUPREF, _):
            return 1
        case list() | tuple() | _parser.SubPattern():
            return max(1, sum(map(_terms, node)))
    return 0
