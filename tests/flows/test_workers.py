"""The workers on this machine, and how many of them there are by default."""

import pytest
from conftest import FLEET

from counterhouse.common import machine
from counterhouse.flows import derivation, guarded_reader


def test_the_views_do_not_depend_on_workers_batches_or_checkpoints(lab, monkeypatch):
    lab.run(FLEET, "--warehouse", "whole", "--workers", 1)
    monkeypatch.setattr(guarded_reader, "FILES_PER_BATCH", 3)
    monkeypatch.setattr("counterhouse.transforms.staleness.RUNS_PER_BATCH", 7)
    monkeypatch.setattr(derivation, "RUNS_PER_CHECKPOINT", 7)
    lab.run(FLEET, "--workers", 3)
    assert lab.contents("counterhouse-data") == lab.contents("whole")
    assert lab.column("SELECT count(*) FROM stored.validations") == [2]


@pytest.mark.parametrize(
    ("cpu", "memory", "expected"),
    [("max 100000", "max", 64), ("650000 100000", "max", 7), ("max 100000", str(9 << 30), 8), ("max 100000", "1", 1)],
)
def test_the_default_follows_the_cores_and_the_memory_of_a_container(lab, monkeypatch, cpu, memory, expected):
    lab.write("cgroup/cpu.max", cpu)
    monkeypatch.setattr(machine, "_CGROUP", lab.write("cgroup/memory.max", memory).parent)
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(machine.os, "sysconf", {"SC_PHYS_PAGES": 1 << 26, "SC_PAGE_SIZE": 4096}.get)
    assert machine.default_workers() == expected


def test_no_workers_is_refused(lab):
    assert "workers must be 1 or more" in lab.cli("run", FLEET, "--workers", 0, status=2).err
