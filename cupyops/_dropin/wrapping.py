"""Wraps a function or method for a time, so that every way of naming it sees the change."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import update_wrapper
from types import FrameType, FunctionType
from typing import Any, TypeAlias

Function: TypeAlias = Callable[..., Any]
Wrap: TypeAlias = Callable[[Function], Function]  # from the original to its replacement


def wrap_attribute(owner: object, name: str, wrap: Wrap, undo: ExitStack) -> None:
    """Lasts until `undo` is closed."""
    original = getattr(owner, name)
    if isinstance(original, FunctionType) and not original.__closure__:
        _redirect(original, wrap, undo)
    else:
        assign(owner, name, update_wrapper(wrap(original), original), undo)


def assign(owner: object, name: str, value: object, undo: ExitStack) -> None:
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)  # which uncovers the inherited one
    setattr(owner, name, value)


def package_of(frame: FrameType) -> str:
    """The top-level package whose code a frame runs."""
    if frame.f_code is _forward.__code__:  # which has the globals of the function that it replaces
        return "cupyops"
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _forward(*args: Any, _cupyops_hook: Function, **kwargs: Any) -> Any:
    return _cupyops_hook(*args, **kwargs)


def _redirect(function: FunctionType, wrap: Wrap, undo: ExitStack) -> None:
    """Change a function's body and keep its identity, so that `from cupy import f` follows,
    whenever it ran, and the function still pickles by name."""
    code, keywords = function.__code__, function.__kwdefaults__
    original = FunctionType(code, function.__globals__, function.__name__, function.__defaults__)
    original.__kwdefaults__, original.__annotations__ = keywords, function.__annotations__
    vars(original).update(vars(function))
    assign(function, "__wrapped__", original, undo)  # for `inspect.signature` and `help`
    # In this order, and undone in reverse, a call from another thread works at every moment.
    undo.callback(setattr, function, "__kwdefaults__", keywords)
    function.__kwdefaults__ = {**(keywords or {}), "_cupyops_hook": wrap(original)}
    undo.callback(setattr, function, "__code__", code)
    function.__code__ = _forward.__code__
