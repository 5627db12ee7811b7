"""CuPy's spellings of copies, casts, fills and assignment to a slice.

`cupy.copy` calls the method, `full` calls `copyto` and `ones` calls `fill`, so these need no hooks.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from cupy import ndarray
from cupy.cuda import MemoryPointer

from cupyops._core.dtypes import C_TYPES, DType
from cupyops._dropin.hooks.needs import never, races
from cupyops._dropin.routing import BASIC_INDICES, UNUSUAL, Declined, Hook, is_basic
from cupyops._dropin.wrapping import Function
from cupyops._ops.copies.casts import copied, copy_to
from cupyops._runtime.cupy_compat import ARRAY_FUNCTION, basic_getitem
from cupyops._runtime.devices import array_types
from cupyops._runtime.dispatch import current_observer
from cupyops._runtime.gpu import current_device

array_types.add(ndarray)

CASTINGS = ("same_kind", "unsafe", "safe", "equiv", "no")
_ORDERS = ("K", "C", "F", "A")
_NUMPY_SCALARS = frozenset(each.type for each in C_TYPES)
SCALARS = _NUMPY_SCALARS | {bool, int, float, complex}
REALS = SCALARS - {complex, np.complex64, np.complex128}
# The kinds of dtype to which NumPy casts each of these as CuPy's `copyto` does on the device.
_HOST_CASTS: dict[type, str] = {float: "fc", complex: "c"}

# These cost the host less than a launch does, so they stay wherever CuPy is right to use them.
memcpy, memset = MemoryPointer.copy_from_device_async, MemoryPointer.memset_async


def given_dtype(dtype: Any) -> DType:
    try:
        return np.dtype(dtype)  # type: ignore[no-any-return]
    except TypeError:
        raise Declined("unsupported dtype") from None


def _copy_here(a: Any, dtype: DType | None, order: Any) -> Any:
    """CuPy makes these copies on the current device."""
    if a.data.device_id != current_device() and a.size:
        return "a copy to another device"
    return copied(a, dtype, order) if order in _ORDERS else UNUSUAL


def _copy(a: Any, order: Any = "C") -> Any:
    return _copy_here(a, None, order)


def _array(a: Any, dtype: Any, copy: Any, order: Any, *defaults: Any) -> Any:
    dtype = None if dtype is None else given_dtype(dtype)
    return _copy_here(a, dtype, "K" if order is None else order)


def _is_no_plain_copy(
    obj: Any,
    dtype: Any = None,
    copy: Any = True,
    order: Any = "K",
    subok: Any = False,
    ndmin: Any = 0,
    blocking: Any = False,
) -> bool:
    """Whether CuPy's `array` uploads, may return the array itself, adds axes or refuses to copy."""
    if type(obj) is not ndarray or subok or ndmin:
        return True
    if copy is None:
        return _astype_may_keep(obj, obj.dtype if dtype is None else dtype, order, copy=False)
    return copy is not True


def _if_plain_copy(route: Function, original: Function) -> Function:
    def array(
        obj: Any,
        dtype: Any = None,
        copy: Any = True,
        order: Any = "K",
        subok: Any = False,
        ndmin: Any = 0,
        blocking: Any = False,
    ) -> Any:
        is_kept = (  # the common cases, spelled out for speed
            copy is None
            and type(obj) is ndarray
            and (dtype is None or obj.dtype == dtype)
            and (order is None or (order == "C" and obj.flags.c_contiguous))
        )
        if is_kept or _is_no_plain_copy(obj, dtype, copy, order, subok, ndmin):
            return original(obj, dtype, copy, order, subok, ndmin, blocking)
        return route(obj, dtype, copy, order, subok, ndmin, blocking)

    return array


def _astype(
    a: Any, dtype: Any, order: Any = "K", casting: Any = None, subok: Any = None, copy: Any = True
) -> Any:
    if order not in _ORDERS or casting is not None or subok is not None:
        return UNUSUAL
    return copied(a, given_dtype(dtype), order)


def _astype_may_keep(
    a: Any, dtype: Any, order: Any = "K", casting: Any = None, subok: Any = None, copy: Any = True
) -> bool:
    """Whether CuPy may return the array itself."""
    if copy or a.dtype != dtype:
        return False
    return order not in ("C", "F") or bool(a.flags[f"{order}_CONTIGUOUS"])


def _unless_kept(route: Function, original: Function) -> Function:
    def astype(
        a: Any,
        dtype: Any,
        order: Any = "K",
        casting: Any = None,
        subok: Any = None,
        copy: Any = True,
    ) -> Any:
        is_kept = not copy and _astype_may_keep(a, dtype, order, None, None, copy)
        return (original if is_kept else route)(a, dtype, order, casting, subok, copy)

    return astype


