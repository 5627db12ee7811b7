"""CuPy's operators and ufuncs, and the functions and methods that are one element-wise kernel."""

from functools import partial
from typing import Any

import numpy as np
from cupy import ndarray

from cupyops._core.ufuncs import BINARY_OPERATORS, COMPARISONS, FUNCTIONS, UFUNCS, UNARY_OPERATORS
from cupyops._dropin.hooks.copies import REALS
from cupyops._dropin.hooks.needs import never
from cupyops._dropin.routing import UNUSUAL, Hook
from cupyops._dropin.ufunc_routing import (
    BINARY,
    IN_PLACE,
    POWERS,
    REFLECTED,
    TERNARY,
    UNARY,
    Fronts,
    general,
    routed_operator,
    routed_ufunc,
)
from cupyops._dropin.wrapping import Function
from cupyops._ops.arithmetic import angle, difference, made_finite

_hook = partial(Hook, needs_us=never, keeps_subclass=True, switch="arithmetic")


def _where(condition: Any, x: Any = None, y: Any = None) -> Any:
    return TERNARY[ndarray, type(x), type(y)](condition, x, y, "where")


def _is_nonzero(condition: Any = None, x: Any = None, y: Any = None, *_: Any, **__: Any) -> bool:
    return x is None or y is None


def _where_of_three(route: Function, original: Function) -> Function:
    def where(condition: Any, x: Any = None, y: Any = None) -> Any:
        return (original if x is None or y is None else route)(condition, x, y)

    return where


def _bounds(dtype: Any) -> tuple[Any, Any]:
    """What CuPy's `clip` takes for a bound of None."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (-np.inf, np.inf) if dtype.kind == "f" else (None, None)


def _clip(a: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
    if min is None or max is None:
        lowest, highest = _bounds(a.dtype)
        min, max = lowest if min is None else min, highest if max is None else max
    if out is None:
        return TERNARY[ndarray, type(min), type(max)](a, min, max, "clip")
    return general("clip", (a, min, max, out), {})


def _round(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    if type(decimals) is not int or decimals or a.dtype.kind != "f":
        return "rounding to other than whole floats"
    return UNARY[ndarray,](a, "rint") if out is None else general("rint", (a, out), {})


def _conjugate(a: Any) -> Any:
    return UNARY[ndarray,](a, "conjugate")


def _is_real(a: Any, *_: Any, **__: Any) -> bool:
    return bool(a.dtype.kind != "c")  # CuPy then returns the array itself


def _diff(a: Any, n: int = 1, axis: Any = -1, prepend: None = None, append: None = None) -> Any:
    return difference(a, axis) if type(axis) is int else UNUSUAL


def _is_several_steps(
    a: Any = None, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None
) -> bool:
    """CuPy's `diff` then calls other hooks for each."""
    is_first = type(n) is int and n == 1 and prepend is None and append is None
    return not (is_first and type(a) is ndarray)


def _nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    if (dtype := x.dtype).char not in "efd":
        return "dtypes that cupyops has no loop for"
    ends = np.finfo(dtype)
    values = nan, ends.max if posinf is None else posinf, ends.min if neginf is None else neginf
    if not REALS.issuperset(map(type, values)):
        return UNUSUAL
    nan, posinf, neginf = [np.asarray(each, dtype) for each in values]
    return made_finite(x, nan, posinf, neginf, bool(copy))


def _angle(z: Any, deg: Any = False) -> Any:
    return UNUSUAL if deg else angle(z)


def _operator(method: str, name: str, fronts: Fronts) -> Hook:
    fronts = POWERS if method == "pow" else fronts
    router = routed_ufunc if fronts is UNARY else partial(routed_operator, fronts)
    return _hook(name, f"cupy.ndarray.__{method}__", fronts.operation, router=router)


HOOKS = (
    *[_operator(method, name, UNARY) for method, name in UNARY_OPERATORS.items()],
    *[_operator(method, name, BINARY) for method, name in COMPARISONS.items()],
    *[
        _operator(prefix + method, name, fronts)
        for method, name in BINARY_OPERATORS.items()
        for prefix, fronts in (("", BINARY), ("r", REFLECTED), ("i", IN_PLACE))
    ],
    *[
        _hook(name, f"cupy.{name}.__call__", general, router=routed_ufunc)
        for name in UFUNCS
        if name not in FUNCTIONS
    ],
    _hook("where", "cupy.where", _where, is_other_form=_is_nonzero, shortcut=_where_of_three),
    _hook("clip", "cupy.ndarray.clip", _clip),
    _hook("diff", "cupy.diff", _diff, is_other_form=_is_several_steps),
    _hook("nan_to_num", "cupy.nan_to_num", _nan_to_num),
    _hook("angle", "cupy.angle", _angle),
    _hook("round", "cupy.ndarray.round", _round),
    _hook("conjugate", "cupy.ndarray.conj", _conjugate, is_other_form=_is_real),
    _hook("conjugate", "cupy.ndarray.conjugate", _conjugate, is_other_form=_is_real),
)
