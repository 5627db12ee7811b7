"""What indexing, scatters and segment reductions must give, in plain NumPy.

Every key is first turned into the flat position that each element of `a[key]` has in `a`, by
letting NumPy index an array of positions. Reads and writes then need only one dimension.
"""

import math

import numpy as np

from tests.support.arrays import FLOATS

NOWHERE = -1  # the position of an index that is filled, dropped or refused


def resolved(indices, size, mode):
    """Positions in [0, size) or NOWHERE, from Python integers, which cannot overflow."""
    indices = np.asarray(indices)
    exact = indices.astype(object).reshape(-1)
    if mode == "clip":
        positions = np.clip(exact, 0, size - 1)
    elif mode == "wrap":
        positions = exact % size
    else:
        positions = np.where((exact >= -size) & (exact < size), exact % size, NOWHERE)
    return positions.astype(np.int64).reshape(indices.shape)


def _axes_used(entry):
    if entry is None or entry is ...:
        return 0
    return np.ndim(entry) if np.asarray(entry).dtype == bool else 1


def positions_of(shape, key, mode="wrap"):
    """For each element of `a[key]`, its flat position in `a`, or NOWHERE."""
    key = list(key) if isinstance(key, tuple) else [key]
    skipped, axis = [], 0
    for i, entry in enumerate(key):
        if isinstance(entry, np.ndarray) and entry.dtype != bool:
            inside = resolved(entry, shape[axis], mode)
            key[i] = np.maximum(inside, 0)
            skipped.append((i, axis, inside == NOWHERE))
        axis += len(shape) - sum(map(_axes_used, key)) if entry is ... else _axes_used(entry)

    positions = np.array(np.arange(math.prod(shape)).reshape(shape)[tuple(key)])
    for i, axis, flags in skipped:
        # Carry the flags to the result's shape by looking them up in place of the indices.
        table = np.indices((*shape[:axis], 2, *shape[axis + 1 :]))[axis]
        positions[table[(*key[:i], flags.astype(int), *key[i + 1 :])] == 1] = NOWHERE
    return positions


def on_axis(indices, axis):
    """The key that `take` stands for, with a non-negative axis."""
    return (*[slice(None)] * axis, indices)


def along_axis(shape, indices, axis):
    """The key that `take_along_axis` stands for."""
    key = list(np.indices(shape, sparse=True))
    key[axis] = indices
    return tuple(key)


def gathered(a, key, mode="wrap", fill_value=0):
    positions = positions_of(a.shape, key, mode)
    return np.asarray(np.append(a, np.array(fill_value, a.dtype))[positions])


def _writes(shape, key, values, mode):
    positions = positions_of(shape, key, mode)
    kept = positions != NOWHERE
    return positions[kept], np.broadcast_to(values, positions.shape)[kept]


def assigned(a, key, values, mode="wrap", like=None):
    """`a` after `a[key] = values`. Of duplicates the last wins, or any that `like` holds whole."""
    positions, values = _writes(a.shape, key, np.asarray(values).astype(a.dtype), mode)
    result = a.flatten()
    result[positions] = values
    if like is not None:
        raw = f"V{a.dtype.itemsize}"
        won = like.flatten()[positions].view(raw) == values.view(raw)
        result[positions[won]] = values[won]
    return result.reshape(a.shape)


def _widened(array):
    return array.astype(np.float64 if array.dtype in FLOATS else array.dtype)


def scattered(op, a, key, values, mode="wrap"):
    """`a` after `op.at(a, key, values)`, with floats combined in float64 and rounded once."""
    result = _widened(a).flatten()
    positions, values = _writes(a.shape, key, np.asarray(values).astype(result.dtype), mode)
    with np.errstate(all="ignore"):
        getattr(np, op).at(result, positions, values)
        return result.astype(a.dtype).reshape(a.shape)


def ids_of(offsets, rows):
    """The segment of each row, or NOWHERE."""
    ids, offsets = np.full(rows, NOWHERE), offsets.astype(np.int64)
    ids[offsets[0] : offsets[-1]] = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    return ids


def segment_reduced(data, ids, count, reduce="sum"):
    """Along axis 0, with floats combined in float64 and rounded once."""
    dtype = np.float64 if reduce == "mean" and data.dtype.kind in "biu" else data.dtype
    if reduce in ("sum", "prod"):
        dtype = data[:0].sum().dtype
    data = _widened(data.astype(dtype))
    ufunc = {"max": np.maximum, "min": np.minimum, "prod": np.multiply}.get(reduce, np.add)
    result = np.full((count, *data.shape[1:]), reduce == "prod", data.dtype)
    with np.errstate(all="ignore"):
        for segment in np.unique(ids[(ids >= 0) & (ids < count)]):
            rows = data[ids == segment]
            total = ufunc.reduce(rows, dtype=data.dtype)
            result[segment] = total / len(rows) if reduce == "mean" else total
        return result.astype(dtype)