def _contiguous(order: str, a: Any, dtype: Any = None) -> Any:
    return copied(a, None if dtype is None else given_dtype(dtype), order) if a.ndim else UNUSUAL


def _is_c_already(a: Any, dtype: Any = None) -> bool:
    return isinstance(a, ndarray) and a.flags.c_contiguous and (dtype is None or a.dtype == dtype)


def _is_f_already(a: Any, dtype: Any = None) -> bool:
    return isinstance(a, ndarray) and a.flags.f_contiguous and (dtype is None or a.dtype == dtype)


def _fill(a: Any, value: Any) -> Any:
    if type(value) is np.ndarray and not value.ndim and value.dtype in C_TYPES:
        if a.dtype not in C_TYPES:
            return "unsupported dtype"
        if current_observer() and not a.ndim and a.base is None:
            return "an upload of a scalar"  # by `asarray`, which has to happen under `explain` too
        value = value.astype(a.dtype, copy=False)[()]
    if type(value) not in SCALARS:
        return copy_to(a, value, "unsafe") if type(value) is ndarray and not value.ndim else UNUSUAL
    is_zero = not value and type(value) in REALS and math.copysign(1, value) > 0
    if is_zero and a.flags.c_contiguous and a.dtype in C_TYPES and not current_observer():
        return memset(a.data, 0, a.nbytes)
    return copy_to(a, np.asarray(value, a.dtype), "unsafe")


def _plain(a: Any) -> Any:
    return a if type(a) is ndarray else a.view(type=ndarray)


def _copy_array(dst: Any, src: Any, casting: Any) -> Any:
    """CuPy's `memcpy` would race on dtypes that have no kernels too, so they go as bytes."""
    if dst.dtype not in C_TYPES and dst.dtype == src.dtype and dst.flags.forc and races(dst, src):
        dst, src = [each[..., None].view(np.uint8) for each in (dst, src)]
    return copy_to(dst, src, casting)


def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = None) -> Any:
    if where is not None or casting not in CASTINGS:
        return UNUSUAL
    if isinstance(src, ndarray):
        return _copy_array(_plain(dst), _plain(src), casting)
    if (kind := type(src)) in _NUMPY_SCALARS:
        return copy_to(_plain(dst), np.asarray(src), casting)
    is_whole = kind is bool or (kind is int and abs(src) < 2**63)
    if is_whole or dst.dtype.kind in _HOST_CASTS.get(kind, ""):
        np.copyto(scalar := np.empty((), dst.dtype), src, casting)
        return copy_to(_plain(dst), scalar, "no")
    return UNUSUAL


def _assign(a: Any, key: Any, value: Any) -> Any:
    view = basic_getitem(a if type(a) is ndarray else _plain(a), key)
    if type(value) is not ndarray:
        if not isinstance(value, ndarray):
            return _fill(view, value)
        value = _plain(value)
    if value.strides == view.strides and value.shape == view.shape and value.dtype == view.dtype:
        source, target, nbytes = value.data, view.data, view.nbytes
        if not (distance := source.ptr - target.ptr):  # as at the end of `a[key] += x`
            return None
        if abs(distance) >= nbytes and view.flags.c_contiguous and not current_observer():
            return memcpy(target, source, nbytes)
    return _copy_array(view, value, "unsafe")


def _if_basic(route: Function, original: Function) -> Function:
    def setitem(a: Any, key: Any, value: Any) -> Any:
        for item in key if type(key) is tuple else (key,):
            if type(item) not in BASIC_INDICES:
                return original(a, key, value)
        return route(a, key, value)

    return setitem


_hook = partial(Hook, needs_us=never, switch="arithmetic")

HOOKS = (
    _hook("copy", "cupy.ndarray.copy", _copy, keeps_subclass=True),
    _hook(
        "astype",
        "cupy.ndarray.astype",
        _astype,
        keeps_subclass=True,
        is_other_form=_astype_may_keep,
        shortcut=_unless_kept,
    ),
    *[
        _hook(
            name,
            f"cupy.{name}",
            partial(_contiguous, order),
            keeps_subclass=True,
            is_other_form=is_already,
        )
        for name, order, is_already in (
            ("ascontiguousarray", "C", _is_c_already),
            ("asfortranarray", "F", _is_f_already),
        )
    ],
    _hook(
        "array", ARRAY_FUNCTION, _array, is_other_form=_is_no_plain_copy, shortcut=_if_plain_copy
    ),
    _hook("fill", "cupy.ndarray.fill", _fill, keeps_subclass=True),
    _hook("copyto", "cupy.copyto", _copyto, needs_us=races),
    _hook(
        "slice assignment",
        "cupy.ndarray.__setitem__",
        _assign,
        needs_us=races,
        is_subscript=True,
        is_other_form=lambda a, key, value: not is_basic(key),
        shortcut=_if_basic,
    ),
)
