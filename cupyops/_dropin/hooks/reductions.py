"""CuPy's spellings of the reductions. Most of its functions only call the method of that name."""

from functools import partial
from typing import Any

from cupyops._core.arguments import flag, given_axes, optional_dtype
from cupyops._dropin.hooks.needs import UFUNCS_WITHOUT_REDUCE, never, writes_over_input
from cupyops._dropin.routing import Declined, Hook
from cupyops._dropin.wrapping import Function
from cupyops._ops.reductions import argmax, average, counts, extremes, moments, norm, sums
from cupyops._ops.reductions.along_axes import reduce_with
from cupyops._runtime.intake import main_array


def _position(
    name: str, a: Any, axis: Any = None, out: Any = None, dtype: Any = None, keepdims: Any = False
) -> Any:
    return argmax.position_of(name, a, axis, dtype, out, keepdims)


def _variance(
    function: Function,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
) -> Any:
    if dtype is not None and (dtype := optional_dtype(dtype, "dtype")) is not None:
        is_ignored = function is moments.nanvar and a.dtype.kind not in "biu" and dtype != a.dtype
        if is_ignored or dtype.kind != "f":
            raise Declined("a dtype that CuPy does not give")
    return function(a, axis, dtype, out, ddof, keepdims)


def _average(
    a: Any, axis: Any = None, weights: Any = None, returned: Any = False, *, keepdims: Any = False
) -> Any:
    if weights is None and returned:
        raise Declined("a count, which CuPy makes on the host")
    return average.average(a, axis, weights, returned, keepdims=keepdims)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    if ord is not None and not isinstance(ord, int | float | str):
        raise Declined("another kind of norm")
    if axis is not None and type(axis) is not int:
        axis = given_axes(axis)
    return norm.norm(main_array(x, "x"), ord, axis, flag(keepdims, "keepdims"))


_METHODS: dict[str, Function] = {
    "argmax": partial(_position, "argmax"),
    "argmin": partial(_position, "argmin"),
    "sum": sums.sum,
    "prod": sums.prod,
    "mean": moments.mean,
    "var": partial(_variance, moments.var),
    "std": partial(_variance, moments.std),
    "max": extremes.max,
    "min": extremes.min,
    "ptp": extremes.ptp,
    "any": counts.any,
    "all": counts.all,
}
_FUNCTIONS: dict[str, Function] = {
    "nanargmax": argmax.nanargmax,
    "nanargmin": argmax.nanargmin,
    "nansum": sums.nansum,
    "nanprod": sums.nanprod,
    "nanmean": moments.nanmean,
    "nanvar": partial(_variance, moments.nanvar),
    "nanstd": partial(_variance, moments.nanstd),
    "nanmax": extremes.nanmax,
    "nanmin": extremes.nanmin,
    "count_nonzero": counts.count_nonzero,
}

HOOKS = (
    *[Hook(name, f"cupy.ndarray.{name}", f, writes_over_input) for name, f in _METHODS.items()],
    *[Hook(name, f"cupy.{name}", f, writes_over_input) for name, f in _FUNCTIONS.items()],
    *[
        Hook("ufunc.reduce", f"cupy.{op}.reduce", partial(reduce_with, op), cupy_has_it=False)
        for op in UFUNCS_WITHOUT_REDUCE
    ],
    Hook("average", "cupy.average", _average, never),
    Hook("norm", "cupy.linalg.norm", _norm, never),
)
