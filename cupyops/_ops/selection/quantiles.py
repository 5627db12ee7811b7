"""Medians, quantiles and percentiles, and their forms that skip NaN."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cupyops._core.arguments import Axis, flag, given_axes, one_of, reduced_axes, reduced_shape
from cupyops._core.checks import FRACTION, PERCENTAGE, Rule, check_of
from cupyops._core.dtypes import BFLOAT16, FLOAT32, FLOAT64, HALVES, DType, is_inexact
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.layout import Layout, Shape
from cupyops._core.options import current
from cupyops._core.selection import MEDIAN, METHODS, Method
from cupyops._host.selection import quantiles as host
from cupyops._ops.steps.checks import is_on_host, require
from cupyops._ops.steps.copying import (
    delivered,
    dense_copy,
    destination,
    empty,
    filled,
    require_output,
)
from cupyops._planning.selection.plans import plan_quantiles
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array, operand, output_array
from cupyops._runtime.tracing import Array, Traced, host_path


class _Scale(NamedTuple):
    """What a public function takes `q` to be."""

    whole: float
    rule: Rule | None
    skips_nan: bool


_SCALES = {
    f"{prefix}{name}": _Scale(whole, rule, bool(prefix))
    for name, whole, rule in (
        ("median", 1.0, None),
        ("quantile", 1.0, FRACTION),
        ("percentile", 100.0, PERCENTAGE),
    )
    for prefix in ("", "nan")
}
_HALF = np.array(0.5)
_METHOD_NAMES = tuple(METHODS)


def median(
    a: Any,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """The middle value over `axis`, or the mean of the middle two. A NaN makes it NaN.

    Integers give float64. `a` is never written, whatever `overwrite_input` says.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.median([[1, 9, 4], [8, 2, 6]], axis=0)
    array([4.5, 5.5, 5. ])
    """
    return _median("median", a, axis, out, keepdims)


def nanmedian(
    a: Any,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """The `median` of the values that are not NaN.

    `a` and `overwrite_input` are as in `median`. For `axis`, `out` and `keepdims`, see
    `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.nanmedian([[1, float("nan"), 4]], axis=1)
    array([2.5])
    """
    return _median("nanmedian", a, axis, out, keepdims)


def quantile(
    a: Any,
    q: Any,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    interpolation: str | None = None,
) -> Array:
    """The value below which the fraction `q` of the elements lie, by any of NumPy's methods.

    The axes of `q` come first in the result.
    `interpolation` is CuPy's older name for `method`.

    `a` is never written, whatever `overwrite_input` says. For `axis`, `out` and `keepdims`, see
    `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.quantile([1, 2, 3, 4, 5], [0.25, 0.9])
    array([2. , 4.6])
    """
    return _quantile("quantile", a, q, axis, out, _method(method, interpolation), keepdims)


def percentile(
    a: Any,
    q: Any,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    interpolation: str | None = None,
) -> Array:
    """`quantile`, with `q` from 0 to 100.

    `a`, `overwrite_input`, `method` and `interpolation` are as in `quantile`. For `axis`, `out` and
    `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.percentile([1, 2, 3, 4, 5], [90], method="lower")
    array([4])
    """
    return _quantile("percentile", a, q, axis, out, _method(method, interpolation), keepdims)


def nanquantile(
    a: Any,
    q: Any,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    """The `quantile` of the values that are not NaN.

    `a`, `q`, `overwrite_input` and `method` are as in `quantile`. For `axis`, `out` and `keepdims`,
    see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.nanquantile([1, float("nan"), 3], [0.25])
    array([1.5])
    """
    return _quantile("nanquantile", a, q, axis, out, _method(method), keepdims)


def nanpercentile(
    a: Any,
    q: Any,
    axis: Axis = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    """The `percentile` of the values that are not NaN.

    `a`, `q`, `overwrite_input` and `method` are as in `percentile`. For `axis`, `out` and
    `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.nanpercentile([1, float("nan"), 3], [25])
    array([1.5])
    """
    return _quantile("nanpercentile", a, q, axis, out, _method(method), keepdims)


def _method(method: str, interpolation: str | None = None) -> Method:
    if interpolation is not None and method != "linear":
        raise bad_type("give method or interpolation, not both")
    name = method if interpolation is None else interpolation
    return METHODS[one_of(name, _METHOD_NAMES, "method")]


def _median(function: str, a: Any, axis: Axis, out: Any, keepdims: bool) -> Array:
    a = main_array(a, "a")
    dtype = a.dtype if is_inexact(a.dtype) else FLOAT64
    out = None if out is None else output_array(out, a)
    axis, keepdims = given_axes(axis), flag(keepdims, "keepdims")
    return _quantiles(a, _HALF, function, axis, out, MEDIAN, keepdims, dtype, False)


def _quantile(
    function: str, a: Any, q: Any, axis: Axis, out: Any, method: Method, keepdims: bool
) -> Array:
    whole, rule, _ = _SCALES[function]
    a, is_weak = main_array(a, "a"), type(q) in (int, float, bool)
    fractions = operand(q, "q")
    if fractions.dtype.kind == "c":
        raise bad_type(f"q must be real, not {fractions.dtype}")
    dtype = a.dtype
    if method.interpolates:
        ends_are_exact = whole == 1 and method.base == 0
        dtype = _interpolated_dtype(dtype, fractions.dtype, is_weak, ends_are_exact)
    if fractions.dtype == FLOAT32:
        method = method._replace(is_single=True)
    if type(fractions) is np.ndarray:
        fractions = fractions.astype(FLOAT64)
        for each in fractions.ravel().tolist():
            if rule and not 0 <= each <= whole:
                raise rule.error("q", each)
    out = None if out is None else output_array(out, a)
    axis, keepdims = given_axes(axis), flag(keepdims, "keepdims")
    waits = type(fractions) is not np.ndarray and current().mode == "raise"
    return _quantiles(a, fractions, function, axis, out, method, keepdims, dtype, waits)


@lru_cache
def _interpolated_dtype(a: DType, q: DType, is_weak: bool, ends_are_exact: bool) -> DType:
    """CuPy's: the promotion of `a` and `q`. An integer `q` gives integers if they are exact."""
    if not is_inexact(q) and not ends_are_exact:
        q = FLOAT64
    if is_weak and (is_inexact(a) or (q.kind in "bi" and a.kind != "b")):
        return a
    if BFLOAT16 in (a, q) and a != q:  # which NumPy promotes with few types
        a, q = (FLOAT32 if each in HALVES else each for each in (a, q))
    return np.result_type(a, q)


