"""Work on a Dask cluster of real processes on loopback."""

import logging

import pytest
from dask_cluster import two_workers
from distributed import LocalCluster
from prefect_client import counterhouse, task_runs
from project_paths import FLEET
from worker_faults import good_dumps_around, install_hostile_reader, rejects

from counterhouse.common.settings import Settings
from counterhouse.common.threads import progress
from counterhouse.flows.graph import run_without_prefect
from counterhouse.flows.job import Job
from counterhouse.ingest.readers import readers

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("prefect")]  # so that they share their servers


@pytest.fixture(scope="module")
def cluster():
    with two_workers() as started:
        yield started


def workers_with(client, module):
    return sum(client.run(lambda: module in __import__("sys").modules).values())


def test_a_cluster_gives_a_local_runs_views_though_a_worker_is_killed(lab, cluster, caplog):
    client, worker = cluster

    def kill_one(record):
        if record.msg == "Deriving and checking" and record.done:
            worker.kill()
        return True

    caplog.set_level(logging.INFO, progress.name)
    progress.addFilter(kill_one)
    try:
        run_without_prefect(Job(Settings(warehouse="spread"), [str(FLEET)], dask=client.scheduler.address))
    finally:
        progress.removeFilter(kill_one)
    assert (worker.wait(60), workers_with(client, "counterhouse.transforms.derive")) == (-9, 1)
    lab.run(FLEET, "--warehouse", "local")
    assert lab.contents("spread") == lab.contents("local")


def test_prefect_maps_the_batches_over_the_cluster(lab, cluster, prefect_server):
    client, _ = cluster
    done = counterhouse("run", FLEET, "--dask", client.scheduler.address, env=prefect_server)
    assert done.returncode == 0, done.stderr
    runs = task_runs(prefect_server)
    assert (len(runs["read"]) >= 2, len(runs["derive"]) >= 2) == (True, True)
    assert workers_with(client, "prefect.task_engine") >= 1
    assert lab.column("SELECT count(*) FROM runs") == [13]


def test_a_dump_that_kills_its_worker_is_refused_and_the_others_are_stored(lab, monkeypatch):
    good_dumps_around(lab, deadly="DEADLY")
    readers()  # so that this process, which later tests use, lists them without the hostile one
    monkeypatch.syspath_prepend(install_hostile_reader(lab))  # the workers inherit this path
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local:
        assert lab.run("dumps", "--dask", local.scheduler_address, status=1)["runs_added"] == 2
    assert list(rejects(lab)) == ["deadly"]
