"""CuPy's spellings of gathers and puts."""

from typing import Any

from cupyops._core.options import hook_mode
from cupyops._dropin.hooks.needs import never, races
from cupyops._dropin.routing import Declined, Hook
from cupyops._ops import indexing


def _getitem(a: Any, key: Any) -> Any:
    return indexing.getitem(a, key, mode=hook_mode())


def _setitem(a: Any, key: Any, value: Any) -> None:
    indexing.setitem(a, key, value, mode=hook_mode())


def _put(a: Any, ind: Any, v: Any, mode: Any = None) -> None:
    if mode in ("check", "drop"):
        raise Declined("a mode that CuPy does not have")
    indexing.put(a, ind, v, hook_mode() if mode is None else mode)


def _put_method(a: Any, indices: Any, values: Any, mode: Any = None) -> None:
    _put(a, indices, values, mode)


def _take(a: Any, indices: Any, axis: Any = None, out: Any = None) -> Any:
    return indexing.take(a, indices, axis, out, hook_mode())


def _take_along_axis(a: Any, indices: Any, axis: Any) -> Any:
    return indexing.take_along_axis(a, indices, axis, mode=hook_mode())


def _put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    indexing.put_along_axis(arr, indices, values, axis, mode=hook_mode())


def _take_needs_us(a: Any, indices: Any, axis: Any, out: Any) -> bool:
    return races(out, a, indices)


def _put_needs_us(a: Any, ind: Any, v: Any, mode: Any) -> bool:
    return mode == "raise" or races(a, ind, v)  # CuPy writes before it raises


HOOKS = (
    Hook("getitem", "cupy.ndarray.__getitem__", _getitem, never, is_subscript=True),
    Hook("setitem", "cupy.ndarray.__setitem__", _setitem, races, is_subscript=True),
    Hook("take", "cupy.ndarray.take", _take, _take_needs_us),
    Hook("put", "cupy.ndarray.put", _put_method, _put_needs_us),
    # The method cannot tell the function's default mode from a choice.
    Hook("put", "cupy.put", _put, _put_needs_us),
    Hook("take_along_axis", "cupy.take_along_axis", _take_along_axis, never),
    Hook("put_along_axis", "cupy.put_along_axis", _put_along_axis, races),
)
