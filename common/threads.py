"""Divides work among threads, which suffice as Arrow, NumPy and DuckDB let go of the interpreter's lock."""

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Each holds a batch in memory, and beyond a few they only queue for the interpreter.
THREADS = min(os.cpu_count() or 1, 2)


def ahead(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Generator[Outcome, None, None]:
    """Like `map`, but the next few items are worked on meanwhile."""
    with ThreadPoolExecutor(THREADS) as pool:
        under_way: deque[Future[Outcome]] = deque()
        for item in items:
            if len(under_way) == THREADS:
                done = [under_way.popleft().result()]
                under_way.append(pool.submit(work, item))
                yield done.pop()
            else:
                under_way.append(pool.submit(work, item))
        while under_way:
            yield under_way.popleft().result()


def each(work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """With threads, unless there is only one item."""
    return list((ahead if len(items) > 1 else map)(work, items))


def batches(
    items: Iterable[Item], size_of: Callable[[Item], int], budget: int, most: float = math.inf
) -> Iterator[list[Item]]:
    """Consecutive items, up to a total size and a count, so that memory is bounded."""
    batch: list[Item] = []
    used = 0
    for item in items:
        if batch and (used + size_of(item) > budget or len(batch) >= most):
            yield batch
            batch, used = [], 0
        batch.append(item)
        used += size_of(item)
    if batch:
        yield batch
