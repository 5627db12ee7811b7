"""Embedding bags: reductions over rows that are picked from a table."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from cupyops._core.arguments import one_of, optional_dtype
from cupyops._core.dtypes import DType, is_inexact
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.operations import EXTREMES, Op
from cupyops._core.options import Bounds, Mode, bounds_for, read_mode
from cupyops._core.segments import Segments
from cupyops._core.selection import on_axis
from cupyops._core.statistics import TOTALS, result_dtype
from cupyops._host import segments as host
from cupyops._ops.checks import checked_bounds
from cupyops._ops.copying import copy_into, empty, flattened
from cupyops._ops.grouping import Given, given_segments, segments_of
from cupyops._ops.indices import integers
from cupyops._planning.segments.merge_path import SegmentBounds
from cupyops._planning.segments.plans import Bags, plan_segments
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array, optional_operand
from cupyops._runtime.tracing import Array, Traced, host_path

Reduce: TypeAlias = Literal["sum", "mean", "max", "min", "prod"]


def gather_reduce(
    table: Any,
    indices: Any,
    offsets: Any = None,
    *,
    weights: Any = None,
    reduce: Reduce = "sum",
    dtype: DTypeLike | None = None,
    mode: Mode | None = None,
) -> Array:
    """Reduce `table[indices[offsets[i]:offsets[i + 1]]]` for every bag `i`, with no gathered copy.

    `weights` scales each picked row. Under `mode="fill"` an index out of range picks zeros.
    Indices before the first offset or past the last belong to no bag. With no `offsets`, each row
    of two-dimensional `indices` is a bag. Sums and products of integers have 64 bits, as NumPy's
    do, unless `dtype` names another dtype.

    >>> gather_reduce([[1, 2], [10, 20]], [0, 1, 1], [0, 2, 3])
    array([[11, 22],
           [10, 20]])
    >>> gather_reduce([1, 10, 100], [[0, 1], [2, 2]])
    array([ 11, 200])
    """
    table, reduce = main_array(table, "table"), one_of(reduce, tuple(TOTALS), "reduce")
    indices, weights = integers(indices, "indices"), optional_operand(weights, "weights")
    bags = None if offsets is None else given_segments("gather_reduce", offsets=offsets)
    asked_for = None if dtype is None else optional_dtype(dtype, "dtype")
    return _gather_reduce(table, indices, bags, weights, reduce, asked_for, read_mode(mode))


def _weighted_dtype(table: DType, weights: Array | None) -> DType:
    """That of the scaled rows. Integers are promoted as in NumPy, but never to floats."""
    if weights is None or is_inexact(table) or is_inexact(weights.dtype):
        return table
    promoted = np.promote_types(table, weights.dtype)
    return table if is_inexact(promoted) else promoted


@operation
def _gather_reduce(
    table: Array,
    indices: Array,
    offsets: Given | None,
    weights: Array,
    reduce: Reduce,
    asked_for: DType | None,
    mode: Mode,
) -> Array:
    op, mean = TOTALS[reduce], reduce == "mean"
    rows_dtype = _weighted_dtype(table.dtype, weights)
    dtype = result_dtype(reduce, rows_dtype, asked_for)
    if offsets is None and indices.ndim != 2:
        raise bad_value(
            f"give offsets, not None, unless indices is 2-D; its shape is {indices.shape}"
        )
    if not table.ndim or (offsets and indices.ndim != 1):
        raise bad_value(
            f"table must have rows and indices must be one-dimensional, not of shapes "
            f"{table.shape} and {indices.shape}"
        )
    if weights is not None:
        if weights.shape != indices.shape:
            raise bad_value(f"weights has shape {weights.shape}, but indices has {indices.shape}")
        if (weights.dtype.kind == "c" and dtype.kind != "c") or (
            is_inexact(weights.dtype) and not is_inexact(dtype)
        ):
            raise bad_type(f"weights of dtype {weights.dtype} cannot scale a {dtype} result")
    bags = segments_of(offsets, indices.size, mode == "raise") if offsets else None
    picks, bounds = (
        on_axis(table.shape, indices.shape, 0),
        bounds_for(mode, "gather_reduce", "indices"),
    )
    bounds = checked_bounds(table, picks, (indices,), bounds)
    if op in EXTREMES and not is_inexact(dtype) and not np.can_cast(rows_dtype, dtype):
        # A cast that wraps changes the order, so it comes after the comparisons.
        winners = _reduce_bags(table, indices, weights, bags, op, mean, rows_dtype, bounds)
        return copy_into(empty(table, winners.shape, dtype), winners)
    return _reduce_bags(table, indices, weights, bags, op, mean, dtype, bounds)


@host_path(host.reduce_bags)
def _reduce_bags(
    table: Traced,
    indices: Traced,
    weights: Traced | None,
    bags: Segments | None,
    op: Op,
    mean: bool,
    dtype: DType,
    mode: Bounds,
) -> Traced:
    trace, offsets = table.trace, bags.array if bags else None
    bounds = (
        SegmentBounds("offsets", offsets.layout)
        if offsets
        else SegmentBounds("rows", indices.layout)
    )
    result = trace.empty((bags.size if bags else indices.shape[0], *table.shape[1:]), dtype)
    weights = flattened(weights, indices.shape) if weights else None
    indices = flattened(indices, indices.shape)
    picks = Bags(indices.layout, None if weights is None else weights.layout, mode)
    plan = plan_segments(trace.spec, op, mean, 0, result.layout, table.layout, bounds, picks)
    trace.run(plan, result, table, offsets, indices, weights)
    return result
