"""Reads and writes by a condition: `compress`, `extract`, `place` and `putmask`."""

import math
from typing import Any

import numpy as np

from cupyops._core.arguments import optional_integer
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.subscript import on_axis
from cupyops._ops.steps.access import read, read_masked, values_for, write_cyclic
from cupyops._ops.steps.indices import count_true, true_positions
from cupyops._ops.steps.keys import Key
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array, operand, output_array, target_array
from cupyops._runtime.tracing import Array, Traced, host_path


def compress(condition: Any, a: Any, axis: int | None = None, out: Any = None) -> Array:
    """The slices of `a` along `axis` where the one-dimensional `condition` is true. Synchronises.

    For `axis` and `out`, see `help(cupyops)`.

    >>> compress([True, False, True], [[1, 2, 3], [4, 5, 6]], axis=1)
    array([[1, 3],
           [4, 6]])
    """
    a, condition = main_array(a, "a"), operand(condition, "condition")
    if condition.ndim != 1:
        raise bad_value(f"condition must be a 1-d array, not of shape {condition.shape}")
    out = None if out is None else output_array(out, a)
    return _select(a, condition, optional_integer(axis, "axis"), out)


def extract(condition: Any, a: Any) -> Array:
    """The elements of `a` where `condition` is true, both taken flat. Synchronises.

    >>> extract([[0, 1], [1, 0]], [[1, 2], [3, 4]])
    array([2, 3])
    """
    return _select(main_array(a, "a"), operand(condition, "condition"), None, None)


@operation
def _select(a: Array, condition: Array, axis: int | None, out: Array) -> Array:
    """The slices along `axis` where the flattened condition holds."""
    ((start, stop, end, label),) = on_axis(a.shape, (0,), axis).lookups
    if isinstance(a, Traced) and condition.size <= math.prod(a.shape[start:stop]):
        return read_masked(Key(a, [condition], ((start, stop, label),), end - 1), out)
    # A condition that is too long is an error only if it holds past the end.
    positions = true_positions(condition)
    return read(a, on_axis(a.shape, positions.shape, axis), (positions,), "raise", out=out)


def place(arr: Any, mask: Any, vals: Any) -> None:
    """Write the first, second, ... of `vals`, repeated as needed, where `mask` is true.

    `arr` is changed in place, and `mask` has as many elements as it has.

    >>> a = np.arange(5)
    >>> place(a, a > 1, [-1, -2])
    >>> a
    array([ 0,  1, -1, -2, -1])
    """
    arr, vals = values_for(target_array(arr, "arr"), vals, "vals")
    _write_where(arr, operand(mask, "mask"), vals, True)


def putmask(a: Any, mask: Any, values: Any) -> None:
    """`a.flat[n] = values.flat[n]` where `mask.flat[n]` is true; `values` repeats as needed.

    >>> a = np.arange(5)
    >>> putmask(a, a > 1, [-1, -2])
    >>> a
    array([ 0,  1, -1, -2, -1])
    """
    a = target_array(a, "a")
    if hasattr(values, "dtype") and not isinstance(values, np.generic):  # an array
        dtype = (values := operand(values, "values")).dtype
        if not np.can_cast(dtype, a.dtype):
            raise bad_type(f"cannot cast values from {dtype} to {a.dtype} by the rule 'safe'")
    a, values = values_for(a, values, "values")
    _write_where(a, operand(mask, "mask"), values, False)


@operation
def _write_where(a: Array, mask: Array, values: Array, by_rank: bool) -> None:
    if mask.size != a.size:
        raise bad_value(f"mask and data must be the same size, not {mask.size} and {a.size}")
    if values.size and a.size:
        write_cyclic(a, values, mask, by_rank)
    elif by_rank and _any(mask):
        raise bad_value("cannot insert from an empty array: vals has no elements")


@host_path(np.any)
def _any(mask: Traced) -> bool:
    return bool(count_true(mask)[0])
