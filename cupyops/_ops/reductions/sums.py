"""Sums and products."""

from typing import Any

from numpy.typing import DTypeLike

from cupyops._core.arguments import Axis
from cupyops._ops.reductions.along_axes import reduce
from cupyops._runtime.tracing import Array


def sum(
    a: Any,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
) -> Array:
    """The sum of `a` along `axis`: an integer, a tuple of them, or by default all axes.

    Booleans and integers are summed in 64 bits, unless `dtype` or `out` names another type. 16-bit
    floats are summed in float32 and rounded once. The error does not grow with a line's length.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.sum([[1, 2], [3, 4]], axis=0)
    array([4, 6])
    """
    return reduce("add", a, axis, dtype, out, keepdims)


def prod(
    a: Any,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
) -> Array:
    """The product of `a`, with `dtype` as in `sum`.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.prod([[1, 2], [3, 4]], axis=1)
    array([ 2, 12])
    """
    return reduce("multiply", a, axis, dtype, out, keepdims)


def nansum(
    a: Any,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
) -> Array:
    """The `sum` of `a` in `dtype`, with NaN taken for 0.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.nansum([1.0, float("nan"), 2.0])
    array(3.)
    """
    return reduce("add", a, axis, dtype, out, keepdims, True)


def nanprod(
    a: Any,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: Any = None,
    keepdims: bool = False,
) -> Array:
    """The `prod` of `a` in `dtype`, with NaN taken for 1.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.nanprod([3.0, float("nan"), 2.0])
    array(6.)
    """
    return reduce("multiply", a, axis, dtype, out, keepdims, True)
