"""`scatter_add` and `bincount` over chunked indices. Needs the `dask` extra."""

import operator
from typing import Any

import numpy as np
from dask.delayed import delayed

import cupyops
from cupyops._core.dtypes import COMPLEX128, FLOAT32, FLOAT64, HALVES, INT64, DType, is_inexact
from cupyops._core.layout import require_broadcast
from cupyops._core.options import Mode, is_deterministic, write_mode
from cupyops.dask._graphs import (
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

    >>> import dask.array as da, numpy as np, cupyops.dask
    >>> rows = da.from_array(np.array([0, 2, 2, 0, 2]), chunks=2)
    >>> cupyops.dask.scatter_add(np.zeros(3), rows, 1.0).compute()
    array([2., 0., 3.])
    """
    a, slices = as_dask(a), index_vector(slices, "slices", "iu")
    if not a.ndim:
        raise IndexError("a is 0-dimensional, so it has no rows to add to")
    mode, deterministic = write_mode(mode), is_deterministic(deterministic)
    dtype = _summing_dtype(a.dtype, accumulate, deterministic)
    arrays, indices = [a, slices], slices.to_delayed()
    if np.isscalar(value):
        values = [np.asarray(value, dtype)] * len(indices)
    else:
        arrays.append(value := as_dask(value))
        require_broadcast(value.shape, (len(slices), *a.shape[1:]), "value")
        if value.ndim == a.ndim and len(value) != 1:
            values = chunks_like(value, slices)
        else:
            values = [whole(value)] * len(indices)
    like = device_meta(arrays)
    partials = [
        delayed(_partial_scatter)(like, a.shape, dtype, *pair, mode, deterministic)
        for pair in zip(indices, values, strict=True)
    ]
    result = delayed(_add_rounded)(whole(a), tree_sum(partials))
    return from_delayed(result, a.shape, a.dtype, like)


def bincount(
    x: Any, weights: Any = None, minlength: int | None = None, *, length: int | None = None
) -> Any:
    """`cupyops.bincount` of a chunked vector, as a Dask array of one chunk.

    Without `length`, the result's size is unknown until it is computed.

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
        if weights.shape != x.shape:
            raise ValueError(f"weights has shape {weights.shape}, but x has shape {x.shape}")
        dtype = COMPLEX128 if weights.dtype.kind == "c" else FLOAT64
        weight_chunks = chunks_like(weights, x)
    like = device_meta(arrays)
    partials = [
        delayed(_partial_bincount)(like, dtype, *pair, minlength, length)
        for pair in zip(chunks, weight_chunks, strict=True)
    ]
    shape = (np.nan if length is None else length,)
    return from_delayed(tree_sum(partials), shape, dtype, like)


def _summing_dtype(dtype: DType, accumulate: Any, deterministic: bool) -> DType:
    if accumulate is None:
        return FLOAT32 if deterministic and dtype in HALVES else dtype
    if np.dtype(accumulate) not in (FLOAT32, FLOAT64):
        raise TypeError(f"accumulate must be float32 or float64, not {np.dtype(accumulate)}")
    return np.promote_types(dtype, accumulate) if is_inexact(dtype) else dtype


# ---- The tasks ----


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
