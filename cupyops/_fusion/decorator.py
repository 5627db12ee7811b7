"""`fuse`, for each kind of function."""

import pkgutil
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import WRAPPER_ASSIGNMENTS, partial, update_wrapper
from types import CellType, FunctionType, MethodType
from typing import Any, TypeVar, cast

from cupyops._fusion.source import NoSource, rewritten_code
from cupyops._fusion.syntax.sites import enable, sites_in

F = TypeVar("F", bound=Callable[..., Any])


def fuse(function: F) -> F:
    """A copy of `function` in which each statement on CuPy arrays runs as one kernel if it can.

    The function means what it meant: any Python may stand in it, and what cannot be fused runs as
    written. It takes functions, methods and lambdas. If the source cannot be found, or has changed,
    it warns and returns `function` itself.

    >>> import numpy as np
    >>> @fuse
    ... def step(u, k):
    ...     u[1:-1] += k * (u[2:] - 2 * u[1:-1] + u[:-2])
    >>> u = np.array([0.0, 4.0, 0.0])
    >>> step(u, 0.25)
    >>> u
    array([0., 2., 0.])
    """
    if not callable(function) and not isinstance(function, classmethod):
        raise TypeError(f"fuse takes a function, not {type(function).__name__}")
    enable()
    try:
        fused = _fused(function)
    except NoSource as error:
        name = getattr(function, "__qualname__", type(function).__name__)
        warnings.warn(f"{name} is not fused, as {error}", RuntimeWarning, stacklevel=2)
        return function
    has_name = fused is not function and type(fused) is FunctionType and _is_importable(function)
    return cast(F, _FusedCopy(function, fused) if has_name else fused)


def _fused(function: Any) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(_fused(function.__func__))
    if isinstance(function, MethodType):
        return MethodType(_fused(function.__func__), function.__self__)
    if isinstance(function, _FusedCopy):
        return function
    if not isinstance(function, FunctionType):
        raise NoSource("it is not a Python function")
    code = function.__code__
    fused = FunctionType(
        code if sites_in(code) else rewritten_code(function),
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__ and tuple([_cell(each, function) for each in function.__closure__]),
    )
    for name in (*WRAPPER_ASSIGNMENTS, "__kwdefaults__"):
        setattr(fused, name, getattr(function, name))
    vars(fused).update(vars(function))
    return fused


def _cell(cell: CellType, function: FunctionType) -> CellType:
    """Under another decorator, the function that was wrapped is fused too."""
    with suppress(ValueError):  # an empty cell
        if cell.cell_contents is vars(function).get("__wrapped__", cell):
            return CellType(_fused(cell.cell_contents))
    return cell


def _is_importable(function: Any) -> bool:
    try:
        return pkgutil.resolve_name(f"{function.__module__}:{function.__qualname__}") is function
    except (ValueError, ImportError, AttributeError):
        return False


class _FusedCopy(partial[Any]):
    """What `g = fuse(f)` gives. A function would not pickle, since its name leads to `f`."""

    __qualname__: str
    __wrapped__: Any

    def __new__(cls, original: Any, fused: FunctionType) -> Any:
        return update_wrapper(super().__new__(cls, fused), original)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.func, name)

    def __reduce__(self) -> Any:
        return self.__qualname__ if _is_importable(self) else (fuse, (self.__wrapped__,))
