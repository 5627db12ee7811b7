"""CuPy's spellings of the sorts. `cupy.argsort` calls the method."""

from typing import Any

from cupyops._dropin.routing import Hook
from cupyops._ops.sorting.lexsort import lexsort
from cupyops._ops.sorting.sort import argsort, sort, sort_in_place


def _has_floats(a: Any, *others: Any) -> bool:
    """CuPy may misplace a NaN whose sign bit is set."""
    return a.dtype.kind not in "biu"


def _has_floats_or_gaps(a: Any, *others: Any) -> bool:
    return _has_floats(a) or not a.flags.c_contiguous


def _has_floats_or_more_axes(keys: Any) -> bool:
    return isinstance(keys, list | tuple) or keys.ndim > 2 or _has_floats(keys)


HOOKS = (
    Hook("sort", "cupy.sort", sort, _has_floats, keeps_subclass=True),
    Hook("sort", "cupy.ndarray.sort", sort_in_place, _has_floats_or_gaps),
    Hook("argsort", "cupy.ndarray.argsort", argsort, _has_floats),
    Hook("lexsort", "cupy.lexsort", lexsort, _has_floats_or_more_axes, takes_sequence=True),
)