@operation
def _quantiles(
    a: Array,
    q: Array,
    function: str,
    axis: Axis,
    out: Array | None,
    method: Method,
    keepdims: bool,
    dtype: DType,
    waits: bool,
) -> Array:
    axes, (whole, rule, skips_nan) = reduced_axes(axis, a.ndim), _SCALES[function]
    # As in CuPy, keepdims drops the axis of a lone quantile. The forms that CuPy lacks keep it.
    drops_q = keepdims and not skips_nan and q.shape == (1,)
    shape = (*(() if drops_q else q.shape), *reduced_shape(a.shape, axes, keepdims))
    require_output(out, shape)
    if out is not None and not np.can_cast(dtype, out.dtype, "same_kind"):
        raise bad_type(f"out has dtype {out.dtype}, to which the result's {dtype} cannot be cast")
    if rule and not is_on_host(q):  # intake has checked the others
        require(q, check_of(function, "q", rule), waits=waits)
    if a.size and math.prod(shape):
        return _run(a, axes, q, whole, method, skips_nan, shape, dtype, out)
    result = empty(a, shape, dtype) if out is None else out
    if math.prod(shape) and not is_inexact(result.dtype):
        raise bad_value(f"a of shape {a.shape} has a zero-size axis, and {dtype} has no NaN")
    return filled(result, np.nan) if math.prod(shape) else result


@host_path(host.quantiles)
def _run(
    a: Traced,
    axes: Shape,
    q: Traced,
    whole: float,
    method: Method,
    skips_nan: bool,
    shape: Shape,
    dtype: DType,
    out: Traced | None,
) -> Traced:
    if q.dtype != FLOAT64 or q.layout.steps != Layout.dense(q.shape, FLOAT64).steps:
        q = dense_copy(q, FLOAT64)
    if q.ndim > 1 and out is not None:  # whose steps from quantile to quantile may be uneven
        result = a.trace.temporary(shape, dtype)
    else:
        result = destination(out, shape, dtype, a, q)
    plan = plan_quantiles(
        a.trace.spec, a.layout, axes, result.layout, q.layout, whole, method, skips_nan
    )
    a.trace.run(plan, a, result, q)
    return delivered(result, out)
