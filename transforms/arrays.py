"""Conversions between Arrow and NumPy. NumPy's NaN is Arrow's null, and is never stored."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Column: TypeAlias = pa.Array | pa.ChunkedArray


def floats(column: Column) -> Floats:
    return np.asarray(pc.cast(column, pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def nullable(values: Floats) -> pa.Array:
    return pa.array(values, pa.float64(), mask=~np.isfinite(values))


def factorize(column: Column) -> tuple[Ints, list[Any]]:
    """A code for each row, and the value of each code. Null is a value like any other."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if not pa.types.is_dictionary(column.type):
        encoded = pc.dictionary_encode(column, null_encoding="encode")
        return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    codes, used = factorize(column.indices)
    return codes, column.dictionary.take(pa.array(used, pa.int32())).to_pylist()


def factorize_together(*columns: Column) -> tuple[Ints, list[tuple[Any, ...]]]:
    """A code for each distinct combination of values."""
    factors = [factorize(column) for column in columns]
    shape = tuple(len(values) for _, values in factors)
    codes, combined = factorize(pa.array(np.ravel_multi_index([codes for codes, _ in factors], shape)))
    positions = zip(*np.unravel_index(combined, shape), strict=True)
    return codes, [tuple(values[at] for at, (_, values) in zip(row, factors, strict=True)) for row in positions]


def coded(codes: Ints, values: Sequence[str | None]) -> pa.DictionaryArray:
    """The reverse of `factorize`, for text."""
    distinct = {value: index for index, value in enumerate(dict.fromkeys(v for v in values if v is not None))}
    indices = np.array([-1 if value is None else distinct[value] for value in values], np.int32)[codes]
    return pa.DictionaryArray.from_arrays(pa.array(indices, mask=indices < 0), pa.array(list(distinct), pa.string()))


def repeated(value: str, length: int) -> pa.DictionaryArray:
    return coded(np.zeros(length, np.int32), [value])


def positions(mask: Mask) -> list[int]:
    return np.flatnonzero(mask).tolist()


def any_of(masks: Mask, axis: int = 0) -> Mask:
    return np.logical_or.reduce(masks, axis=axis)


def sum_by(group: Ints, values: Floats | Mask, size: int) -> Floats:
    return np.bincount(group, weights=values, minlength=size).astype(np.float64, copy=False)


def any_by(group: Ints, mask: Mask, size: int) -> Mask:
    return np.bincount(group[mask], minlength=size) > 0


def min_by(group: Ints, values: Floats, size: int) -> Floats:
    """NaN is skipped, and is the result of a group with nothing else."""
    lowest = np.full(size, np.inf)
    known = ~np.isnan(values)
    np.minimum.at(lowest, group[known], values[known])
    return np.where(np.isinf(lowest), np.nan, lowest)


def ratio(above: Floats, below: Floats) -> Floats:
    """NaN where the divisor is zero."""
    return above / np.where(below == 0, np.nan, below)
