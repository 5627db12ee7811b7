"""Indexing by integers: `take`, `put`, their relatives, and NumPy's keys in full."""

import operator
from typing import Any

import numpy as np

from cupyops._core.dtypes import BOOL
from cupyops._core.layout import Shape
from cupyops._core.options import Mode, is_deterministic, read_mode, write_mode
from cupyops._core.selection import along_axis, among, on_axis
from cupyops._ops.access import read, read_masked, values_for, write, write_masked
from cupyops._ops.copying import dense_copy, initialise
from cupyops._ops.indices import cast_indices, extremes, integers, without_masks
from cupyops._ops.keys import parse
from cupyops._planning.common.plan import ceil_div
from cupyops._runtime.backend import Array, Backend
from cupyops._runtime.operands import (
    is_device_array,
    main_array,
    operand,
    output_array,
    target_array,
)
from cupyops._runtime.replay import replayed


def _axis(axis: int | None) -> int | None:
    return None if axis is None else operator.index(axis)


@replayed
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

    `mode` says what an index out of range means: "wrap" (the default), "clip", "raise", or "fill",
    which gives `fill_value` (0 by default).

    >>> take([10, 20, 30], [2, 0, 7], mode="fill", fill_value=-1)
    array([30, 10, -1])
    """
    backend, array = main_array(a, "a")
    index = cast_indices(backend, indices, "indices")
    selection = on_axis(array.shape, index.shape, _axis(axis))
    return read(backend, array, selection, (index,), read_mode(mode), fill_value, out)


def _along(backend: Backend | None, indices: Any) -> Array:
    index = integers(backend, indices, "indices", IndexError)
    if index.dtype == BOOL:
        raise IndexError("indices must be integers, not dtype bool")
    return index


@replayed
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

    >>> take_along_axis([[10, 20], [30, 40]], [[1], [0]], axis=1)
    array([[20],
           [30]])
    """
    backend, array = main_array(a, "a")
    index = _along(backend, indices)
    selection = along_axis(array.shape, index.shape, _axis(axis))
    return read(backend, array, selection, (index,), read_mode(mode), fill_value, out)


def _repeated(backend: Backend | None, values: Array, shape: Shape, size: int) -> Array:
    """`numpy.resize`: the values, flat, repeated or cut to fill `shape`."""
    if backend is None:
        return np.resize(values, shape)
    if values.shape == shape or values.size == 1:
        return values
    copies = dense_copy(backend, values, shape=(ceil_div(size, values.size), *values.shape))
    return backend.view(copies.reshape(-1), (slice(size),)).reshape(shape)


@replayed
def put(
    a: Any, ind: Any, v: Any, mode: Mode | None = None, *, deterministic: bool | None = None
) -> None:
    """Write `v`, repeated as needed, at the indices `ind` of the flattened array `a`.

    Of duplicate indices any one wins, or the last if `deterministic`.

    >>> a = np.zeros(4, int)
    >>> put(a, [0, 3, 9], [1, 2, 3], mode="drop")
    >>> a
    array([1, 0, 0, 2])
    """
    backend, array = target_array(a, "a")
    _put(backend, array, cast_indices(backend, ind, "ind"), v, mode, deterministic)


def _put(
    backend: Backend | None,
    array: Array,
    index: Array,
    v: Any,
    mode: Mode | None,
    deterministic: bool | None,
) -> None:
    mode = write_mode(mode)
    values = values_for(backend, array.dtype, v, "values")
    if values.size and index.size:
        values = _repeated(backend, values, index.shape, index.size)
        selection = on_axis(array.shape, index.shape, None)
        write(backend, array, selection, (index,), values, mode, is_deterministic(deterministic))


