"""Selection and assignment by a condition: `compress`, `extract`, `place` and `putmask`."""

import math
import operator
from typing import Any

import numpy as np

from cupyops._core.selection import on_axis
from cupyops._ops.access import read, read_masked, values_for, write_cyclic
from cupyops._ops.indices import count_true, ranks, true_positions
from cupyops._ops.keys import Key
from cupyops._runtime.backend import Array, Backend
from cupyops._runtime.operands import main_array, operand, target_array


def _select(
    backend: Backend | None, array: Array, condition: Array, axis: int | None, out: Any
) -> Array:
    """The slices along `axis` where the flattened condition holds."""
    ((start, stop, end, label),) = on_axis(array.shape, (0,), axis).lookups
    if backend is not None and condition.size <= math.prod(array.shape[start:stop]):
        return read_masked(backend, Key(array, [condition], ((start, stop, label),), end - 1), out)
    # A condition that is too long is an error only if it holds past the end.
    positions = true_positions(backend, condition)
    return read(
        backend,
        array,
        on_axis(array.shape, positions.shape, axis),
        (positions,),
        "raise",
        None,
        out,
    )


def compress(condition: Any, a: Any, axis: int | None = None, out: Any = None) -> Array:
    """The slices of `a` along `axis` where the one-dimensional `condition` is true. Synchronises.

    >>> compress([True, False, True], [[1, 2, 3], [4, 5, 6]], axis=1)
    array([[1, 3],
           [4, 6]])
    """
    backend, array = main_array(a, "a")
    mask = operand(backend, condition, "condition")
    if mask.ndim != 1:
        raise ValueError(f"condition must be a 1-d array, not of shape {mask.shape}")
    return _select(backend, array, mask, None if axis is None else operator.index(axis), out)


def extract(condition: Any, a: Any) -> Array:
    """The elements of `a` where `condition` is true, both taken flat. Synchronises.

    >>> extract([[0, 1], [1, 0]], [[1, 2], [3, 4]])
    array([2, 3])
    """
    backend, array = main_array(a, "a")
    return _select(backend, array, operand(backend, condition, "condition"), None, None)


def _mask_for(backend: Backend | None, array: Array, mask: Any) -> Array:
    flags = operand(backend, mask, "mask")
    if flags.size != array.size:
        raise ValueError(f"mask and data must be the same size, not {flags.size} and {array.size}")
    return flags


def place(arr: Any, mask: Any, vals: Any) -> None:
    """Write the first, second, ... of `vals`, repeated as needed, where `mask` is true.

    >>> a = np.arange(5)
    >>> place(a, a > 1, [-1, -2])
    >>> a
    array([ 0,  1, -1, -2, -1])
    """
    backend, array = target_array(arr, "arr")
    flags = _mask_for(backend, array, mask)
    values = values_for(backend, array.dtype, vals, "vals")
    if not values.size:
        if flags.any() if backend is None else count_true(backend, flags)[0]:
            raise ValueError("cannot insert from an empty array: vals has no elements")
    elif backend is None:
        positions = np.flatnonzero(flags)
        array.flat[positions] = np.resize(values, positions.size)
    elif array.size:
        found = ranks(backend, flags) if values.size > 1 else None
        write_cyclic(backend, array, values, flags, found)


def putmask(a: Any, mask: Any, values: Any) -> None:
    """`a.flat[n] = values.flat[n]` where `mask.flat[n]` is true; `values` repeats as needed.

    >>> a = np.arange(5)
    >>> putmask(a, a > 1, [-1, -2])
    >>> a
    array([ 0,  1, -1, -2, -1])
    """
    backend, array = target_array(a, "a")
    flags = _mask_for(backend, array, mask)
    given = values_for(backend, array.dtype, values, "values")
    dtype = values.dtype if isinstance(values, np.ndarray) else given.dtype
    if not np.can_cast(dtype, array.dtype):
        raise TypeError(f"cannot cast values from {dtype} to {array.dtype} by the rule 'safe'")
    if not given.size:
        return
    if backend is None:
        positions = np.flatnonzero(flags)
        array.flat[positions] = given.flat[positions % given.size]
    else:
        write_cyclic(backend, array, given, flags, None)
