"""Replaces one of CuPy's functions or methods so that every way of naming it sees the change."""

import pkgutil
from collections.abc import Callable
from contextlib import ExitStack
from functools import update_wrapper
from types import FunctionType
from typing import Any, TypeAlias

import cupy

from cupyops._runtime.cupy_compat import ufunc_of_type

Function: TypeAlias = Callable[..., Any]
Wrap: TypeAlias = Callable[[Function], Function]  # from the original to its replacement


def patch(path: str, wrap: Wrap, undo: ExitStack) -> None:
    """Wrap what the dotted `path` names, until `undo` is closed.

    Raises ImportError or AttributeError, with nothing changed, if this CuPy has no such thing.
    """
    owner_path, _, name = path.rpartition(".")
    owner = pkgutil.resolve_name(owner_path)
    original = getattr(owner, name)
    if isinstance(owner, cupy.ufunc) and not isinstance(owner, _OpenUfunc):
        owner = _OpenUfunc.copy_of(owner)
        _assign(cupy, owner_path.removeprefix("cupy."), owner, undo)
    if isinstance(original, FunctionType) and not original.__closure__:
        _redirect(original, wrap, undo)
    else:
        _assign(owner, name, update_wrapper(wrap(original), original), undo)


def _assign(owner: object, name: str, value: object, undo: ExitStack) -> None:
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)  # which uncovers the inherited one
    setattr(owner, name, value)


def _forward(*args: Any, _cupyops_hook: Function, **kwargs: Any) -> Any:
    return _cupyops_hook(*args, **kwargs)


def _redirect(function: FunctionType, wrap: Wrap, undo: ExitStack) -> None:
    """Change a function's body and keep its identity, so that `from cupy import f` follows,
    whenever it ran, and the function still pickles by name."""
    code, keywords = function.__code__, function.__kwdefaults__
    original = FunctionType(code, function.__globals__, function.__name__, function.__defaults__)
    original.__kwdefaults__ = keywords
    _assign(function, "__wrapped__", original, undo)  # for `inspect.signature` and `help`
    # In this order, and undone in reverse, a call from another thread works at every moment.
    undo.callback(setattr, function, "__kwdefaults__", keywords)
    function.__kwdefaults__ = {**(keywords or {}), "_cupyops_hook": wrap(original)}
    undo.callback(setattr, function, "__code__", code)
    function.__code__ = _forward.__code__


class _OpenUfunc(cupy.ufunc):  # type: ignore[misc]
    """Stands in for a ufunc. The methods of CuPy's own cannot be assigned; these can."""

    @classmethod
    def copy_of(cls, ufunc: Any) -> Any:
        members = {
            "__call__": staticmethod(ufunc),
            "__doc__": ufunc.__doc__,
            "__eq__": lambda self, other: other is self or other is ufunc,
            "__hash__": ufunc.__hash__,
            "__reduce__": ufunc.__reduce__,
        }
        return ufunc_of_type(type("ufunc", (cls,), members), ufunc)
