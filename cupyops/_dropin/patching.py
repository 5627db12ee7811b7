"""Wraps one of CuPy's functions or methods, those of its ufuncs included."""

import pkgutil
from contextlib import ExitStack
from functools import cache
from typing import Any

import cupy

from cupyops._dropin.wrapping import Wrap, assign, wrap_attribute
from cupyops._runtime.cupy_compat import ufunc_of_type


def patch(path: str, wrap: Wrap, undo: ExitStack) -> None:
    """Wrap what the dotted `path` names, until `undo` is closed.

    Raises ImportError or AttributeError, with nothing changed, if this CuPy has no such thing.
    """
    owner_path, _, name = path.rpartition(".")
    owner = pkgutil.resolve_name(owner_path)
    is_closed_ufunc = isinstance(owner, cupy.ufunc) and not isinstance(owner, _OpenUfunc)
    if is_closed_ufunc and hasattr(owner, name):
        ufunc, owner = owner, _OpenUfunc.copy_of(owner, owner_path)
        for alias in [alias for alias, value in vars(cupy).items() if value is ufunc]:
            assign(cupy, alias, owner, undo)
    if name == "__call__":  # which Python looks up on the type, and each copy has its own
        assign(type(owner), name, staticmethod(wrap(owner.__call__)), undo)
    else:
        wrap_attribute(owner, name, wrap, undo)


class _OpenUfunc(cupy.ufunc):  # type: ignore[misc]
    """Stands in for a ufunc. The methods of CuPy's own cannot be assigned; these can."""

    @classmethod
    @cache
    def copy_of(cls, ufunc: Any, path: str) -> Any:
        """There is one, so a module that imported it has the hooks of every later `install`.

        It pickles as `path`, and so has the hooks of the process that loads it.
        """
        members = {
            "__call__": staticmethod(ufunc),
            "__doc__": ufunc.__doc__,
            "__eq__": lambda self, other: other is self or other is ufunc,
            "__hash__": ufunc.__hash__,
            "__reduce__": lambda self: (pkgutil.resolve_name, (path,)),
        }
        return ufunc_of_type(type("ufunc", (cls,), members), ufunc)
