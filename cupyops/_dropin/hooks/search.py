"""CuPy's spellings of `searchsorted` and `digitize`. The method calls `cupy.searchsorted`."""

from typing import Any

from cupy import ndarray

from cupyops._core.options import current
from cupyops._dropin.hooks.needs import dtypes_differ
from cupyops._dropin.routing import Declined, Hook
from cupyops._ops import search

_QUERIES, _SORTERS = (ndarray, int, float, complex), (type(None), ndarray)  # that CuPy takes


def _searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    if not isinstance(v, _QUERIES) or not isinstance(sorter, _SORTERS):
        raise Declined("input that CuPy refuses")
    return search.search_in_mode(a, v, side, sorter, current().hook_mode)


def _digitize(x: Any, bins: Any, right: Any = False) -> Any:
    if not isinstance(bins, ndarray):
        raise Declined("input that CuPy refuses")
    return search.digitize_in_mode(x, bins, right, current().hook_mode)


HOOKS = (
    Hook("searchsorted", "cupy.searchsorted", _searchsorted, dtypes_differ),
    Hook("digitize", "cupy.digitize", _digitize, dtypes_differ),
)
