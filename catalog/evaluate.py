"""Has DuckDB compute many formulas in one query."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from counterhouse.catalog.formula import Node, Ref
from counterhouse.catalog.to_sql import NO_NUMBER, to_sql
from counterhouse.common.arrays import Floats, floats, nullable
from counterhouse.warehouse.engine import select

Columns = Mapping[Ref, Floats]


def evaluate(formulas: Sequence[tuple[Node, Columns]], length: int) -> list[Floats]:
    """Each formula over its own inputs. An input that is absent is null, and so is a result that is not finite."""
    table: dict[int, Floats] = {}

    def column(inputs: Columns, ref: Ref) -> str:
        if ref not in inputs:
            return NO_NUMBER
        table.setdefault(id(inputs[ref]), inputs[ref])  # formulas share most of their inputs
        return f"c{id(inputs[ref])}"

    expressions = [to_sql(node, partial(column, inputs)) for node, inputs in formulas]
    distinct = {expression: f"r{index}" for index, expression in enumerate(dict.fromkeys(expressions))}
    if not distinct:
        return []
    wide = pa.table(
        {"row": pa.nulls(length, pa.int8())} | {f"c{key}": nullable(values) for key, values in table.items()}
    )
    result = select(f"SELECT {', '.join(f'{text} AS {name}' for text, name in distinct.items())} FROM wide", wide=wide)
    computed = {name: floats(result[name]) for name in distinct.values()}
    finite = {name: np.where(np.isfinite(values), values, np.nan) for name, values in computed.items()}
    return [finite[distinct[expression]] for expression in expressions]
