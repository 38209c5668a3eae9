"""Platforms inherit nearly all that they have, so whatever follows from an inherited part is worked out once."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
_MOST_RESULTS = 20_000  # several times what the shipped catalog needs


def cached_by_identity(function: Function) -> Function:
    """Like `functools.cache`, for arguments that never change but are slow or impossible to hash."""
    results: dict[tuple[int, ...], tuple[object, object]] = {}

    @wraps(function)
    def cached(*arguments: object) -> object:
        key = tuple(map(id, arguments))
        if (found := results.get(key)) is None:
            if len(results) >= _MOST_RESULTS:
                results.clear()
            # The arguments are kept alive, so that no other object can take one of their ids.
            found = results.setdefault(key, (function(*arguments), arguments))
        return found[0]

    return cast(Function, cached)
