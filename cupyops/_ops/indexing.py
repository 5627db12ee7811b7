"""Indexing by integers: `take`, `put`, their relatives, and NumPy's keys in full."""

import math
from typing import Any

import numpy as np

from cupyops._core.arguments import one_of, optional_integer
from cupyops._core.dtypes import BOOL, DType
from cupyops._core.errors import bad_index, bad_value
from cupyops._core.layout import Shape, broadcast_shapes
from cupyops._core.options import Bounds, Mode, bounds_for, is_deterministic, read_mode, write_mode
from cupyops._core.subscript import along_axis, among, on_axis
from cupyops._ops.steps.access import fill_bits, read, read_masked, values_for, write, write_masked
from cupyops._ops.steps.copying import copy_into, dense_copy, empty, require_output
from cupyops._ops.steps.indices import cast_indices, extremes, integers, without_masks
from cupyops._ops.steps.keys import given_key, parse
from cupyops._planning.common.plan import ceil_div
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import is_device_array, main_array, operand, output_array, target_array
from cupyops._runtime.tracing import Array, Traced, host_path


def take(
    a: Any,
    indices: Any,
    axis: int | None = None,
    out: Any = None,
    mode: Mode | None = None,
    *,
    fill_value: Any = None,
) -> Array:
    """The elements of `a` at `indices` along `axis`, or along the flattened array if it is None.

    `fill_value`, by default 0, is what an index out of range reads under "fill".

    For `axis`, `out` and `mode`, see `help(cupyops)`.

    >>> take([10, 20, 30], [2, 0, 7], mode="fill", fill_value=-1)
    array([30, 10, -1])
    """
    a, mode = main_array(a, "a"), read_mode(mode)
    fill = 0 if fill_value is None else fill_bits(fill_value, a.dtype, mode)
    out = None if out is None else output_array(out, a)
    return _take(
        a, cast_indices(indices, "indices"), optional_integer(axis, "axis"), mode, fill, out
    )


@operation
def _take(a: Array, indices: Array, axis: int | None, mode: Mode, fill: int, out: Array) -> Array:
    bounds = bounds_for(mode, "take", "indices")
    return read(a, on_axis(a.shape, indices.shape, axis), (indices,), bounds, fill, out)


def _along(indices: Any) -> Array:
    index = integers(indices, "indices", bad_index)
    if index.dtype == BOOL:
        raise bad_index("indices must be integers, not dtype bool")
    return index


def take_along_axis(
    a: Any,
    indices: Any,
    axis: int | None = -1,
    *,
    mode: Mode | None = None,
    fill_value: Any = None,
    out: Any = None,
) -> Array:
    """For each one-dimensional slice of `a` along `axis`, the elements at that slice's indices.

    `indices` has as many axes as `a`, and broadcasts with it along the others. `fill_value`, by
    default 0, is what an index out of range reads under "fill". For `axis`, `mode` and `out`, see
    `help(cupyops)`.

    >>> take_along_axis([[10, 20], [30, 40]], [[1], [0]], axis=1)
    array([[20],
           [30]])
    """
    a, axis, mode = main_array(a, "a"), optional_integer(axis, "axis"), read_mode(mode)
    out = None if out is None else output_array(out, a)
    return _take_along(a, _along(indices), axis, mode, fill_bits(fill_value, a.dtype, mode), out)


@operation
def _take_along(
    a: Array, indices: Array, axis: int | None, mode: Mode, fill: int, out: Array
) -> Array:
    bounds = bounds_for(mode, "take_along_axis", "indices")
    return read(a, along_axis(a.shape, indices.shape, axis), (indices,), bounds, fill, out)


@host_path(np.resize)
def _repeated(values: Traced, shape: Shape) -> Array:
    """The values, flat, repeated or cut to fill `shape`."""
    if values.shape == shape or values.size == 1:
        return values
    size = math.prod(shape)
    copies = dense_copy(values, shape=(ceil_div(size, values.size), *values.shape))
    return copies.reshape((copies.size,))[:size].reshape(shape)


def put(
    a: Any, ind: Any, v: Any, mode: Mode | None = None, *, deterministic: bool | None = None
) -> None:
    """Write `v`, repeated as needed, at the indices `ind` of the flattened array `a`.

    Of duplicate indices any one wins, or the last if `deterministic`.

    For `mode` and `deterministic`, see `help(cupyops)`.

    >>> a = np.zeros(4, int)
    >>> put(a, [0, 3, 9], [1, 2, 3], mode="drop")
    >>> a
    array([1, 0, 0, 2])
    """
    a, ind = target_array(a, "a"), cast_indices(ind, "ind")
    a, v = values_for(a, v, "v")
    _put(a, ind, v, write_mode(mode), is_deterministic(deterministic))


def _put_flat(a: Array, ind: Array, v: Array, bounds: Bounds, deterministic: bool) -> None:
    if v.size and ind.size:
        subscript = on_axis(a.shape, ind.shape, None)
        write(a, subscript, (ind,), _repeated(v, ind.shape), bounds, deterministic)


@operation
def _put(a: Array, ind: Array, v: Array, mode: Mode, deterministic: bool) -> None:
    _put_flat(a, ind, v, bounds_for(mode, "put", "ind"), deterministic)


def put_along_axis(
    arr: Any,
    indices: Any,
    values: Any,
    axis: int | None,
    *,
    mode: Mode | None = None,
    deterministic: bool | None = None,
) -> None:
    """Write `values` where `take_along_axis` would read.

    `arr` is changed in place. `indices` has its number of axes, and `values` broadcasts to them.
    For `axis`, `mode` and `deterministic`, see `help(cupyops)`.

    >>> a = np.zeros((2, 2), int)
    >>> put_along_axis(a, [[1], [0]], 7, axis=1)
    >>> a
    array([[0, 7],
           [7, 0]])
    """
    arr, indices, axis = target_array(arr, "arr"), _along(indices), optional_integer(axis, "axis")
    arr, values = values_for(arr, values, "values")
    _put_along(arr, indices, values, axis, write_mode(mode), is_deterministic(deterministic))


