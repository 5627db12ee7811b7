"""`unique`: by hashing where values repeat, by a bitmap where they are close, or by sorting."""

from typing import Any

from cupyops._core.arguments import axis_index, flag, optional_integer
from cupyops._core.sets import Wanted
from cupyops._host import sets as host
from cupyops._ops.sets.unique.bitmap import by_bitmap
from cupyops._ops.sets.unique.hashing import by_hashing
from cupyops._ops.sets.unique.sorting import by_sorting, by_sorting_rows, key_range
from cupyops._planning.sets.bitmap import Bitmap
from cupyops._planning.sets.hashing import Attempt
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array
from cupyops._runtime.tracing import Array, Traced


def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
) -> Any:
    """The distinct elements of `ar` in ascending order, or its distinct subarrays along `axis`.

    A tuple adds what is asked for: where each first occurs (`return_index`), the indices that
    rebuild `ar` from them (`return_inverse`), and how often each occurs (`return_counts`). With
    `equal_nan`, all NaNs count as one value. Synchronises.

    For `axis`, see `help(cupyops)`.

    >>> unique([3, 1, 3, 3], return_inverse=True, return_counts=True)
    (array([1, 3]), array([1, 0, 1, 1]), array([1, 3]))
    """
    ar, axis = main_array(ar, "ar"), optional_integer(axis, "axis")
    wanted = Wanted(
        flag(return_index, "return_index"),
        flag(return_inverse, "return_inverse"),
        flag(return_counts, "return_counts"),
    )
    equal_nan = flag(equal_nan, "equal_nan")
    if axis is not None:
        axis = axis_index(axis, ar.ndim)
    if axis is not None and ar.ndim > 1:
        results = _unique_along(ar, axis, wanted)
    elif (results := _unique(ar, wanted, equal_nan, True)) is None:
        results = _unique(ar, wanted, equal_nan, False)  # the tables have been freed by now
    return results[0] if type(results) is tuple and len(results) == 1 else results


@operation
def _unique(ar: Array, wanted: Wanted, equal_nan: bool, may_hash: bool) -> Any:
    """None if hashing was tried and did not serve."""
    if not isinstance(ar, Traced):
        return host.unique(ar, wanted, equal_nan)
    spec = ar.trace.spec
    if may_hash and (attempt := Attempt.first(spec, ar.layout)):
        return by_hashing(ar, wanted, equal_nan, attempt)
    keys = key_range(ar)
    if keys and (bitmap := Bitmap(spec, ar.layout, keys)).suits:
        return by_bitmap(ar, wanted, bitmap)
    return by_sorting(ar, wanted, equal_nan, keys)


@operation
def _unique_along(ar: Array, axis: int, wanted: Wanted) -> Any:
    return by_sorting_rows(ar, int(axis), wanted)
