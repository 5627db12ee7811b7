"""CuPy's spellings of the partitions, the medians and the quantiles."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from cupy import ndarray

from cupyops._core.dtypes import HALVES
from cupyops._dropin.hooks.needs import never
from cupyops._dropin.routing import Declined, Hook
from cupyops._ops import indexing, quantiles, selection

_CUPYS_METHODS = ("linear", "lower", "higher", "nearest", "midpoint")
# On an H100 80GB HBM3, CuPy's sort of a single line takes about as long as selecting so many ranks
# in it, plus one rank in a line of _SORT_START elements.
_SORT_RANKS, _SORT_START = 6, 2**24


def _require_selectable(a: Any, axis: Any, ranks: Any = 0) -> None:
    if a.dtype.kind == "c":
        raise Declined("complex input, which is sorted")
    if not a.ndim or not a.size:
        raise Declined("an empty or 0-d array")
    if type(ranks) in (int, float):
        return
    count = ranks.size if isinstance(ranks, ndarray) else np.size(ranks)
    is_one_line = axis is None or a.size in a.shape
    if is_one_line and (count - _SORT_RANKS) * a.size > _SORT_START:
        raise Declined("so many ranks that a sort is faster")


def _argpartition(a: Any, kth: Any, axis: Any = -1) -> Any:
    _require_selectable(a, axis, kth)
    return selection.argpartition(a, kth, axis)


def _partition(a: Any, kth: Any, axis: Any = -1) -> Any:
    _require_selectable(a, axis, kth)
    return selection.partition(a, kth, axis)


def _partition_in_place(a: Any, kth: Any, axis: Any = -1) -> None:
    if axis is None:
        raise Declined("input that CuPy refuses")
    indexing.setitem(a, ..., _partition(a, kth, axis))


def _median(
    function: Callable[..., Any],
    a: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: Any = False,
    keepdims: Any = False,
) -> Any:
    _require_selectable(a, axis)
    return function(a, axis, out, overwrite_input, keepdims)


def _quantile(
    function: Callable[..., Any],
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: Any = False,
    method: Any = "linear",
    keepdims: Any = False,
) -> Any:
    _require_selectable(a, axis, q)
    if isinstance(q, ndarray):
        q = q.get()  # CuPy also waits, to check it
    if method not in _CUPYS_METHODS or not (type(q) is float or (np.ndim(q) < 2 and np.size(q))):
        raise Declined("input that CuPy refuses")
    if type(q) is not float and np.asarray(q).dtype in HALVES:
        raise Declined("a 16-bit q")
    return function(a, q, axis, out, overwrite_input, method, keepdims)


HOOKS = (
    Hook("argpartition", "cupy.ndarray.argpartition", _argpartition, never),
    Hook("partition", "cupy.partition", _partition, never, keeps_subclass=True),
    Hook("partition", "cupy.ndarray.partition", _partition_in_place, never),
    Hook("median", "cupy.median", partial(_median, quantiles.median)),
    Hook("nanmedian", "cupy.nanmedian", partial(_median, quantiles.nanmedian)),
    Hook("quantile", "cupy.quantile", partial(_quantile, quantiles.quantile)),
    Hook("percentile", "cupy.percentile", partial(_quantile, quantiles.percentile)),
)
