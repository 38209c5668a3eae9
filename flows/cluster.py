"""Spreads batches over a Dask cluster. Workers only write new files; the one writer commits them."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from counterhouse.common.errors import Location, UserError
from counterhouse.warehouse.manifest import FILE_NAME as MANIFEST

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

WORKER_WAIT_S = 120
_POLL_S = 0.05


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._where = client, Location(address)

    @property
    def workers(self) -> int:
        return len(self._client.nthreads())

    def share(self, items: int) -> int:
        """The size of batch that gives every worker a few."""
        return -(-items // (2 * max(self.workers, 1))) or 1

    def map(self, work: Callable[[Item], Outcome], items: Iterable[Item]) -> Generator[Outcome, None, None]:
        """In order, with only a few under way, so that results do not pile up."""
        under_way: deque[Any] = deque()
        for item in items:
            under_way.append(self._client.submit(_Task(work, item), pure=False, retries=2))
            if len(under_way) > 2 * self.workers:
                yield self._result(under_way.popleft())
        while under_way:
            yield self._result(under_way.popleft())

    def check(self, warehouse: Path) -> None:
        self._wait_for_a_worker()
        for worker, state in self._client.run(_worker_state, warehouse).items():
            if state != _worker_state(warehouse):
                cause = f"the worker {worker} must have counterhouse {version('counterhouse')} and see {warehouse}"
                raise UserError(cause, self._where)

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError

        try:
            while not future.done():  # Dask itself would wait for ever if all workers had gone
                self._wait_for_a_worker()
                time.sleep(_POLL_S)
            return future.result()
        except (KilledWorker, FutureCancelledError) as error:
            raise UserError(f"the Dask cluster could not finish a batch: {error}", self._where) from error

    def _wait_for_a_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, WORKER_WAIT_S)
        except TimeoutError as error:
            raise UserError(f"the Dask cluster has had no worker for {WORKER_WAIT_S} s", self._where) from error


class _Task:
    """Opaque to Dask, which would else search every argument for keys of its own."""

    def __init__(self, work: Callable[[Any], Any], item: object) -> None:
        self.work, self.item = work, item
        self.__name__ = "counterhouse"

    def __call__(self) -> Any:
        return self.work(self.item)


def _worker_state(warehouse: Path) -> tuple[str, bool]:
    return version("counterhouse"), (warehouse / MANIFEST).exists()


@contextmanager
def connected(address: str | None, warehouse: Path) -> Iterator[Cluster | None]:
    if address is None:
        yield None
        return
    try:
        import distributed
    except ImportError as error:
        raise UserError("--dask needs an extra: pip install 'counterhouse[dask]'") from error
    try:
        distributed.comm.get_address_host_port(address)  # a client that fails on this hangs as it is collected
        client = distributed.Client(address, set_as_default=False, timeout=15)
    except (OSError, ValueError) as error:
        raise UserError(f"no Dask scheduler answers here ({error})", Location(address)) from error
    with client:
        cluster = Cluster(client, address)
        cluster.check(warehouse)
        yield cluster
