"""A Dask cluster of real processes on loopback."""

import subprocess
import sys
from contextlib import contextmanager

from distributed import Client
from loopback import free_port


@contextmanager
def two_workers(before=()):
    """The client of a scheduler, and the process of one worker. `before` goes in front of a worker's command."""
    port = free_port()
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    on_loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [[*dask, "scheduler", "--port", str(port), *on_loopback]]
    commands += [[*before, *dask, "worker", address, "--nthreads", "1", "--no-nanny", *on_loopback]] * 2
    processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for command in commands]
    try:
        with Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, 120)
            yield client, processes[1]
    finally:
        for process in processes:
            process.kill()
            process.wait()
