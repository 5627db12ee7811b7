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
    """The mean along `axis`. It is float64 for booleans and integers, and NaN for no elements.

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
    """The sum of the squared deviations from the mean, divided by their number less `ddof`.

    It reads the data once, and is stable far from zero. It is NaN for `ddof` elements or fewer.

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
    """The square root of `var`. It is right even where the variance would overflow or underflow.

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
    """As `mean`, of the elements that are not NaN.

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
    """As `var`, of the elements that are not NaN.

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
    """As `std`, of the elements that are not NaN.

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
