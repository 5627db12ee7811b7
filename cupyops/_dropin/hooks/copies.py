"""CuPy's spellings of copies, casts, fills and assignment to a slice.

`cupy.copy` calls the method, `full` calls `copyto` and `ones` calls `fill`, so these need no hooks.
"""

from typing import Any

import numpy as np
from cupy import ndarray

from cupyops._core.dtypes import C_TYPES, DType
from cupyops._dropin.hooks.needs import never, races
from cupyops._dropin.routing import BASIC_INDICES, Declined, Hook, is_basic
from cupyops._dropin.wrapping import Function
from cupyops._ops.copies.casts import copied, copy_to
from cupyops._runtime.cupy_compat import basic_getitem
from cupyops._runtime.devices import array_types, backends

array_types.add(ndarray)

_ORDERS = frozenset("CFAK")
_CASTINGS = frozenset({"no", "equiv", "safe", "same_kind", "unsafe"})
_NUMPY_SCALARS = frozenset(each.type for each in C_TYPES)
SCALARS = _NUMPY_SCALARS | {bool, int, float, complex}
_UNUSUAL = "arguments that cupyops does not take"


def is_casting(casting: Any) -> bool:
    return type(casting) is str and casting in _CASTINGS


def given_dtype(dtype: Any) -> DType:
    try:
        return np.dtype(dtype)  # type: ignore[no-any-return]
    except TypeError:
        raise Declined("unsupported dtype") from None


def _copy(a: Any, order: Any = "C") -> Any:
    if type(order) is not str or order not in _ORDERS:
        raise Declined(_UNUSUAL)
    if backends[a.data.device_id].stream() is None:
        raise Declined("a copy to another device")
    return copied(a, None, order)


def _astype(
    a: Any, dtype: Any, order: Any = "K", casting: Any = None, subok: Any = None, copy: Any = True
) -> Any:
    if type(order) is not str or order not in _ORDERS or casting is not None or subok is not None:
        raise Declined(_UNUSUAL)
    return copied(a, given_dtype(dtype), order)


def _astype_if_it_copies(route: Function, original: Function) -> Function:
    def astype(
        a: Any,
        dtype: Any,
        order: Any = "K",
        casting: Any = None,
        subok: Any = None,
        copy: Any = True,
    ) -> Any:
        if copy or (dtype is not a.dtype and a.dtype != dtype):
            return route(a, dtype, order, casting, subok, copy)
        return original(a, dtype, order, casting, subok, copy)

    return astype


def _contiguous(name: str, order: str, flag: str) -> Hook:
    def serve(a: Any, dtype: Any = None) -> Any:
        if not a.ndim:
            raise Declined("a 0-d array")
        return copied(a, None if dtype is None else given_dtype(dtype), order)

    def if_it_copies(route: Function, original: Function) -> Function:
        def contiguous(a: Any, dtype: Any = None) -> Any:
            is_kept = type(a) is ndarray and (dtype is None or a.dtype == dtype)
            if is_kept and getattr(a.flags, flag):
                return a if a.ndim else original(a, dtype)
            return route(a, dtype)

        return contiguous

    return Hook(name, f"cupy.{name}", serve, never, switch="arithmetic", shortcut=if_it_copies)


def _fill(a: Any, value: Any) -> None:
    if type(value) in SCALARS:
        copy_to(a, np.asarray(value, a.dtype), "unsafe")
    elif type(value) is ndarray and not value.ndim:
        copy_to(a, value, "unsafe")
    else:
        raise Declined(_UNUSUAL)


def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = None) -> None:
    if where is not None or not is_casting(casting):
        raise Declined(_UNUSUAL)
    if (kind := type(src)) is ndarray and type(dst) is ndarray:
        copy_to(dst, src, casting)
    elif isinstance(src, ndarray):
        copy_to(dst.view(type=ndarray), src.view(type=ndarray), casting)
    elif type(dst) is not ndarray:
        raise Declined("ndarray subclass")
    elif kind in _NUMPY_SCALARS:
        copy_to(dst, np.asarray(src), casting)
    elif kind in (bool, int) or (kind in SCALARS and dst.dtype.kind in ("c", np.dtype(kind).kind)):
        np.copyto(scalar := np.empty((), dst.dtype), src, casting)
        copy_to(dst, scalar, "no")
    else:
        raise Declined(_UNUSUAL)


def _assign(a: Any, key: Any, value: Any) -> None:
    view = basic_getitem(a if type(a) is ndarray else a.view(type=ndarray), key)
    if not isinstance(value, ndarray):
        _fill(view, value)
    elif value.ndim > view.ndim:
        raise Declined("more dimensions than the slice has")
    elif (  # `a[key] += x` ends by assigning the view to itself
        value.data.ptr != view.data.ptr
        or value.strides != view.strides
        or value.shape != view.shape
        or value.dtype != view.dtype
    ):
        copy_to(view, value if type(value) is ndarray else value.view(type=ndarray), "unsafe")


def _assign_if_basic(route: Function, original: Function) -> Function:
    def setitem(a: Any, key: Any, value: Any) -> Any:
        for item in key if type(key) is tuple else (key,):
            if type(item) not in BASIC_INDICES:
                return original(a, key, value)
        return route(a, key, value)

    return setitem


def _hook(name: str, path: str, serve: Function, needs_us: Function = never, **fields: Any) -> Hook:
    return Hook(name, path, serve, needs_us, switch="arithmetic", **fields)


HOOKS = (
    _hook("copy", "cupy.ndarray.copy", _copy, keeps_subclass=True),
    _hook(
        "astype", "cupy.ndarray.astype", _astype, keeps_subclass=True, shortcut=_astype_if_it_copies
    ),
    _contiguous("ascontiguousarray", "C", "c_contiguous"),
    _contiguous("asfortranarray", "F", "f_contiguous"),
    _hook("fill", "cupy.ndarray.fill", _fill, keeps_subclass=True),
    _hook("copyto", "cupy.copyto", _copyto, races),
    _hook(
        "slice assignment",
        "cupy.ndarray.__setitem__",
        _assign,
        races,
        is_subscript=True,
        is_other_form=lambda a, key, value: not is_basic(key),
        shortcut=_assign_if_basic,
    ),
)
