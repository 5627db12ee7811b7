"""CuPy's spellings of `unique` and `isin`. Its `unique_all`, `union1d` and the like call these."""

from typing import Any

import numpy as np
from cupy import ndarray

from cupyops._core.dtypes import DType
from cupyops._core.errors import bad_type
from cupyops._dropin.hooks.needs import never
from cupyops._dropin.routing import Declined, Hook
from cupyops._ops.membership import isin
from cupyops._ops.unique import unique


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


def _compare_alike(a: DType, b: DType) -> bool:
    """Whether C++'s `==`, which CuPy uses, agrees with NumPy's on two different dtypes.

    NumPy goes to a third type where neither holds both. C++ does so only up to 32 bits.
    """
    if a.kind not in "biuf" or b.kind not in "biuf":
        return False
    common = np.result_type(a, b)
    return common in (a, b) or common.itemsize <= 4


def _isin(element: Any, test_elements: Any, assume_unique: Any = False, invert: Any = False) -> Any:
    if not isinstance(test_elements, ndarray):
        raise bad_type("CuPy's isin takes only its own arrays")
    a, b = element.dtype, test_elements.dtype
    if a != b and not _compare_alike(a, b):
        raise Declined("dtypes that CuPy compares differently")
    return isin(element, test_elements, assume_unique, invert)


def _in1d(ar1: Any, ar2: Any, assume_unique: Any = False, invert: Any = False) -> Any:
    result = _isin(ar1, ar2, assume_unique, invert)
    return result if result.ndim == 1 else result.ravel()


HOOKS = (
    Hook("unique", "cupy.unique", _unique, never),
    Hook("isin", "cupy.isin", _isin, never),
    Hook("isin", "cupy.in1d", _in1d, never),
)
