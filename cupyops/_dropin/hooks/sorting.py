"""CuPy's spellings of the sorts. `cupy.argsort` calls the method."""

from typing import Any

from cupyops._dropin.hooks.needs import has_floats
from cupyops._dropin.routing import Hook
from cupyops._ops.sorting.lexsort import lexsort
from cupyops._ops.sorting.sort import argsort, sort, sort_in_place


def _has_floats_or_gaps(a: Any, *others: Any) -> bool:
    return has_floats(a) or not a.flags.c_contiguous


def _has_floats_or_more_axes(keys: Any) -> bool:
    return isinstance(keys, list | tuple) or keys.ndim > 2 or has_floats(keys)


HOOKS = (
    Hook("sort", "cupy.sort", sort, has_floats, keeps_subclass=True),
    Hook("sort", "cupy.ndarray.sort", sort_in_place, _has_floats_or_gaps),
    Hook("argsort", "cupy.ndarray.argsort", argsort, has_floats),
    Hook("lexsort", "cupy.lexsort", lexsort, _has_floats_or_more_axes, takes_sequence=True),
)
