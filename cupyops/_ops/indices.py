"""Index arrays: taking them in, checking their range, and making them from masks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cupyops._core.dtypes import INT32, INT64
from cupyops._core.options import Bounds
from cupyops._core.selection import Selection, whole
from cupyops._ops.keys import Key, out_of_bounds
from cupyops._planning.common.scan import plan_extremes
from cupyops._planning.masks.compaction import plan_positions, plan_ranks, tile_count
from cupyops._runtime.backend import Array, Backend
from cupyops._runtime.operands import Scalar, layout_of, operand


def integers(
    backend: Backend | None, value: Any, name: str, error: type[Exception] = TypeError
) -> Array:
    """An argument that must hold integers. Booleans count as 0 and 1, as `numpy.take` has it."""
    array = operand(backend, value, name)
    if array.dtype.kind in "biu":
        return array
    if isinstance(value, list | tuple | range) and array.size == 0:
        return operand(backend, value, name, INT64)
    raise error(f"{name} must be integers, not dtype {array.dtype}")


def cast_indices(backend: Backend | None, value: Any, name: str) -> Array:
    """As `integers`, for `take`, `put` and `reduceat`: NumPy casts their lists, but no array."""
    array = operand(backend, value, name)
    if array.dtype.kind in "biu":
        return array
    if isinstance(value, list | tuple | range | float):
        array = operand(backend, value, name, INT64)
    return array if array.dtype == INT64 else integers(backend, value, name)


def extremes(backend: Backend | None, indices: Array) -> tuple[int, int]:
    """The least and the greatest of a non-empty integer array. Synchronises."""
    if backend is None:
        return int(indices.min()), int(indices.max())
    plan = plan_extremes(backend.spec, layout_of(indices))
    dtype = np.dtype(np.uint64) if indices.dtype.kind == "u" else INT64
    pairs = backend.temporary((plan.launches[0].grid, 2), dtype)
    backend.prepare(plan, indices, pairs)
    return extremes(None, backend.download(pairs))


def require_in_range(
    backend: Backend | None,
    array: Array,
    selection: Selection,
    indices: Sequence[Array],
    mode: Bounds,
) -> None:
    """Make the checks that `mode` asks for. Only "raise" looks at the indices."""
    if mode == "raise":
        for lookup, index in zip(selection.lookups, indices, strict=True):
            size = lookup.size(array.shape)
            for value in extremes(backend, index) if index.size else ():
                if not -size <= value < size:
                    raise out_of_bounds(value, lookup.label, size)
    elif not array.size and mode in ("wrap", "clip") and 0 not in selection.shape:
        axis = next(each.label for each in selection.lookups if not each.size(array.shape))
        raise IndexError(f"cannot do a non-empty take from or put into axis {axis}, which is empty")


def ranks(backend: Backend, mask: Array) -> Array:
    """What the mask kernels need to number the true elements."""
    result = backend.temporary((tile_count(backend.spec, mask.size) + 1,), INT64)
    backend.prepare(plan_ranks(backend.spec, layout_of(mask)), None, None, mask, result)
    return result


def count_true(backend: Backend, mask: Array) -> tuple[int, Array]:
    """The number of true elements, and their `ranks`. Synchronises."""
    if not mask.size:
        return 0, None
    found = ranks(backend, mask)
    if isinstance(mask, Scalar):
        return int(bool(mask.data)), found
    return int(backend.download(backend.view(found, (-1,)))), found


def true_positions(backend: Backend | None, mask: Array) -> Array:
    if backend is None:
        return np.flatnonzero(mask)
    count, found = count_true(backend, mask)
    dtype = INT32 if mask.size <= backend.spec.max_narrow_offset else INT64
    positions = backend.temporary((count,), dtype)
    if count:
        plan = plan_positions(backend.spec, dtype, layout_of(mask))
        backend.prepare(plan, None, positions, mask, found)
    return positions


def without_masks(backend: Backend | None, key: Key) -> tuple[Selection, list[Array]]:
    """A key's selection and index arrays, with each mask replaced by its true positions."""
    if not key.arrays:
        return whole(key.view.shape), []
    indices, shapes = [], []
    for array in key.arrays:
        indices.append(true_positions(backend, array) if array.dtype.kind == "b" else array)
        shapes.append(indices[-1].shape)
    return key.selection(*shapes), indices
