"""A slice of `make crashes`: each of its commands, and each of its faults."""

import pytest
from crash_scenes import COMMANDS
from crashes import FAULTS, Trials

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("crashes")]  # so that they share their warehouses


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    return Trials(tmp_path_factory.mktemp("crashes"))


@pytest.mark.parametrize("seed", range(max(len(COMMANDS), len(FAULTS)) + 1))
def test_after_a_fault_the_warehouse_is_an_undisturbed_one_or_names_its_loss(trials, seed):
    _, fault, outcome = trials.run(seed)
    assert outcome.endswith("equal") or (fault, outcome) == ("damage and lost dump", "the loss was named")
