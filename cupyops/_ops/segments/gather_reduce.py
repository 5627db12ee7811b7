"""Embedding bags: reductions over rows that are picked from a table."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cupyops._core.dtypes import COMPLEX128, FLOAT32, FLOAT64, DType, is_inexact
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.operators import accumulator
from cupyops._core.options import Mode, bounds_for, read_mode
from cupyops._core.statistics import (
    FIXED_DTYPES,
    Name,
    Statistic,
    require_exact,
    result_dtype,
    sum_dtype,
)
from cupyops._core.subscript import on_axis
from cupyops._ops.segments.segment_reduce import given_dtypes, given_names
from cupyops._ops.steps.bags import Picks, reduce_bags
from cupyops._ops.steps.checks import checked_bounds
from cupyops._ops.steps.grouping import Given, given_segments, segments_of
from cupyops._ops.steps.indices import integers
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array, optional_operand
from cupyops._runtime.tracing import Array


def gather_reduce(
    table: Any,
    indices: Any,
    offsets: Any = None,
    *,
    weights: Any = None,
    reduce: Name | tuple[Name, ...] = "sum",
    dtype: DTypeLike | tuple[DTypeLike | None, ...] | None = None,
    mode: Mode | None = None,
) -> Array:
    """Reduce `table[indices[offsets[i]:offsets[i + 1]]]` for every bag `i`, with no gathered copy.

    `weights` scales each picked row. Under `mode="fill"` an index out of range picks zeros.
    Indices before the first offset or past the last belong to no bag, but are checked like the
    others. With no `offsets`, each row of two-dimensional `indices` is a bag.

    `reduce` and `dtype` are as in `segment_reduce`, and positions are those in the flattened
    `indices`. Only a median copies the picked rows.

    For `mode`, see `help(cupyops)`.

    >>> gather_reduce([[1, 2], [10, 20]], [0, 1, 1], [0, 2, 3])
    array([[11, 22],
           [10, 20]])
    >>> gather_reduce([1, 10, 100], [[0, 1], [2, 2]])
    array([ 11, 200])
    """
    table, names = main_array(table, "table"), given_names(reduce)
    indices, weights = integers(indices, "indices"), optional_operand(weights, "weights")
    bags = None if offsets is None else given_segments("gather_reduce", offsets=offsets)
    dtypes = None if dtype is None else given_dtypes(dtype, names)
    results = _gather_reduce(table, indices, bags, weights, names, dtypes, read_mode(mode))
    return results if isinstance(reduce, tuple | list) else results[0]


def _weighted_dtype(table: DType, weights: Array | None) -> DType:
    """That of the scaled rows. Integers are promoted as in NumPy, but never to floats."""
    if weights is None or is_inexact(table) or is_inexact(weights.dtype):
        return table
    promoted = np.promote_types(table, weights.dtype)
    return table if is_inexact(promoted) else promoted


def _product_dtype(rows: DType, weights: Array | None, statistics: list[Statistic]) -> DType:
    """The dtype that rows are scaled in. Every result must be of a kind that holds them."""
    if weights is None:
        return rows
    for name, dtype, *_ in statistics:
        loses_a_part = weights.dtype.kind == "c" and "c" not in (rows.kind, dtype.kind)
        truncates = is_inexact(weights.dtype) and not (is_inexact(dtype) or name in FIXED_DTYPES)
        if loses_a_part or truncates:
            raise bad_type(f"weights of dtype {weights.dtype} cannot scale a {dtype} result")
    results = [each.dtype for each in statistics]
    if weights.dtype.kind == "c" and rows.kind != "c":
        for each in statistics:
            result_dtype(each.name, COMPLEX128)  # which refuses those that need real data
        return COMPLEX128
    if is_inexact(rows):
        is_double = FLOAT64 in results or COMPLEX128 in results
        return np.promote_types(accumulator(rows), FLOAT64 if is_double else FLOAT32)
    if is_inexact(weights.dtype) or all(map(is_inexact, results)):
        return FLOAT64
    return rows if all(each == rows for each in results) else sum_dtype(rows)


@operation
def _gather_reduce(
    table: Array,
    indices: Array,
    offsets: Given | None,
    weights: Array,
    names: tuple[Name, ...],
    dtypes: tuple[DType | None, ...] | None,
    mode: Mode,
) -> tuple[Array, ...]:
    rows_dtype = _weighted_dtype(table.dtype, weights)
    statistics = [
        Statistic(name, result_dtype(name, rows_dtype, dtype))
        for name, dtype in zip(names, dtypes or (None,) * len(names), strict=True)
    ]
    if offsets is None and indices.ndim != 2:
        raise bad_value(
            f"give offsets, not None, unless indices is 2-D; its shape is {indices.shape}"
        )
    if not table.ndim or (offsets and indices.ndim != 1):
        raise bad_value(
            f"table must have rows and indices must be one-dimensional, not of shapes "
            f"{table.shape} and {indices.shape}"
        )
    if weights is not None and weights.shape != indices.shape:
        raise bad_value(f"weights has shape {weights.shape}, but indices has {indices.shape}")
    for each in statistics:
        require_exact(each, indices.size)
    bags = segments_of(offsets, indices.size, mode == "raise") if offsets else None
    bounds = bounds_for(mode, "gather_reduce", "indices")
    bounds = checked_bounds(table, on_axis(table.shape, indices.shape, 0), (indices,), bounds)
    picks = Picks(indices, weights, bounds, _product_dtype(rows_dtype, weights, statistics))
    return tuple(reduce_bags(table, picks, bags, statistics))
