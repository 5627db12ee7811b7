"""CuPy's spellings: where each is caught, which of our functions it means, and when it needs us.

Each describer has the signature of the CuPy function that it stands for.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

import cupy
import numpy as np

import cupyops
from cupyops._core.dtypes import C_TYPES
from cupyops._dropin.patching import Function
from cupyops._dropin.routing import BASIC_INDICES, Call, Declined, is_basic
from cupyops._runtime.gpu import basic_getitem

_WORDS = frozenset(np.dtype(name) for name in ("int32", "uint32", "int64", "uint64"))
# For each name that `_scatter_op` is called with: the ufunc, and the dtypes that CuPy gets right.
# It refuses most others; in float16 it reads past the array, and its max and min lose NaNs.
_SCATTERS = {
    "add": ("add", _WORDS | {np.dtype("float32"), np.dtype("float64")}),
    "sub": ("subtract", frozenset({np.dtype("int32"), np.dtype("uint32")})),
    "max": ("maximum", _WORDS),
    "min": ("minimum", _WORDS),
    "and": ("bitwise_and", _WORDS),
    "or": ("bitwise_or", _WORDS),
    "xor": ("bitwise_xor", _WORDS),
}


def _array(a: Any) -> Any:
    if not isinstance(a, cupy.ndarray):
        raise Declined("not a CuPy array")
    if a.dtype not in C_TYPES:
        raise Declined("unsupported dtype")
    return a


def _shape(indices: Any) -> tuple[int, ...]:
    """Only for estimates, so a list is not searched for further dimensions."""
    if isinstance(indices, list | tuple | range):
        return (len(indices),)
    return getattr(indices, "shape", ())


def _selected(a: Any, key: Any) -> int:
    """About the size of `a[key]`, with masks taken as all true."""
    if not a.size:
        return 0
    if type(key) is cupy.ndarray:  # the usual case, without the cost of making a view
        return int(a.size if key.dtype.kind == "b" else key.size * (a.size // a.shape[0]))
    basic: list[Any] = []
    shapes = []
    for part in key if isinstance(key, tuple) else (key,):
        if type(part) in BASIC_INDICES:
            basic.append(part)
        elif isinstance(part, bool) or getattr(part, "dtype", None) == np.bool_:
            basic += [slice(None)] * len(_shape(part))
        else:
            basic.append(0)
            shapes.append(reversed(_shape(part)))
    others: int = basic_getitem(a, tuple(basic)).size
    return others * math.prod(map(max, zip_longest(*shapes, fillvalue=1)))


def _reads_target(target: Any, *inputs: Any) -> bool:
    """CuPy's kernels race when an input overlaps what they write."""
    for each in inputs:
        if isinstance(each, cupy.ndarray):
            if cupy.may_share_memory(target, each):
                return True
        elif isinstance(each, tuple) and _reads_target(target, *each):
            return True
    return False


def _getitem(a: Any, key: Any) -> Call:
    return Call(cupyops.getitem, (a, key), _selected(_array(a), key))


def _setitem(a: Any, key: Any, value: Any) -> Call:
    elements = _selected(_array(a), key)
    return Call(cupyops.setitem, (a, key, value), elements, _reads_target(a, key, value))


def _take(a: Any, indices: Any, axis: Any = None, out: Any = None) -> Call:
    _array(a)
    row = 1 if axis is None or not a.ndim else a.size // max(a.shape[axis], 1)
    races = isinstance(out, cupy.ndarray) and _reads_target(out, a, indices)
    return Call(cupyops.take, (a, indices, axis, out), row * math.prod(_shape(indices)), races)


def _put(a: Any, ind: Any, v: Any, mode: Any = None) -> Call:
    _array(a)
    if mode not in (None, "wrap", "clip", "raise"):
        raise Declined("a mode that CuPy does not have")
    needs_us = mode == "raise" or _reads_target(a, ind, v)  # CuPy writes before it raises
    return Call(cupyops.put, (a, ind, v, mode), math.prod(_shape(ind)), needs_us)


def _put_method(a: Any, indices: Any, values: Any, mode: Any = None) -> Call:
    return _put(a, indices, values, mode)


