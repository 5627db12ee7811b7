"""Builds task graphs that make a partial result for each chunk and merge those in a tree.

No task changes its arguments, so Dask may run one again.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import dask.array
import numpy as np
from dask.delayed import delayed

from cupyops._core.dtypes import DType

da: Any = dask.array  # most of which has no annotations

_FAN_IN = 4  # partial results that one task merges, and so must hold at once


def as_dask(array: Any) -> Any:
    if isinstance(array, da.Array):
        return array
    return da.from_array(array if hasattr(array, "dtype") else np.asarray(array), chunks=-1)


def index_vector(array: Any, name: str, kinds: str) -> Any:
    array = as_dask(array)
    if array.dtype.kind not in kinds:
        raise TypeError(f"{name} must hold integers, not {array.dtype}")
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not {array.ndim}")
    return array


def may_equal(a: Sequence[float], b: Sequence[float]) -> bool:
    """Of two shapes, in which NaN is a length that is unknown, as it is after a filter."""
    return len(a) == len(b) and all(m == n or math.isnan(m + n) for m, n in zip(a, b, strict=True))


def joined(array: Any, axes: Iterable[int]) -> Any:
    """`array` with one chunk along each of `axes`."""
    for axis in axes:
        if not math.isnan(array.shape[axis]):
            array = array.rechunk({axis: -1})
        elif array.numblocks[axis] > 1:  # which `rechunk` refuses
            before = tuple(range(array.ndim))
            after = (*before[:axis], array.ndim, *before[axis + 1 :])
            layout = {"new_axes": {array.ndim: np.nan}, "concatenate": True, "meta": array._meta}
            array = da.blockwise(_same, after, array, before, **layout)
    return array


def whole(array: Any) -> Any:
    return joined(array, range(array.ndim)).to_delayed().item()


def aligned(array: Any, chunks: Sequence[Sequence[float]], names: str) -> Any:
    """`array` in `chunks` along its first axes.

    Chunks of unknown size are paired in order, as Dask pairs them, and tasks must compare them.
    """
    for axis, lengths in enumerate(chunks):
        if not math.isnan(array.shape[axis] + sum(lengths)):
            array = array.rechunk({axis: lengths})
        elif array.numblocks[axis] != len(lengths):
            raise ValueError(
                f"{names} differ in their numbers of chunks, and the sizes are unknown; "
                "call their compute_chunk_sizes()"
            )
    return array


def chunks_like(array: Any, indices: Any, names: str) -> list[Any]:
    """The pieces of `array`, along its first axis, that go with each chunk of `indices`."""
    rows = aligned(array, indices.chunks, names)
    return list(joined(rows, range(1, array.ndim)).to_delayed().flat)


def aligned_weights(weights: Any, x: Any) -> list[Any]:
    """The weights of each chunk of `x`."""
    if not may_equal(weights.shape, x.shape):
        raise ValueError(f"weights has shape {weights.shape}, but x has shape {x.shape}")
    return list(aligned(weights, x.chunks, "x and weights").to_delayed().flat)


def device_meta(arrays: Sequence[Any]) -> Any:
    """An empty array of the kind to work in: on the GPU if any input is."""
    metas = [da.utils.meta_from_array(array) for array in arrays]
    return next((meta for meta in metas if not isinstance(meta, np.ndarray)), metas[0])


def tree_merge(merge: Callable[..., Any], parts: list[Any]) -> Any:
    """Merges neighbours, in order. The tree's shape depends only on the number of parts."""
    while len(parts) > 1:
        starts = range(0, len(parts), _FAN_IN)
        parts = [delayed(merge)(*parts[start : start + _FAN_IN]) for start in starts]
    return parts[0]


def tree_sum(parts: list[Any]) -> Any:
    return tree_merge(_add, parts)


def from_delayed(result: Any, shape: tuple[float, ...], dtype: DType, like: Any) -> Any:
    return da.from_delayed(result, shape, meta=np.empty((0,) * len(shape), dtype, like=like))


def _same(array: Any) -> Any:
    return array


def _add(*parts: Any) -> Any:
    """The sum of arrays that may differ in length."""
    longest, *others = sorted(parts, key=len, reverse=True)
    total = longest.copy()
    for part in others:
        total[: len(part)] += part
    return total
