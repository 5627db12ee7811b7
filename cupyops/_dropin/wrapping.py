"""Wraps a function or method for a time, so that every way of naming it sees the change."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial, update_wrapper
from types import FrameType, FunctionType, ModuleType, WrapperDescriptorType
from typing import Any, TypeAlias

Function: TypeAlias = Callable[..., Any]
Wrap: TypeAlias = Callable[[Function], Function]  # from the original to its replacement

# The body of a redirected function. It is on one line, which is given the place of the `def`.
_FORWARD = (lambda *args, _cupyops_hook, **kwargs: _cupyops_hook(*args, **kwargs)).__code__.replace(
    co_name="<cupyops hook>"
)


def wrap_attribute(owner: object, name: str, wrap: Wrap, undo: ExitStack) -> None:
    """Lasts until `undo` is closed."""
    original = getattr(owner, name)
    if isinstance(original, FunctionType) and not original.__closure__:
        _redirect(original, wrap, undo)
    else:
        assign(owner, name, _stand_in(owner, name, original, wrap(original)), undo)


def assign(owner: object, name: str, value: object, undo: ExitStack) -> None:
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)  # which uncovers the inherited one
    setattr(owner, name, value)


def package_of(frame: FrameType) -> str:
    """The top-level package whose code a frame runs."""
    if frame.f_code.co_name == _FORWARD.co_name:  # whose globals are the redirected function's
        return "cupyops"
    return str(frame.f_globals.get("__name__")).partition(".")[0]


class _BoundMethod(partial[Any]):
    """A function that is kept on an instance, and pickles as one of its methods does."""

    __self__: object
    __name__: str

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.__self__, self.__name__)


def _stand_in(owner: object, name: str, original: Function, wrapper: Any) -> Any:
    """`wrapper`, described as `original` is. It pickles as a reference to `owner`'s attribute."""
    if not isinstance(owner, type | ModuleType):
        wrapper = _BoundMethod(wrapper)
        wrapper.__self__ = owner
    update_wrapper(wrapper, original)
    if isinstance(original, WrapperDescriptorType):  # there are many, and parsing is slow
        wrapper.__text_signature__ = original.__text_signature__  # type: ignore[attr-defined]
    else:
        with suppress(ValueError):  # a compiled method may have none
            wrapper.__signature__ = inspect.signature(original)
    if isinstance(owner, type):
        wrapper.__module__, wrapper.__qualname__ = owner.__module__, f"{owner.__qualname__}.{name}"
    elif isinstance(owner, ModuleType):
        wrapper.__module__, wrapper.__qualname__ = owner.__name__, name
    return wrapper


def _redirect(function: FunctionType, wrap: Wrap, undo: ExitStack) -> None:
    """Change a function's body and keep its identity, so that `from cupy import f` follows,
    whenever it ran, and the function still pickles by name."""
    code, keywords = function.__code__, function.__kwdefaults__
    original = FunctionType(code, function.__globals__, function.__name__, function.__defaults__)
    original.__kwdefaults__, original.__annotations__ = keywords, function.__annotations__
    vars(original).update(vars(function))
    assign(function, "__signature__", inspect.signature(function), undo)
    assign(function, "__wrapped__", original, undo)  # for `inspect.getsource`
    # In this order, and undone in reverse, a call from another thread works at every moment.
    undo.callback(setattr, function, "__kwdefaults__", keywords)
    function.__kwdefaults__ = {**(keywords or {}), "_cupyops_hook": wrap(original)}
    undo.callback(setattr, function, "__code__", code)
    function.__code__ = _FORWARD.replace(
        co_filename=code.co_filename, co_firstlineno=code.co_firstlineno
    )
