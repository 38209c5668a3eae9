"""The only module that imports Great Expectations. Every check on data ends here, as a comparison of two columns."""

import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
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


Suite = dict[str, list[Comparison]]  # by the name of their expectation


def judge(comparisons: Iterable[Comparison]) -> None:
    """Fills in `failed`. A suite is validated once, however many runs it covers."""
    suites: dict[str, Suite] = defaultdict(lambda: defaultdict(list))
    for comparison in comparisons:
        if comparison.judgeable:
            suites[comparison.suite][comparison.name].append(comparison)
    for name, expectations in suites.items():
        _validate(name, expectations)


def publish(suites: dict[str, Suite], folder: Path) -> None:
    """Validates suites and writes their Data Docs. They are built elsewhere first, as GX empties its folder."""
    gx = load()
    with TemporaryDirectory(prefix="counterhouse-") as scratch:
        context = gx.get_context(mode="file", project_root_dir=scratch)
        context.variables.progress_bars = {"globally": False}
        asset = context.data_sources.add_pandas("counterhouse").add_dataframe_asset("run")
        whole = asset.add_batch_definition_whole_dataframe("samples")
        for name, expectations in suites.items():
            suite = context.suites.add(_suite(name, expectations))
            validation = context.validation_definitions.add(gx.ValidationDefinition(name=name, data=whole, suite=suite))
            validation.run(batch_parameters={"dataframe": _frame(expectations)})
        context.build_data_docs()
        shutil.copytree(Path(scratch, "gx/uncommitted/data_docs/local_site"), folder, dirs_exist_ok=True)


@cache
def load() -> Any:
    """Importing takes seconds, so it waits until there is something to judge."""
    os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
    import great_expectations

    for name in ("great_expectations", "great_expectations.data_context.types.base"):  # the latter sets its own level
        logging.getLogger(name).setLevel(logging.ERROR)
    return great_expectations


def _validate(suite_name: str, expectations: Suite) -> None:
    gx = load()
    frame = _frame(expectations)
    context = gx.get_context(mode="ephemeral")  # one each time: a shared datasource miscounts across threads
    context.variables.progress_bars = {"globally": False}
    batch = context.data_sources.pandas_default.read_dataframe(frame)
    suite = _suite(suite_name, expectations)
    results = batch.validate(suite, result_format={"result_format": "COMPLETE", "partial_unexpected_count": 0}).results
    outcomes = {result.expectation_config.meta["name"]: result for result in results}
    for name, parts in expectations.items():
        failed = np.zeros(len(frame), bool)
        failed[_failing_rows(name, outcomes[name], sum(part.judgeable for part in parts))] = True
        start = 0
        for part in parts:
            part.failed = failed[start : start + part.observed.size].reshape(part.observed.shape)
            start += part.observed.size


def _frame(expectations: Suite) -> Any:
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


def _suite(name: str, expectations: Suite) -> Any:
    listed = [_expectation(column, parts[0].side) for column, parts in expectations.items()]
    return load().ExpectationSuite(name=name, expectations=listed)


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
