"""The measurements of cupyx.scipy.ndimage. Its `sum` calls `sum_labels`, and so follows."""

from functools import partial
from typing import Any

import numpy as np
from cupy import ndarray

from cupyops._core.errors import bad_type
from cupyops._dropin.routing import Hook
from cupyops._dropin.wrapping import Function
from cupyops._ops.statistics import ndimage

_SUMS = ("sum_labels", "mean", "variance", "standard_deviation", "center_of_mass")
_BY_ORDER = ("minimum", "maximum", "median", "minimum_position", "maximum_position", "extrema")
# Without labels these are one of CuPy's reductions, which is faster than a reduction by ids.
_PLAIN_REDUCTIONS = ("sum_labels", "minimum", "maximum")
_INT_INDEX_ONLY = ("sum_labels", "center_of_mass")  # the other sums take any scalar


def _sum(function: Function, input: Any, labels: Any = None, index: Any = None) -> Any:
    """With the limits that CuPy's have."""
    is_taken = (
        index is None
        or isinstance(index, ndarray | int)
        or (np.isscalar(index) and function.__name__ not in _INT_INDEX_ONLY)
    )
    if labels is not None and not (isinstance(labels, ndarray) and is_taken):
        raise bad_type("CuPy's sums over labels take only its own arrays")
    return function(input, labels, index)


def _has_no_labels(input: Any = None, labels: Any = None, *others: Any, **named: Any) -> bool:
    return labels is None


def _hook(name: str) -> Hook:
    function = getattr(ndimage, name)
    return Hook(
        f"ndimage.{name}",
        f"cupyx.scipy.ndimage.{name}",
        partial(_sum, function) if name in _SUMS else function,
        is_other_form=_has_no_labels if name in _PLAIN_REDUCTIONS else None,
    )


HOOKS = tuple(map(_hook, (*_SUMS, *_BY_ORDER)))
