"""Means, variances and standard deviations."""

import math
import numbers
from typing import Any

from numpy.typing import DTypeLike

from cupyops._core.arguments import Axis
from cupyops._core.errors import bad_type, bad_value
from cupyops._ops.reductions.along_axes import reduce
from cupyops._runtime.tracing import Array


def mean(
    a: Any,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
) -> Array:
    """The mean of `a`, or NaN for no elements. For integers, `dtype` is float64 by default.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.mean([[1, 2], [3, 5]], axis=0)
    array([2. , 3.5])
    """
    return reduce("mean", a, axis, dtype, out, keepdims)


def var(
    a: Any,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Array:
    """The sum of the squared deviations of `a` from its mean, over their number less `ddof`.

    It reads the data once, and is stable far from zero. It is NaN for `ddof` elements or fewer.
    `dtype` is as in `mean`, but real by default.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.var([[1, 3], [2, 8]], axis=1)
    array([1., 9.])
    """
    return reduce("var", a, axis, dtype, out, keepdims, False, _ddof(ddof))


def std(
    a: Any,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Array:
    """The square root of the `var` of `a`, with the same `dtype` and `ddof`.

    It is right even where the variance would overflow or underflow.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.std([[1, 3], [2, 8]], axis=1)
    array([1., 3.])
    """
    return reduce("std", a, axis, dtype, out, keepdims, False, _ddof(ddof))


def nanmean(
    a: Any,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
) -> Array:
    """The `mean`, in `dtype`, of the elements of `a` that are not NaN.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.nanmean([1.0, float("nan"), 2.0])
    array(1.5)
    """
    return reduce("mean", a, axis, dtype, out, keepdims, True)


def nanvar(
    a: Any,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Array:
    """The `var`, with `dtype` and `ddof`, of the elements of `a` that are not NaN.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.nanvar([2.0, float("nan"), 8.0])
    array(9.)
    """
    return reduce("var", a, axis, dtype, out, keepdims, True, _ddof(ddof))


def nanstd(
    a: Any,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Array:
    """The `std`, with `dtype` and `ddof`, of the elements of `a` that are not NaN.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.nanstd([2.0, float("nan"), 8.0])
    array(3.)
    """
    return reduce("std", a, axis, dtype, out, keepdims, True, _ddof(ddof))


def _ddof(ddof: Any) -> float:
    """The array API's `correction` comes as a float, and may be a fraction."""
    if type(ddof) is not int:
        if not isinstance(ddof, numbers.Real):
            raise bad_type(f"ddof must be a real number, not {ddof!r}")
        if not math.isfinite(ddof):
            raise bad_value(f"ddof must be finite, not {ddof}")
    return float(ddof)
