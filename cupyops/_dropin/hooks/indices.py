"""CuPy's spellings of `nonzero` and its relatives, `repeat` and `delete`.

`cupy.nonzero`, `cupy.repeat` and `cupy.where` with one argument call the methods. So `where` has no
hook, and with three arguments it costs what it did.
"""

from typing import Any

import numpy as np
from cupy import ndarray

from cupyops._dropin.hooks.needs import never
from cupyops._dropin.routing import Declined, Hook
from cupyops._ops import nonzero, repeat
from cupyops._ops.delete import delete

_REFUSED_COUNTS = (np.ndarray, float, np.bool_)


def _flatnonzero(a: Any) -> Any:
    return nonzero.flatnonzero(a)


def _argwhere(a: Any) -> Any:
    return nonzero.argwhere(a)


def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    is_unsafe = isinstance(repeats, ndarray) and repeats.dtype == np.uint64
    if is_unsafe or isinstance(repeats, _REFUSED_COUNTS) or (axis is not None and not a.ndim):
        raise Declined("input that CuPy refuses")
    return repeat.repeat(a, repeats, axis)


HOOKS = (
    Hook("nonzero", "cupy.ndarray.nonzero", nonzero.nonzero_as_columns, never),
    Hook("flatnonzero", "cupy.flatnonzero", _flatnonzero, never),
    Hook("argwhere", "cupy.argwhere", _argwhere, never),
    Hook("repeat", "cupy.ndarray.repeat", _repeat, never),
    Hook("delete", "cupy.delete", delete, never),
)
