"""Builds task graphs that make a partial result for each chunk and merge those in a tree.

No task changes its arguments, so Dask may run one again.
"""

from collections.abc import Callable, Sequence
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


def whole(array: Any) -> Any:
    return array.rechunk(-1).to_delayed().item()


def chunks_like(array: Any, indices: Any) -> list[Any]:
    """The pieces of `array`, along its first axis, that go with each chunk of `indices`."""
    return list(array.rechunk((indices.chunks[0], *[-1] * (array.ndim - 1))).to_delayed().flat)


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


def _add(*parts: Any) -> Any:
    """The sum of arrays that may differ in length."""
    longest, *others = sorted(parts, key=len, reverse=True)
    total = longest.copy()
    for part in others:
        total[: len(part)] += part
    return total
