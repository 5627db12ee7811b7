"""Scatters over Dask arrays, and the drop-in on Dask workers. Needs the `dask` extra.

Functions that work chunk by chunk need nothing from here: pass them to `map_blocks`.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

import cupyops
from cupyops._core.dtypes import COMPLEX128, FLOAT32, FLOAT64, HALVES, INT64, DType, is_inexact
from cupyops._core.layout import require_broadcast
from cupyops._core.options import Mode, is_deterministic, write_mode

try:
    import dask.array
    from dask.delayed import delayed
    from distributed import WorkerPlugin
except ImportError as error:
    raise ImportError("cupyops.dask needs Dask; install cupyops with the dask extra") from error

__all__ = ["Plugin", "bincount", "scatter_add"]

da: Any = dask.array  # most of which has no annotations

_FAN_IN = 4  # partial results that one task adds up, and so must hold at once


class Plugin(WorkerPlugin):
    """Calls `install` on every worker, present and future: `client.register_plugin(Plugin())`."""

    name = "cupyops"

    def __init__(self, indexing: bool = True) -> None:
        self.indexing = indexing

    def setup(self, worker: object) -> None:
        cupyops.install(self.indexing)

    def teardown(self, worker: object) -> None:
        cupyops.uninstall()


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
    a, slices = _as_dask(a), _index_vector(slices, "slices", "iu")
    if not a.ndim:
        raise IndexError("a is 0-dimensional, so it has no rows to add to")
    mode, deterministic = write_mode(mode), is_deterministic(deterministic)
    dtype = _summing_dtype(a.dtype, accumulate, deterministic)
    arrays, indices = [a, slices], slices.to_delayed()
    if np.isscalar(value):
        values = [np.asarray(value, dtype)] * len(indices)
    else:
        arrays.append(value := _as_dask(value))
        require_broadcast(value.shape, (len(slices), *a.shape[1:]), "value")
        if value.ndim == a.ndim and len(value) != 1:
            values = _chunks_like(value, slices)
        else:
            values = [_whole(value)] * len(indices)
    like = _device_meta(arrays)
    partials = [
        delayed(_partial_scatter)(like, a.shape, dtype, *pair, mode, deterministic)
        for pair in zip(indices, values, strict=True)
    ]
    result = delayed(_add_rounded)(_whole(a), _tree_sum(partials))
    return _from_delayed(result, a.shape, a.dtype, like)


def bincount(
    x: Any, weights: Any = None, minlength: int | None = None, *, length: int | None = None
) -> Any:
    """`cupyops.bincount` of a chunked vector, as a Dask array of one chunk.

    Without `length`, the result's size is unknown until it is computed.

    >>> import dask.array as da, numpy as np, cupyops.dask
    >>> cupyops.dask.bincount(da.from_array(np.array([1, 0, 3, 1]), chunks=2)).compute()
    array([1, 2, 0, 1])
    """
    x = _index_vector(x, "x", "biu")
    for name, size in (("minlength", minlength), ("length", length)):
        if size is not None and operator.index(size) < 0:
            raise ValueError(f"{name} must not be negative, but is {size}")
    arrays, chunks = [x], x.to_delayed()
    dtype, weight_chunks = INT64, [None] * len(chunks)
    if weights is not None:
        arrays.append(weights := _as_dask(weights))
        if weights.shape != x.shape:
            raise ValueError(f"weights has shape {weights.shape}, but x has shape {x.shape}")
        dtype = COMPLEX128 if weights.dtype.kind == "c" else FLOAT64
        weight_chunks = _chunks_like(weights, x)
    like = _device_meta(arrays)
    partials = [
        delayed(_partial_bincount)(like, dtype, *pair, minlength, length)
        for pair in zip(chunks, weight_chunks, strict=True)
    ]
    shape = (np.nan if length is None else length,)
    return _from_delayed(_tree_sum(partials), shape, dtype, like)


# ---- Building the graph ----


def _as_dask(array: Any) -> Any:
    if isinstance(array, da.Array):
        return array
    return da.from_array(array if hasattr(array, "dtype") else np.asarray(array), chunks=-1)


def _index_vector(array: Any, name: str, kinds: str) -> Any:
    array = _as_dask(array)
    if array.dtype.kind not in kinds:
        raise TypeError(f"{name} must hold integers, not {array.dtype}")
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not {array.ndim}")
    return array


def _summing_dtype(dtype: DType, accumulate: Any, deterministic: bool) -> DType:
    if accumulate is None:
        return FLOAT32 if deterministic and dtype in HALVES else dtype
    if np.dtype(accumulate) not in (FLOAT32, FLOAT64):
        raise TypeError(f"accumulate must be float32 or float64, not {np.dtype(accumulate)}")
    return np.promote_types(dtype, accumulate) if is_inexact(dtype) else dtype


def _whole(array: Any) -> Any:
    return array.rechunk(-1).to_delayed().item()


def _chunks_like(array: Any, indices: Any) -> list[Any]:
    """The pieces of `array`, along its first axis, that go with each chunk of `indices`."""
    return list(array.rechunk((indices.chunks[0], *[-1] * (array.ndim - 1))).to_delayed().flat)


def _device_meta(arrays: Sequence[Any]) -> Any:
    """An empty array of the kind to work in: on the GPU if any input is."""
    metas = [da.utils.meta_from_array(array) for array in arrays]
    return next((meta for meta in metas if not isinstance(meta, np.ndarray)), metas[0])


def _tree_sum(parts: list[Any]) -> Any:
    """The tree's shape, and so the order of the sum, depends only on the number of parts."""
    while len(parts) > 1:
        starts = range(0, len(parts), _FAN_IN)
        parts = [delayed(_add)(*parts[start : start + _FAN_IN]) for start in starts]
    return parts[0]


def _from_delayed(result: Any, shape: tuple[float, ...], dtype: DType, like: Any) -> Any:
    return da.from_delayed(result, shape, meta=da.utils.meta_from_array(like, len(shape), dtype))


# ---- The tasks. None changes its arguments, so Dask may run one again. ----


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


def _add(*parts: Any) -> Any:
    """The sum of arrays that may differ in length."""
    longest, *others = sorted(parts, key=len, reverse=True)
    total = longest.copy()
    for part in others:
        total[: len(part)] += part
    return total


def _add_rounded(a: Any, total: Any) -> Any:
    return (np.asarray(a, total.dtype, like=total) + total).astype(a.dtype, copy=False)
