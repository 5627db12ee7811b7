"""CuPy's spellings: where each is caught, which of our functions it means, and when it needs us."""

from functools import partial
from typing import Any

import cupy
import numpy as np

from cupyops._core.operations import Op
from cupyops._dropin.routing import Declined, Hook, is_basic
from cupyops._ops import bincount, indexing, softmax
from cupyops._ops.scatter import scatter
from cupyops._ops.ufuncs import Ufunc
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


def _put(a: Any, ind: Any, v: Any, mode: Any = None) -> None:
    if mode == "drop":
        raise Declined("a mode that CuPy does not have")
    indexing.put(a, ind, v, mode)


def _put_method(a: Any, indices: Any, values: Any, mode: Any = None) -> None:
    _put(a, indices, values, mode)


def _take(a: Any, indices: Any, axis: Any = None, out: Any = None) -> Any:
    return indexing.take(a, indices, axis, out)


def _take_along_axis(a: Any, indices: Any, axis: Any) -> Any:
    return indexing.take_along_axis(a, indices, axis)


def _put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    indexing.put_along_axis(arr, indices, values, axis)


def _scatter_op(a: Any, slices: Any, value: Any, op: str) -> None:
    if op not in _SCATTERS or is_basic(slices):
        raise Declined("not a scatter")
    scatter(_SCATTERS[op][0], a, slices, value)


def _multiply_at(a: Any, indices: Any, b: Any = None) -> None:
    Ufunc("multiply").at(a, indices, b)


def _bincount(x: Any, weights: Any = None, minlength: Any = None) -> Any:
    return bincount.bincount(x, weights, minlength)


def _softmax(log: bool, x: Any, axis: Any = None) -> Any:
    return softmax.normalised(log, x, axis)


# ---- When CuPy cannot stand in for us ----


def _never(*arguments: Any) -> bool:
    return False


def _races(written: Any, *inputs: Any) -> bool:
    """CuPy's kernels race when an input overlaps what they write."""
    return isinstance(written, cupy.ndarray) and any(
        _races(written, *each)
        if isinstance(each, tuple)
        else isinstance(each, cupy.ndarray) and cupy.may_share_memory(written, each)
        for each in inputs
    )


def _take_needs_us(a: Any, indices: Any, axis: Any, out: Any) -> bool:
    return _races(out, a, indices)


def _put_needs_us(a: Any, ind: Any, v: Any, mode: Any) -> bool:
    return mode == "raise" or _races(a, ind, v)  # CuPy writes before it raises


def _scatter_needs_us(a: Any, slices: Any, value: Any, op: str) -> bool:
    return op in _SCATTERS and (a.dtype not in _SCATTERS[op][1] or _races(a, slices, value))


_SPECIAL = "cupyx.scipy.special"
_OTHER_UFUNCS: tuple[Op, ...] = ("multiply", *[op for op, _ in _SCATTERS.values() if op != "add"])

HOOKS = (
    Hook("getitem", "cupy.ndarray.__getitem__", indexing.getitem, _never, is_subscript=True),
    Hook("setitem", "cupy.ndarray.__setitem__", indexing.setitem, _races, is_subscript=True),
    Hook("take", "cupy.ndarray.take", _take, _take_needs_us),
    Hook("put", "cupy.ndarray.put", _put_method, _put_needs_us),
    Hook(
        "put", "cupy.put", _put, _put_needs_us
    ),  # the method cannot tell its default from a choice
    Hook("take_along_axis", "cupy.take_along_axis", _take_along_axis, _never),
    Hook("put_along_axis", "cupy.put_along_axis", _put_along_axis, _races),
    Hook("ufunc.at", SCATTER_METHOD, _scatter_op, _scatter_needs_us),
    Hook("ufunc.at", "cupy.multiply.at", _multiply_at, cupy_has_it=False),
    Hook("ufunc.reduceat", REDUCEAT_METHOD, Ufunc("add").reduceat),
    *[
        Hook("ufunc.reduceat", f"cupy.{op}.reduceat", Ufunc(op).reduceat, cupy_has_it=False)
        for op in _OTHER_UFUNCS
    ],
    Hook("bincount", "cupy.bincount", _bincount),
    Hook("softmax", f"{_SPECIAL}.softmax", partial(_softmax, False), keeps_subclass=True),
    Hook("log_softmax", f"{_SPECIAL}.log_softmax", partial(_softmax, True), keeps_subclass=True),
    Hook("logsumexp", f"{_SPECIAL}.logsumexp", softmax.logsumexp, keeps_subclass=True),
)