def _along(a: Any, indices: Any, axis: Any) -> int:
    shape = _shape(indices)
    if axis is None:
        return math.prod(shape)
    return max(math.prod(shape), int(a.size // max(a.shape[axis], 1) * shape[axis]))


def _take_along_axis(a: Any, indices: Any, axis: Any) -> Call:
    return Call(cupyops.take_along_axis, (a, indices, axis), _along(_array(a), indices, axis))


def _put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> Call:
    elements = _along(_array(arr), indices, axis)
    races = _reads_target(arr, indices, values)
    return Call(cupyops.put_along_axis, (arr, indices, values, axis), elements, races)


def _scatter_op(a: Any, slices: Any, value: Any, op: str) -> Call:
    if op not in _SCATTERS or is_basic(slices):
        raise Declined("not a scatter")
    name, right_in_cupy = _SCATTERS[op]
    needs_us = _array(a).dtype not in right_in_cupy or _reads_target(a, slices, value)
    return Call(getattr(cupyops, name).at, (a, slices, value), _selected(a, slices), needs_us)


def _multiply_at(a: Any, indices: Any, b: Any = None) -> Call:
    return Call(cupyops.multiply.at, (_array(a), indices, b), needs_us=True)


# What follows is always ours: CuPy's errors depend on the data, and it takes many launches.


def _reduceat(
    name: str, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Call:
    arguments = (_array(array), indices, axis, dtype, out)
    return Call(getattr(cupyops, name).reduceat, arguments, needs_us=True)


def _bincount(x: Any, weights: Any = None, minlength: Any = None) -> Call:
    return Call(cupyops.bincount, (_array(x), weights, minlength), needs_us=True)


def _softmax(name: str, x: Any, axis: Any = None) -> Call:
    return Call(getattr(cupyops, name), (_plain(x), axis), needs_us=True)


def _logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: Any = False, return_sign: Any = False
) -> Call:
    return Call(cupyops.logsumexp, (_plain(a), axis, b, keepdims, return_sign), needs_us=True)


def _plain(x: Any) -> Any:
    """CuPy computes these with ufuncs, so a subclass expects a result of its own type."""
    if type(_array(x)) is not cupy.ndarray:
        raise Declined("ndarray subclass")
    return x


def views_first(original: Function, hook: Function) -> Function:
    """Keys that only make a view are far the most common, and are neither routed nor counted."""

    def subscript(a: Any, key: Any, *value: Any) -> Any:
        return original(a, key, *value) if is_basic(key) else hook(a, key, *value)

    return subscript


class Hook(NamedTuple):
    name: str  # in the report
    path: str  # of what is patched
    describe: Callable[..., Call]
    is_subscript: bool = False
    cupy_has_it: bool = True


HOOKS = (
    Hook("getitem", "cupy.ndarray.__getitem__", _getitem, is_subscript=True),
    Hook("setitem", "cupy.ndarray.__setitem__", _setitem, is_subscript=True),
    Hook("take", "cupy.ndarray.take", _take),
    Hook("put", "cupy.ndarray.put", _put_method),
    Hook("put", "cupy.put", _put),  # the method cannot tell this one's default from a choice
    Hook("take_along_axis", "cupy.take_along_axis", _take_along_axis),
    Hook("put_along_axis", "cupy.put_along_axis", _put_along_axis),
    Hook("ufunc.at", "cupy.ndarray._scatter_op", _scatter_op),
    Hook("ufunc.at", "cupy.multiply.at", _multiply_at, cupy_has_it=False),
    Hook("ufunc.reduceat", "cupy.ndarray._add_reduceat", partial(_reduceat, "add")),
    *[
        Hook("ufunc.reduceat", f"cupy.{name}.reduceat", partial(_reduceat, name), cupy_has_it=False)
        for name in ("multiply", *[name for name, _ in _SCATTERS.values() if name != "add"])
    ],
    Hook("bincount", "cupy.bincount", _bincount),
    Hook("softmax", "cupyx.scipy.special.softmax", partial(_softmax, "softmax")),
    Hook("log_softmax", "cupyx.scipy.special.log_softmax", partial(_softmax, "log_softmax")),
    Hook("logsumexp", "cupyx.scipy.special.logsumexp", _logsumexp),
)