@replayed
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

    >>> a = np.zeros((2, 2), int)
    >>> put_along_axis(a, [[1], [0]], 7, axis=1)
    >>> a
    array([[0, 7],
           [7, 0]])
    """
    backend, array = target_array(arr, "arr")
    index = _along(backend, indices)
    selection = along_axis(array.shape, index.shape, _axis(axis))
    if axis is None:
        _put(backend, array, index, values, mode, deterministic)
    else:
        given = values_for(backend, array.dtype, values, "values")
        write(
            backend,
            array,
            selection,
            (index,),
            given,
            write_mode(mode),
            is_deterministic(deterministic),
        )


@replayed
def getitem(a: Any, key: Any, *, mode: Mode | None = None, fill_value: Any = None) -> Array:
    """`a[key]` for any key that NumPy takes. A key without arrays gives a view.

    `mode` applies to index arrays; a plain integer out of range always raises.

    >>> getitem(np.arange(12).reshape(3, 4), ([2, 0], slice(None, None, -2)))
    array([[11,  9],
           [ 3,  1]])
    """
    backend, array = main_array(a, "a")
    mode = read_mode(mode)
    parsed = parse(backend, array, key)
    if not parsed.arrays:
        return array[key] if backend is None else parsed.view
    if backend is not None and parsed.is_one_mask:
        return read_masked(backend, parsed)
    return read(backend, parsed.view, *without_masks(backend, parsed), mode, fill_value)


@replayed
def setitem(
    a: Any, key: Any, value: Any, *, mode: Mode | None = None, deterministic: bool | None = None
) -> None:
    """`a[key] = value` for any key that NumPy takes.

    Of duplicate indices any one wins, or the last if `deterministic`.

    >>> a = np.arange(4)
    >>> setitem(a, a > 1, -1)
    >>> a
    array([ 0,  1, -1, -1])
    """
    backend, array = target_array(a, "a")
    mode = write_mode(mode)
    parsed = parse(backend, array, key)
    values = values_for(backend, array.dtype, value, "value")
    if backend is not None and parsed.is_one_mask:
        write_masked(backend, parsed, values)
    else:
        selection, indices = without_masks(backend, parsed)
        write(
            backend, parsed.view, selection, indices, values, mode, is_deterministic(deterministic)
        )


def _stacked(backend: Backend | None, choices: Any) -> Array:
    """The choices as one array, with the choice on axis 0."""
    if not isinstance(choices, list | tuple):
        return operand(backend, choices, "choices")
    if not choices:
        raise ValueError("choices is empty")
    arrays = [operand(backend, choice, "choices") for choice in choices]
    # Python's scalars adapt to the other choices' dtype, as in NumPy.
    kinds = [
        c if type(c) in (int, float, complex) else a.dtype
        for c, a in zip(choices, arrays, strict=True)
    ]
    dtype = np.result_type(*kinds)
    shape = (len(arrays), *np.broadcast_shapes(*[array.shape for array in arrays]))
    if backend is None:
        return np.stack(np.broadcast_arrays(*arrays), dtype=dtype, casting="unsafe")
    stack = backend.temporary(shape, dtype)
    for i, array in enumerate(arrays):
        initialise(backend, backend.view(stack, (i,)), array)
    return stack


def choose(a: Any, choices: Any, out: Any = None, mode: Mode = "raise") -> Array:
    """At each position, the element of `choices[a]`. `a` and the choices broadcast together.

    As in NumPy, `mode` is "raise" (a `ValueError`), "wrap" or "clip".

    >>> choose([1, 0, 1], [[1, 2, 3], [10, 20, 30]])
    array([10,  2, 30])
    """
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be one of 'raise', 'wrap', 'clip', not {mode!r}")
    listed = choices if isinstance(choices, list | tuple) else (choices,)
    backend, _ = main_array(next(filter(is_device_array, (a, *listed)), a), "a")
    index = integers(backend, a, "a")
    stack = _stacked(backend, choices)
    if not stack.ndim or not stack.shape[0]:
        raise ValueError(f"choices of shape {stack.shape} has nothing to choose from")
    selection = among(stack.shape, index.shape)
    if out is not None:
        out = output_array(backend, out, selection.shape)
        if out.dtype != stack.dtype:  # which NumPy and CuPy allow here, but not in `take`
            stack = (
                stack.astype(out.dtype)
                if backend is None
                else dense_copy(backend, stack, out.dtype)
            )
    if mode == "raise" and index.size:
        for value in extremes(backend, index):
            if not 0 <= value < stack.shape[0]:
                raise ValueError(
                    f"invalid entry {value} in choice array a: there are {stack.shape[0]} choices"
                )
    return read(backend, stack, selection, (index,), "wrap" if mode == "raise" else mode, None, out)
