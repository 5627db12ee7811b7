"""CuPy's spellings of `ufunc.at`, `ufunc.reduceat` and `bincount`."""

from functools import partial
from typing import Any

import numpy as np

from cupyops._core.operators import Op
from cupyops._core.options import current, hook_mode
from cupyops._dropin.hooks.needs import races
from cupyops._dropin.routing import Declined, Hook, is_basic
from cupyops._ops.scatter import bincount
from cupyops._ops.scatter.ufuncs import Ufunc, reduceat
from cupyops._ops.scatter.updates import scatter
from cupyops._runtime.cupy_compat import REDUCEAT_METHOD, SCATTER_METHOD

_WORDS = frozenset(np.dtype(name) for name in ("int32", "uint32", "int64", "uint64"))
# For each name that the scatter method is called with: the ufunc, and the dtypes that CuPy gets
# right. It refuses most others; in float16 it reads past the array, and its max and min lose NaNs.
_SCATTERS: dict[str, tuple[Op, frozenset[np.dtype[Any]]]] = {
    "add": ("add", _WORDS | {np.dtype("float32"), np.dtype("float64")}),
    "sub": ("subtract", frozenset({np.dtype("int32"), np.dtype("uint32")})),
    "max": ("maximum", _WORDS),
    "min": ("minimum", _WORDS),
    "and": ("bitwise_and", _WORDS),
    "or": ("bitwise_or", _WORDS),
    "xor": ("bitwise_xor", _WORDS),
}


def _scatter_op(a: Any, slices: Any, value: Any, op: str) -> None:
    if op not in _SCATTERS or is_basic(slices):
        raise Declined("not a scatter")
    scatter("at", _SCATTERS[op][0], a, slices, value, hook_mode())


def _multiply_at(a: Any, indices: Any, b: Any = None) -> None:
    Ufunc("multiply").at(a, indices, b, mode=hook_mode())


def _reduceat(
    op: Op, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    return reduceat(op, array, indices, axis, dtype, out, current().hook_mode)


def _bincount(x: Any, weights: Any = None, minlength: Any = None) -> Any:
    return bincount.bincount(x, weights, minlength)


def _scatter_needs_us(a: Any, slices: Any, value: Any, op: str) -> bool:
    return op in _SCATTERS and (a.dtype not in _SCATTERS[op][1] or races(a, slices, value))


_OTHER_UFUNCS: tuple[Op, ...] = ("multiply", *[op for op, _ in _SCATTERS.values() if op != "add"])

HOOKS = (
    Hook("ufunc.at", SCATTER_METHOD, _scatter_op, _scatter_needs_us),
    Hook("ufunc.at", "cupy.multiply.at", _multiply_at, cupy_has_it=False),
    Hook("ufunc.reduceat", REDUCEAT_METHOD, partial(_reduceat, "add")),
    *[
        Hook("ufunc.reduceat", f"cupy.{op}.reduceat", partial(_reduceat, op), cupy_has_it=False)
        for op in _OTHER_UFUNCS
    ],
    Hook("bincount", "cupy.bincount", _bincount),
)
