"""CuPy's spellings of the partitions, the medians and the quantiles."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from cupy import isnan, ndarray
from cupy.cuda import get_current_stream

from cupyops._core.dtypes import FLOAT32, FLOAT64
from cupyops._dropin.hooks.needs import has_floats
from cupyops._dropin.routing import Declined, Hook
from cupyops._ops import indexing
from cupyops._ops.selection import quantiles, top_k
from cupyops._runtime.capture import is_capturing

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
    if is_one_line and (count - _SORT_RANKS) * a.size > _SORT_START and _sorts_rightly(a):
        raise Declined("so many ranks that a sort is faster")


def _sorts_rightly(a: Any) -> bool:
    """CuPy keeps ranks in int32, and ignores or misplaces NaN. Looking for one synchronises."""
    if a.size >= 2**31 or is_capturing(get_current_stream(a.data.device_id).ptr):
        return False
    return a.dtype.kind in "biu" or not isnan(a).any()


def _argpartition(a: Any, kth: Any, axis: Any = -1) -> Any:
    _require_selectable(a, axis, kth)
    return top_k.argpartition(a, kth, axis)


def _partition(a: Any, kth: Any, axis: Any = -1) -> Any:
    _require_selectable(a, axis, kth)
    return top_k.partition(a, kth, axis)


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
    whole: int,
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: Any = False,
    method: Any = "linear",
    keepdims: Any = False,
    *,
    interpolation: Any = None,
) -> Any:
    if isinstance(q, ndarray):
        q = q.get()  # CuPy also waits, to check it
    ranks = 0
    if type(q) is not float:
        given = np.asarray(q)
        if given.ndim > 1 or not given.size or given.dtype.kind in "cOSU":
            raise Declined("input that CuPy refuses")
        if not all(0 <= each <= whole for each in given.ravel().tolist()):
            # No rejection: if any q is in range, CuPy would take them all, and read past the end.
            raise ValueError(f"q must be in the range [0, {whole}], not {q!r}")
        # CuPy finds ranks in the dtype of q, and subtracts in that of `a`.
        if given.dtype == FLOAT64 and a.dtype in (FLOAT32, FLOAT64):
            ranks = q
    _require_selectable(a, axis, ranks)
    if interpolation is not None:
        if method != "linear":
            raise Declined("input that CuPy refuses")
        method = interpolation
        warnings.warn("`interpolation=` was renamed to `method=`", DeprecationWarning, stacklevel=4)
    return function(a, q, axis, out, overwrite_input, method, keepdims)


HOOKS = (
    Hook("argpartition", "cupy.ndarray.argpartition", _argpartition, has_floats),
    Hook("partition", "cupy.partition", _partition, has_floats, keeps_subclass=True),
    Hook("partition", "cupy.ndarray.partition", _partition_in_place, has_floats),
    Hook("median", "cupy.median", partial(_median, quantiles.median)),
    Hook("nanmedian", "cupy.nanmedian", partial(_median, quantiles.nanmedian)),
    Hook("quantile", "cupy.quantile", partial(_quantile, quantiles.quantile, 1)),
    Hook("percentile", "cupy.percentile", partial(_quantile, quantiles.percentile, 100)),
)
