"""CuPy's operators and ufuncs, and the functions and methods that call one ufunc."""

from functools import partial
from typing import Any

import numpy as np
from cupy import ndarray

from cupyops._core.ufuncs import BINARY_OPERATORS, COMPARISONS, FUNCTIONS, UFUNCS, UNARY_OPERATORS
from cupyops._dropin.hooks.needs import never
from cupyops._dropin.routing import Hook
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
    _hook("round", "cupy.ndarray.round", _round),
    _hook("conjugate", "cupy.ndarray.conj", _conjugate, is_other_form=_is_real),
    _hook("conjugate", "cupy.ndarray.conjugate", _conjugate, is_other_form=_is_real),
)