@operation
def _put_along(
    arr: Array, indices: Array, values: Array, axis: int | None, mode: Mode, deterministic: bool
) -> None:
    subscript = along_axis(arr.shape, indices.shape, axis)
    bounds = bounds_for(mode, "put_along_axis", "indices")
    if axis is None:
        _put_flat(arr, indices, values, bounds, deterministic)
    else:
        write(arr, subscript, (indices,), values, bounds, deterministic)


def getitem(a: Any, key: Any, *, mode: Mode | None = None, fill_value: Any = None) -> Array:
    """`a[key]` for any key that NumPy takes. A key without arrays gives a view.

    `mode` applies to index arrays; a plain integer out of range always raises.

    `fill_value`, by default 0, is what an index out of range reads under "fill". For `mode`, see
    `help(cupyops)`.

    >>> getitem(np.arange(12).reshape(3, 4), ([2, 0], slice(None, None, -2)))
    array([[11,  9],
           [ 3,  1]])
    """
    array, key, mode = main_array(a, "a"), given_key(key), read_mode(mode)
    if array is not a and isinstance(a, np.ndarray) and not parse(array, key).arrays:
        return np.asarray(a)[key]  # as `array` is a copy if `a` has the other byte order
    fill = 0 if fill_value is None else fill_bits(fill_value, array.dtype, mode)
    return _getitem(array, key, mode, fill)


@operation
def _getitem(a: Array, key: Any, mode: Mode, fill: int) -> Array:
    parsed = parse(a, key)
    if not parsed.arrays:
        return a[key]
    if parsed.suits_mask_kernels:
        return read_masked(parsed)
    return read(parsed.view, *without_masks(parsed), bounds_for(mode, "getitem", "key"), fill)


def setitem(
    a: Any, key: Any, value: Any, *, mode: Mode | None = None, deterministic: bool | None = None
) -> None:
    """`a[key] = value` for any key that NumPy takes.

    Of duplicate indices any one wins, or the last if `deterministic`.

    For `mode` and `deterministic`, see `help(cupyops)`.

    >>> a = np.arange(4)
    >>> setitem(a, a > 1, -1)
    >>> a
    array([ 0,  1, -1, -1])
    """
    a, key = target_array(a, "a"), given_key(key)
    a, value = values_for(a, value, "value")
    _setitem(a, key, value, write_mode(mode), is_deterministic(deterministic))


@operation
def _setitem(a: Array, key: Any, value: Array, mode: Mode, deterministic: bool) -> None:
    parsed = parse(a, key)
    if parsed.suits_mask_kernels:
        write_masked(parsed, value)
    else:
        bounds = bounds_for(mode, "setitem", "key")
        write(parsed.view, *without_masks(parsed), value, bounds, deterministic)


def choose(a: Any, choices: Any, out: Any = None, mode: Mode = "raise") -> Array:
    """At each position, the element of `choices[a]`. `a` and the choices broadcast together.

    As in NumPy, `mode` is "raise" (a `ValueError`), "wrap" or "clip".

    `choices` is a sequence of arrays, or one array with them along axis 0. For `out`, see
    `help(cupyops)`.

    >>> choose([1, 0, 1], [[1, 2, 3], [10, 20, 30]])
    array([10,  2, 30])
    """
    mode, a = one_of(mode, ("raise", "wrap", "clip"), "mode"), integers(a, "a")
    if not isinstance(choices, list | tuple):
        given = operand(choices, "choices")
        arrays, dtype = (given,), given.dtype
    elif not choices:
        raise bad_value("choices is empty")
    else:
        given = arrays = tuple([operand(choice, "choices") for choice in choices])
        # Python's scalars adapt to the other choices' dtype, as in NumPy.
        pairs = zip(choices, arrays, strict=True)
        dtype = np.result_type(
            *[c if type(c) in (int, float, complex) else x.dtype for c, x in pairs]
        )
    main = next(filter(is_device_array, (a, *arrays)), a)
    return _choose(main, a, given, dtype, None if out is None else output_array(out, main), mode)


@operation
def _choose(main: Array, a: Array, choices: Any, dtype: DType, out: Array, mode: Mode) -> Array:
    stack = _stacked(choices, dtype) if isinstance(choices, tuple) else choices
    if not stack.ndim or not stack.shape[0]:
        raise bad_value(f"choices of shape {stack.shape} has nothing to choose from")
    subscript = among(stack.shape, a.shape)
    require_output(out, subscript.shape)
    if out is not None and out.dtype != dtype:  # which NumPy and CuPy allow, but not in `take`
        stack = dense_copy(stack, out.dtype)
    for value in extremes(a) if mode == "raise" and a.size else ():
        if not 0 <= value < stack.shape[0]:
            raise ValueError(
                f"invalid entry {value} in choice array a: there are {stack.shape[0]} choices"
            )
    return read(stack, subscript, (a,), "clip" if mode == "clip" else "wrap", out=out)


def _stacked(choices: tuple[Array, ...], dtype: DType) -> Array:
    """The choices as one array, with the choice on axis 0."""
    shapes = [choice.shape for choice in choices]
    if (shape := broadcast_shapes(*shapes)) is None:
        raise bad_value(f"shape mismatch: choices of shapes {shapes} could not be broadcast")
    stack = empty(choices[0], (len(choices), *shape), dtype, is_result=False)
    for i, choice in enumerate(choices):
        copy_into(stack[i, ...], choice)
    return stack
