"""The only module that imports Great Expectations. Every check on data ends here, as a comparison of two columns."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from counterhouse.catalog.model import Side
from counterhouse.transforms.arrays import Floats, Mask


@dataclass(eq=False)
class Comparison:
    """`observed` is expected on one side of `allowed`. Where either is NaN there is nothing to judge."""

    suite: str
    name: str  # comparisons that share a suite and a name become one expectation
    side: Side
    observed: Floats
    allowed: Floats
    failed: Mask = field(init=False)

    def __post_init__(self) -> None:
        self.allowed = np.broadcast_to(self.allowed, self.observed.shape)
        self.failed = np.zeros(self.observed.shape, bool)

    @property
    def judgeable(self) -> int:
        return int((~np.isnan(self.observed) & ~np.isnan(self.allowed)).sum())


def judge(comparisons: Iterable[Comparison]) -> None:
    """Fills in `failed`. A suite is validated once, however many runs it covers."""
    suites: dict[str, dict[str, list[Comparison]]] = defaultdict(lambda: defaultdict(list))
    for comparison in comparisons:
        if comparison.judgeable:
            suites[comparison.suite][comparison.name].append(comparison)
    for name, expectations in suites.items():
        _validate(name, expectations)


@cache
def load() -> Any:
    """Importing takes seconds, so it waits until there is something to judge."""
    os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
    import great_expectations

    for name in ("great_expectations", "great_expectations.data_context.types.base"):  # the latter sets its own level
        logging.getLogger(name).setLevel(logging.ERROR)
    return great_expectations


def _validate(suite_name: str, expectations: dict[str, list[Comparison]]) -> None:
    gx = load()
    frame = _frame(expectations)
    context = gx.get_context(mode="ephemeral")  # one each time: a shared datasource miscounts across threads
    context.variables.progress_bars = {"globally": False}
    batch = context.data_sources.pandas_default.read_dataframe(frame)
    suite = gx.ExpectationSuite(
        name=suite_name, expectations=[_expectation(name, parts[0].side) for name, parts in expectations.items()]
    )
    results = batch.validate(suite, result_format={"result_format": "COMPLETE", "partial_unexpected_count": 0}).results
    outcomes = {result.expectation_config.meta["name"]: result for result in results}
    for name, parts in expectations.items():
        failed = np.zeros(len(frame), bool)
        failed[_failing_rows(name, outcomes[name], sum(part.judgeable for part in parts))] = True
        start = 0
        for part in parts:
            part.failed = failed[start : start + part.observed.size].reshape(part.observed.shape)
            start += part.observed.size


def _frame(expectations: dict[str, list[Comparison]]) -> Any:
    import pandas as pd

    length = max(sum(part.observed.size for part in parts) for parts in expectations.values())

    def column(pieces: Sequence[Floats]) -> Floats:
        joined = np.concatenate([piece.ravel() for piece in pieces])
        return np.pad(joined, (0, length - len(joined)), constant_values=np.nan)

    columns = {}
    for name, parts in expectations.items():
        columns[name] = column([part.observed for part in parts])
        columns[f"{name} allowed"] = column([part.allowed for part in parts])
    return pd.DataFrame(columns, copy=False)


def _expectation(name: str, side: Side) -> Any:
    higher, lower = (name, f"{name} allowed") if side == "floor" else (f"{name} allowed", name)
    return load().expectations.ExpectColumnPairValuesAToBeGreaterThanB(
        column_A=higher, column_B=lower, or_equal=True, ignore_row_if="either_value_is_missing", meta={"name": name}
    )


def _failing_rows(name: str, outcome: Any, judgeable: int) -> list[int]:
    """GX passes what it never looked at, and reports its own crash as a failure. Neither may become a verdict."""
    result = outcome.result
    if "element_count" not in result:
        raise RuntimeError(f"Great Expectations could not judge {name}: {outcome.exception_info}")
    rows = result["unexpected_index_list"]
    if result["element_count"] - result["missing_count"] != judgeable or len(rows) != result["unexpected_count"]:
        raise RuntimeError(f"Great Expectations did not judge all {judgeable} values of {name}")
    return rows
