"""Checks of the arguments that are not arrays. Each error names the argument."""

import numbers
import operator
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from cupyops._core.dtypes import DType, require_supported
from cupyops._core.errors import bad_axis, bad_type, bad_value
from cupyops._core.layout import Shape

Axis: TypeAlias = int | Sequence[int] | None


def integer(value: Any, name: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        dtype = getattr(value, "dtype", None)
        if isinstance(dtype, np.dtype) and dtype.kind in "iu" and not value.shape:
            return int(value)  # such as the maximum of a CuPy array
        raise bad_type(f"{name} must be an integer, not {value!r}") from None


def optional_integer(value: Any, name: str) -> int | None:
    return value if value is None or type(value) is int else integer(value, name)


def non_negative(value: Any, name: str) -> int:
    if (count := integer(value, name)) < 0:
        raise bad_value(f"{name} must be non-negative, not {count}")
    return count


def flag(value: Any, name: str) -> bool:
    """Refuses a string such as "no", which would count as true."""
    if type(value) is bool:
        return value
    is_scalar = isinstance(value, numbers.Real) or getattr(value, "ndim", None) == 0
    if value is None or (is_scalar and not isinstance(value, str | bytes)):
        return bool(value)
    raise bad_type(f"{name} must be True or False, not {value!r}")


def one_of(value: Any, allowed: tuple[str, ...], name: str) -> Any:
    if not isinstance(value, str) or value not in allowed:
        raise bad_value(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value


def optional_dtype(value: DTypeLike | None, name: str) -> DType | None:
    if value is None:
        return None
    try:
        dtype: DType = np.dtype(value)
    except (TypeError, ValueError):
        raise bad_type(f"{name} must be a dtype, not {value!r}") from None
    dtype = dtype if dtype.isnative else dtype.newbyteorder("=")
    require_supported(dtype, name)
    return dtype


def axis_index(axis: int, ndim: int) -> int:
    """`axis`, counted from the front."""
    if not -ndim <= axis < ndim:
        raise bad_axis(int(axis), ndim)
    return int(axis) % ndim


def strict_integer(value: Any, rule: str) -> int:
    """Refuses a bool, with `rule` as the message."""
    with suppress(TypeError):
        if not isinstance(value, bool):
            return operator.index(value)
    raise bad_type(f"{rule}, not {value!r}")


def given_axes(axis: Any) -> Axis:
    rule = "axis must be None, an integer or a tuple of integers"
    if isinstance(axis, tuple | list):
        return tuple([strict_integer(each, rule) for each in axis])
    return axis if axis is None or type(axis) is int else strict_integer(axis, rule)


def reduced_axes(axis: Axis, ndim: int) -> Shape:
    """The reduced axes, counted from the front and in order."""
    if axis is None or (ndim == 0 and axis in (0, -1)):  # NumPy's reductions allow the latter
        return tuple(range(ndim))
    axes = [axis_index(each, ndim) for each in (axis if isinstance(axis, Sequence) else [axis])]
    if len(set(axes)) < len(axes):
        raise bad_value(f"repeated axis in axis={axis}")
    return tuple(sorted(axes))


def reduced_shape(shape: Shape, axes: Shape, keepdims: bool) -> Shape:
    return tuple(1 if i in axes else n for i, n in enumerate(shape) if keepdims or i not in axes)


def ufunc_out(out: Any) -> Any:
    """A ufunc's method also takes its `out` as a tuple of one."""
    return out[0] if isinstance(out, tuple) and len(out) == 1 else out
