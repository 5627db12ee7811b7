"""What can be done with the host's values ahead of time, as it runs no code of the user's."""

import builtins
import math
import sys
from collections import namedtuple
from collections.abc import Callable
from types import FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from cupyops._core.dtypes import C_TYPES
from cupyops._core.ufuncs import UFUNCS
from cupyops._fusion.steps import FUNCTIONS
from cupyops._fusion.syntax import names

PYTHON_NUMBERS = (bool, int, float, complex)
NUMPY_NUMBERS = tuple([dtype.type for dtype in C_TYPES])

_ABSENT = object()
_PLAIN_LOOKUPS = [kind.__getattribute__ for kind in (object, ModuleType, SimpleNamespace, tuple)]
_FIELDS = (MemberDescriptorType, type(vars(namedtuple("Pair", "first second"))["first"]))
_OF_NUMBERS = [
    *[getattr(builtins, name) for name in names.BUILTINS],
    *[getattr(math, name) for name in names.FUSED if hasattr(math, name)],
    *NUMPY_NUMBERS,
]
# Two callables of one of these types can differ in whether they are known here.
CALLABLE_TYPES = (FunctionType, type(len), type, np.ufunc, type(np.sum))


def is_among(value: object, known: Any) -> bool:
    """By identity, since `==` and `hash` may be the user's."""
    return any(value is each for each in known)


def _in_class(kind: type, name: str) -> Any:
    return next((vars(each)[name] for each in kind.__mro__ if name in vars(each)), _ABSENT)


def _is_descriptor(value: object, *methods: str) -> bool:
    return any(_in_class(type(value), each) is not _ABSENT for each in methods)


def attribute(owner: Any, name: str) -> tuple[str, Any] | None:
    """The code that reads a stored attribute, to follow its owner's, and its value."""
    kind = type(owner)
    if kind is type:
        value = _in_class(owner, name)
        is_stored = value is not _ABSENT and _in_class(type, name) is _ABSENT
        return (f".{name}", value) if is_stored and not _is_descriptor(value, "__get__") else None
    if kind is np.ndarray and name in ("shape", "size", "ndim", "dtype"):
        return f".{name}", getattr(owner, name)
    if not is_among(_in_class(kind, "__getattribute__"), _PLAIN_LOOKUPS):
        return None
    inherited = _in_class(kind, name)
    has_fallback = issubclass(kind, ModuleType) or _in_class(kind, "__getattr__") is not _ABSENT
    if is_among(type(inherited), _FIELDS):
        return None if has_fallback else (f".{name}", getattr(owner, name))
    if _is_descriptor(inherited, "__set__", "__delete__"):
        return None
    if not _is_descriptor(inherited, "__get__") and (inherited is not _ABSENT or not has_fallback):
        return f".{name}", getattr(owner, name)
    if kind.__dictoffset__ and name in vars(owner):
        return f".__dict__[{name!r}]", vars(owner)[name]
    return None


def has_plain_items(container: Any, key: Any) -> bool:
    kind = type(container)
    if kind is np.ndarray:
        return all(map(is_integer, key if type(key) is tuple else [key]))
    if kind is dict:
        return type(key) is str or is_integer(key)
    is_sequence = kind is list or _in_class(kind, "__getitem__") is tuple.__getitem__
    return is_sequence and is_integer(key)


def is_integer(value: Any) -> bool:
    return type(value) is int or (is_numpy_number(value) and value.dtype.kind in "iu")


def is_numpy_number(value: Any) -> bool:
    return is_among(type(value), NUMPY_NUMBERS)


def is_number(value: Any) -> bool:
    return is_among(type(value), PYTHON_NUMBERS) or is_numpy_number(value)


def is_function_of_numbers(function: Any) -> bool:
    is_numpys = type(function) is np.ufunc and vars(np).get(function.__name__) is function
    return is_numpys or is_among(function, _OF_NUMBERS)


def strictly(compute: Callable[[], Any]) -> Any:
    """Raises where NumPy would warn, so that the warning is left to the code as written."""
    with np.errstate(all="raise"):
        return compute()


def served_name(function: Any) -> str | None:
    """The name of one of CuPy's functions that we fuse, or of NumPy's, which would call that."""
    cupy, kind = sys.modules["cupy"], type(function)
    if kind is np.ufunc or kind is type(np.sum):
        library = np
    elif issubclass(kind, cupy.ufunc) or (kind is FunctionType and _is_cupys(function)):
        library = cupy
    else:
        return "absolute" if function is abs else None
    name = function.__name__.removeprefix("cupy_")
    for each in (name, *UFUNCS, *FUNCTIONS):
        home = library.linalg if each == "norm" else library
        if (each in UFUNCS or each in FUNCTIONS) and vars(home).get(each) == function:
            return str(each)
    return None


def _is_cupys(function: FunctionType) -> bool:
    """Or a hook that stands in for one, but not a function that the user has put in its place."""
    return str(function.__globals__.get("__name__")).startswith(("cupy.", "cupyops."))


def is_known(function: Any) -> bool:
    return is_function_of_numbers(function) or served_name(function) is not None
