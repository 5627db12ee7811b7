"""CuPy's spellings of reads and writes by a condition, `nonzero`, `repeat` and `delete`.

`cupy.nonzero`, `cupy.repeat` and `cupy.where` with one argument call the methods.
"""

import math
from typing import Any

import numpy as np
from cupy import ndarray

from cupyops._core.dtypes import INT64
from cupyops._core.errors import bad_type, bad_value
from cupyops._dropin.hooks.needs import never, races
from cupyops._dropin.routing import Declined, Hook
from cupyops._ops import indexing
from cupyops._ops.masks import conditions, nonzero, repeat
from cupyops._ops.masks.delete import delete
from cupyops._runtime.intake import operand

_TOO_LONG = "a condition longer than the axis"  # CuPy wraps round, where NumPy raises
_REFUSED_COUNTS = (np.ndarray, float, np.bool_)


def _compress(a: Any, condition: Any, axis: Any = None, out: Any = None) -> Any:
    given = operand(condition, "condition")
    if type(given) is np.ndarray and given.dtype.kind not in "biu":
        given = operand(condition, "condition", INT64)  # CuPy truncates 0.5 to false
    try:
        length = math.prod(a.shape) if axis is None or not a.ndim else a.shape[axis]
    except (IndexError, TypeError):  # an axis that `compress` rejects
        length = given.size
    if given.size > length:
        raise Declined(_TOO_LONG)
    return conditions.compress(given, a, axis, out)


def _extract(condition: Any, a: Any) -> Any:
    if (condition := operand(condition, "condition")).size > a.size:
        raise Declined(_TOO_LONG)
    return conditions.extract(condition, a)


def _putmask(a: Any, mask: Any, values: Any) -> None:
    if not isinstance(mask, ndarray) or not (isinstance(values, ndarray) or np.isscalar(values)):
        raise bad_type("CuPy's putmask takes only its own arrays")
    if mask.shape != a.shape:
        raise bad_value("CuPy's putmask needs a mask of the array's own shape")
    conditions.putmask(a, mask, values)


def _flatnonzero(a: Any) -> Any:
    return nonzero.flatnonzero(a)


def _argwhere(a: Any) -> Any:
    return nonzero.argwhere(a)


def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    is_unsafe = isinstance(repeats, ndarray) and repeats.dtype == np.uint64
    if is_unsafe or isinstance(repeats, _REFUSED_COUNTS) or (axis is not None and not a.ndim):
        raise Declined("input that CuPy refuses")
    return repeat.repeat(a, repeats, axis)


def _compress_needs_us(a: Any, condition: Any, axis: Any, out: Any) -> bool:
    return races(out, a)


def _choose_needs_us(a: Any, choices: Any, out: Any, mode: Any) -> bool:
    return not isinstance(choices, ndarray) or races(out, a, choices)


HOOKS = (
    Hook("compress", "cupy.ndarray.compress", _compress, _compress_needs_us),
    Hook("extract", "cupy.extract", _extract, never, main=1),
    Hook("place", "cupy.place", conditions.place, races),
    Hook("putmask", "cupy.putmask", _putmask, races),
    Hook("choose", "cupy.ndarray.choose", indexing.choose, _choose_needs_us),
    Hook("nonzero", "cupy.ndarray.nonzero", nonzero.nonzero_as_columns, never),
    Hook("flatnonzero", "cupy.flatnonzero", _flatnonzero, never),
    Hook("argwhere", "cupy.argwhere", _argwhere, never),
    Hook("repeat", "cupy.ndarray.repeat", _repeat, never),
    Hook("delete", "cupy.delete", delete, never),
)
