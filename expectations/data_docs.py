"""Great Expectations' Data Docs for some runs, with an expectation for each limit of each metric."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from counterhouse.expectations import gx
from counterhouse.expectations.verdicts import Trial
from counterhouse.transforms.derive.batch import Derived


def write_data_docs(runs: Iterable[tuple[str, Derived]], folder: Path) -> None:
    """Each run is a title and its own derived metrics."""
    suites: dict[str, gx.Suite] = defaultdict(lambda: defaultdict(list))
    for title, derived in runs:
        for one in _comparisons(Trial(derived, [])):
            if not np.isnan(one.margin).all():
                suites[_plain(title).replace(" ", "_")][_plain(one.name)].append(one)
    gx.publish(suites, folder)


def _comparisons(trial: Trial) -> Iterator[gx.Comparison]:
    """In each metric's own unit."""
    for test in (*(test for own in trial.own_tests.values() for test in own), *trial.check_tests):
        computation = test.result.computation
        for one in test.comparisons:
            observed, allowed = one.observed / computation.factor, one.allowed / computation.factor
            yield replace(one, observed=observed, allowed=allowed)
    yield from (probe.comparison for probe in trial.probes)
    yield from (ordering.comparison for ordering in trial.orderings)
    yield trial.coverage.comparison


def _plain(text: str) -> str:
    """GX puts names into file names and into HTML as they are."""
    return re.sub(r"[^\w -]", "_", text, flags=re.ASCII)[-100:]
