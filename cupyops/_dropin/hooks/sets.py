"""CuPy's spellings of `unique` and `isin`. Its `unique_all`, `union1d` and the like call these."""

from typing import Any

from cupy import ndarray

from cupyops._core.errors import bad_type
from cupyops._dropin.hooks.needs import dtypes_differ
from cupyops._dropin.routing import Hook
from cupyops._ops.sets.membership import isin
from cupyops._ops.sets.unique import unique


def _unique(
    ar: Any,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
    axis: Any = None,
    *,
    equal_nan: Any = True,
) -> Any:
    equal_nan = axis is None and equal_nan  # in CuPy, even along the axis of a vector
    return unique(ar, return_index, return_inverse, return_counts, axis, equal_nan=equal_nan)


def _isin(element: Any, test_elements: Any, assume_unique: Any = False, invert: Any = False) -> Any:
    if not isinstance(test_elements, ndarray):
        raise bad_type("CuPy's isin takes only its own arrays")
    return isin(element, test_elements, assume_unique, invert)


def _in1d(ar1: Any, ar2: Any, assume_unique: Any = False, invert: Any = False) -> Any:
    result = _isin(ar1, ar2, assume_unique, invert)
    return result if result.ndim == 1 else result.ravel()


def _unique_needs_us(ar: Any, index: Any, inverse: Any, counts: Any, axis: Any) -> bool:
    """CuPy orders rows by differences that overflow, and misplaces a NaN with its sign bit set."""
    return axis is not None or ar.dtype.kind not in "biu"


HOOKS = (
    Hook("unique", "cupy.unique", _unique, _unique_needs_us),
    Hook("isin", "cupy.isin", _isin, dtypes_differ),
    Hook("isin", "cupy.in1d", _in1d, dtypes_differ),
)
