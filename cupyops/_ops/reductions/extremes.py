"""Maxima, minima, and the distance between them."""

import warnings
from typing import Any

from cupyops._core.arguments import Axis, flag, given_axes
from cupyops._core.dtypes import BOOL
from cupyops._core.errors import warn_of_real_cast
from cupyops._core.operators import Op
from cupyops._core.reductions import reduction_of
from cupyops._host import reductions as host
from cupyops._ops.reductions.along_axes import checked, may_wait, reduce, reduced
from cupyops._ops.steps import reducing
from cupyops._ops.steps.copying import copy_into
from cupyops._ops.steps.expressions import mapped
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array, output_array
from cupyops._runtime.tracing import Array, Traced, host_path


def max(a: Any, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Array:
    """The largest element of `a`, or NaN if there is one. An empty line is a `ValueError`.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.max([[1, 7], [9, 2]], axis=1)
    array([7, 9])
    """
    return reduce("maximum", a, axis, None, out, keepdims)


def min(a: Any, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Array:
    """As `max`, for the smallest element of `a`.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.min([[1, 7], [9, 2]], axis=1)
    array([1, 2])
    """
    return reduce("minimum", a, axis, None, out, keepdims)


def amax(a: Any, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Array:
    """The `max` of `a`, by another name.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.amax([1, 7, 2])
    array(7)
    """
    return reduce("maximum", a, axis, None, out, keepdims)


def amin(a: Any, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Array:
    """The `min` of `a`, by another name.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.amin([1, 7, 2])
    array(1)
    """
    return reduce("minimum", a, axis, None, out, keepdims)


def ptp(a: Any, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Array:
    """The maximum of `a` less its minimum, in one pass. Signed integers may wrap, as in NumPy.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.ptp([[1, 7], [9, 2]], axis=1)
    array([6, 7])
    """
    return reduce("ptp", a, axis, None, out, keepdims)


def nanmax(a: Any, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Array:
    """As `max`, of the elements of `a` that are not NaN.

    A line of nothing else gives NaN and a `RuntimeWarning`, so on floats this waits for the GPU, as
    CuPy does. In a captured graph it neither waits nor warns.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.nanmax([1.0, float("nan"), 2.0])
    array(2.)
    """
    return _skipping_nan("maximum", a, axis, out, keepdims)


def nanmin(a: Any, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Array:
    """As `nanmax`, for the smallest element of `a`.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.nanmin([1.0, float("nan"), 2.0])
    array(1.)
    """
    return _skipping_nan("minimum", a, axis, out, keepdims)


def _skipping_nan(op: Op, a: Any, axis: Any, out: Any, keepdims: Any) -> Array:
    a = main_array(a, "a")
    if a.dtype.kind in "biu" or not may_wait(a):
        return reduce(op, a, axis, None, out, keepdims, True)
    out = None if out is None else output_array(out, a)
    if a.dtype.kind == "c":
        warn_of_real_cast(None, out)
    result, has_nan = _inspected(a, op, given_axes(axis), out, flag(keepdims, "keepdims"))
    if has_nan:
        warnings.warn("All-NaN slice encountered", RuntimeWarning, stacklevel=3)
    return result


@operation
def _inspected(a: Array, op: Op, axis: Axis, out: Array, keepdims: bool) -> tuple[Array, int]:
    result = reduced(a, checked(a, op, axis, None, out, keepdims, skips_nan=True))
    has_nan = _has_nan(result)
    return result if out is None else copy_into(out, result), has_nan


@host_path(host.has_nan)
def _has_nan(a: Traced) -> int:
    flags = mapped("ufunc::IsNan", BOOL, a)
    return reducing.is_true(reducing.reduced(flags, reduction_of("any", a.shape, BOOL)))
