"""argmax and argmin, and their forms that skip NaN."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cupyops._core.arguments import (
    Axis,
    flag,
    given_axes,
    optional_dtype,
    reduced_axes,
    reduced_shape,
)
from cupyops._core.dtypes import C_TYPES, INT64, DType, is_inexact
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.layout import Shape
from cupyops._host import reductions as host
from cupyops._ops.steps.copying import require_output
from cupyops._ops.steps.expressions import reduce_into
from cupyops._planning.primitives.lines_reduce import Reducer
from cupyops._planning.reductions.reducers import FILE
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array, output_array
from cupyops._runtime.tracing import Array, Traced, host_path


def argmax(
    a: Any,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
) -> Array:
    """The position of the largest of `a` along `axis`: the first of equals, or the first NaN.

    Over a tuple of axes, or over all of them by default, positions count in C order. They have the
    integer type `dtype`, by default int64, and are cast to that of `out`.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.argmax([[1, 7, 7], [9, 2, 3]], axis=1)
    array([1, 0])
    """
    return position_of("argmax", a, axis, dtype, out, keepdims)


def argmin(
    a: Any,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
) -> Array:
    """As `argmax`, for the smallest element. A NaN still comes before any number.

    `a` and `dtype` are as in `argmax`. For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.argmin([[1.0, 0.0], [0.0, float("nan")]], axis=0)
    array([1, 1])
    """
    return position_of("argmin", a, axis, dtype, out, keepdims)


def nanargmax(
    a: Any,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
) -> Array:
    """As `argmax`, among the elements of `a` that are not NaN.

    If there are none it is -1, as in CuPy, which an unsigned `dtype` wraps.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.nanargmax([[float("nan"), 1.0], [float("nan"), float("nan")]], axis=1)
    array([ 1, -1])
    """
    return position_of("nanargmax", a, axis, dtype, out, keepdims)


def nanargmin(
    a: Any,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
) -> Array:
    """As `nanargmax`, for the smallest element of `a`, and with the same `dtype`.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.nanargmin([[float("nan"), 4.0, 2.0]], axis=1)
    array([2])
    """
    return position_of("nanargmin", a, axis, dtype, out, keepdims)


def position_of(
    name: str, a: Any, axis: Axis, dtype: DTypeLike | None, out: Any, keepdims: bool
) -> Array:
    a = main_array(a, "a")
    return _position_of(
        a,
        name,
        axis if type(axis) is int else given_axes(axis),
        None if dtype is None else optional_dtype(dtype, "dtype"),
        None if out is None else output_array(out, a),
        flag(keepdims, "keepdims"),
    )


@operation
def _position_of(
    a: Array, name: str, axis: Axis, dtype: DType | None, out: Array, keepdims: bool
) -> Array:
    axes = reduced_axes(axis, a.ndim)
    shape, length = reduced_shape(a.shape, axes, keepdims), math.prod(a.shape[i] for i in axes)
    if length == 0 and 0 not in shape:
        raise bad_value(f"a of shape {a.shape} has a zero-size axis, which has no {name}")
    require_output(out, shape)
    if dtype is not None:
        _require_room(dtype, length, "dtype")
    if out is not None and out.dtype.kind in "iu":
        _require_room(dtype := out.dtype, length, "the dtype of out")
    is_max, skips_nan = name.endswith("max"), name.startswith("nan") and is_inexact(a.dtype)
    return _run(a, is_max, skips_nan, axes, shape, dtype or INT64, out)


def _require_room(dtype: DType, length: int, name: str) -> None:
    if dtype.kind not in "iu":
        raise bad_type(f"{name} must be an integer type, not {dtype}")
    if length - 1 > np.iinfo(dtype).max:
        raise bad_value(f"{name}, {dtype}, cannot hold the positions of {length:,} elements")


@host_path(host.argmax)
def _run(
    a: Traced,
    is_max: bool,
    skips_nan: bool,
    axes: Shape,
    shape: Shape,
    dtype: DType,
    out: Traced | None,
) -> Traced:
    flags = f"{is_max}, {skips_nan}".lower()
    ctype = f"ArgExtreme<{C_TYPES[a.dtype]}, {flags}, {{I}}>"
    state_bytes = 2 * max(a.dtype.itemsize, 4)
    reducer = Reducer(FILE, ctype, state_bytes, offsets=2, reads_positions=True)
    result = a.trace.empty(shape, dtype) if out is None else out
    return reduce_into(result, reducer, INT64, a, axes)
