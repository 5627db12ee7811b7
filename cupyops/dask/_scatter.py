"""`scatter_add` and `bincount` over chunked indices. Needs the `dask` extra."""

import math
import operator
from typing import Any

import numpy as np
from dask.delayed import delayed

import cupyops
from cupyops._core.dtypes import COMPLEX128, FLOAT32, FLOAT64, HALVES, INT64, DType, is_inexact
from cupyops._core.layout import require_broadcast
from cupyops._core.options import Mode, is_deterministic, write_mode
from cupyops.dask._graphs import (
    aligned_weights,
    as_dask,
    chunks_like,
    device_meta,
    from_delayed,
    index_vector,
    tree_sum,
    whole,
)


def scatter_add(
    a: Any,
    slices: Any,
    value: Any,
    *,
    mode: Mode | None = None,
    deterministic: bool | None = None,
    accumulate: Any = None,
) -> Any:
    """`a` with `value` added at the rows `slices`, as a new Dask array of one chunk.

    `slices` is a chunked vector of integers, and `value` broadcasts to `(len(slices),
    *a.shape[1:])`. Each chunk makes a partial result of the shape of `a`, which must fit one
    worker. Options left at None take the caller's defaults, not the workers'.

    `accumulate` is as in `cupyops.scatter_add`. For `mode` and `deterministic`, see
    `help(cupyops)`.

    >>> import dask.array as da, numpy as np, cupyops.dask
    >>> rows = da.from_array(np.array([0, 2, 2, 0, 2]), chunks=2)
    >>> cupyops.dask.scatter_add(np.zeros(3), rows, 1.0).compute()
    array([2., 0., 3.])
    """
    a, slices = as_dask(a), index_vector(slices, "slices", "iu")
    if not a.ndim:
        raise IndexError("a is 0-dimensional, so it has no rows to add to")
    mode, deterministic = write_mode(mode), is_deterministic(deterministic)
    if mode == "check":  # whose late error would reach some other task, or none
        mode = "raise"
    dtype = _summing_dtype(a.dtype, accumulate)
    arrays, indices, target = [a, slices], slices.to_delayed(), whole(a)
    if np.isscalar(value):
        values = [np.asarray(value, dtype)] * len(indices)
    else:
        arrays.append(value := as_dask(value))
        values = _values_by_chunk(value, slices, a.shape[1:])
    like, shape = device_meta(arrays), target.shape if math.isnan(a.size) else a.shape
    partials = [
        delayed(_partial_scatter)(like, shape, dtype, *pair, mode, deterministic)
        for pair in zip(indices, values, strict=True)
    ]
    result = delayed(_add_rounded)(target, tree_sum(partials))
    return from_delayed(result, a.shape, a.dtype, like)


def bincount(
    x: Any, weights: Any = None, minlength: int | None = None, *, length: int | None = None
) -> Any:
    """`cupyops.bincount` of a chunked vector, as a Dask array of one chunk.

    Without `length`, the result's size is unknown until it is computed.

    `x`, `weights` and `minlength` are as in `cupyops.bincount`.

    >>> import dask.array as da, numpy as np, cupyops.dask
    >>> cupyops.dask.bincount(da.from_array(np.array([1, 0, 3, 1]), chunks=2)).compute()
    array([1, 2, 0, 1])
    """
    x = index_vector(x, "x", "biu")
    for name, size in (("minlength", minlength), ("length", length)):
        if size is not None and operator.index(size) < 0:
            raise ValueError(f"{name} must not be negative, but is {size}")
    arrays, chunks = [x], x.to_delayed()
    dtype, weight_chunks = INT64, [None] * len(chunks)
    if weights is not None:
        arrays.append(weights := as_dask(weights))
        dtype = COMPLEX128 if weights.dtype.kind == "c" else FLOAT64
        weight_chunks = aligned_weights(weights, x)
    like = device_meta(arrays)
    partials = [
        delayed(_partial_bincount)(like, dtype, *pair, minlength, length)
        for pair in zip(chunks, weight_chunks, strict=True)
    ]
    shape = (np.nan if length is None else length,)
    return from_delayed(tree_sum(partials), shape, dtype, like)


def _values_by_chunk(value: Any, slices: Any, row: tuple[int, ...]) -> list[Any]:
    """What to add at each chunk of `slices`."""
    shape = (*slices.shape, *row)
    if not math.isnan(value.size + sum(shape)):  # or else the tasks check it
        require_broadcast(value.shape, shape, "value")
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = value[0]
    if value.ndim < len(shape) or value.shape[0] == 1:
        return [whole(value)] * slices.npartitions
    pairs = zip(slices.to_delayed(), chunks_like(value, slices, "slices and value"), strict=True)
    if math.isnan(slices.size + value.shape[0]) and slices.npartitions > 1:
        return [delayed(_one_row_each)(*pair) for pair in pairs]
    return [rows for _, rows in pairs]


def _summing_dtype(dtype: DType, accumulate: Any) -> DType:
    if accumulate is None:  # a chunk's terms may be added one by one, too many for float32
        return FLOAT64 if dtype in HALVES else dtype
    if np.dtype(accumulate) == dtype:
        return dtype
    if np.dtype(accumulate) not in (FLOAT32, FLOAT64):
        raise TypeError(f"accumulate must be float32 or float64, not {np.dtype(accumulate)}")
    return np.promote_types(dtype, accumulate) if is_inexact(dtype) else dtype


# ---- The tasks ----


def _one_row_each(indices: Any, rows: Any) -> Any:
    """A chunk that happens to have one row must not be broadcast."""
    if len(rows) != len(indices):
        raise ValueError(
            f"a chunk of slices has length {len(indices)}, but that of value has {len(rows)}; "
            "call their compute_chunk_sizes()"
        )
    return rows


def _partial_scatter(
    like: Any,
    shape: tuple[int, ...],
    dtype: DType,
    indices: Any,
    value: Any,
    mode: Mode,
    deterministic: bool,
) -> Any:
    partial = np.zeros(shape, dtype, like=like)
    cupyops.scatter_add(partial, indices, value, mode=mode, deterministic=deterministic)
    return partial


def _partial_bincount(
    like: Any, dtype: DType, x: Any, weights: Any, minlength: int | None, length: int | None
) -> Any:
    counts = cupyops.bincount(np.asarray(x, like=like), weights, minlength, length=length)
    return counts.astype(dtype, copy=False)  # an empty chunk gives integers, even with weights


def _add_rounded(a: Any, total: Any) -> Any:
    return (np.asarray(a, total.dtype, like=total) + total).astype(a.dtype, copy=False)
