"""Indices that are sorted once and used many times."""

from typing import Any

import numpy as np

from cupyops._core.arguments import non_negative
from cupyops._core.errors import bad_type
from cupyops._ops.steps.copying import copy_into, filled
from cupyops._ops.steps.indices import integers
from cupyops._planning.primitives.sort import KeyType
from cupyops._planning.scatter.sorted import plan_index_sort
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import is_device_array
from cupyops._runtime.tracing import Array, Traced


class ScatterPlan:
    """What `plan_scatter` returns. It keeps its own copy of the indices."""

    def __init__(
        self, indices: Array, size: int, keyed: Array | None = None, outlier: Array | None = None
    ) -> None:
        self._indices, self._size = indices, size
        self._keyed = keyed  # on a device: the (row, position) of each index, sorted
        self._outlier = outlier  # and, in an array of one, an index that is out of range if any is

    @property
    def size(self) -> int:
        """The length of the axis that the indices point into."""
        return self._size

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the indices."""
        return tuple(self._indices.shape)

    def __repr__(self) -> str:
        return f"ScatterPlan(shape={self.shape}, size={self.size})"

    def __reduce__(self) -> tuple[Any, ...]:
        return plan_scatter, (self._indices, self._size)


def plan_scatter(indices: Any, size: int) -> ScatterPlan:
    """Group `indices` into an axis of length `size` once, for scatters that reuse them.

    Pass the plan as the `slices` of a scatter, where it indexes axis 0, or as the `ids` of a
    segment function. The result is that of passing the indices, and is deterministic.

    >>> import cupyops
    >>> plan = plan_scatter([2, 0, 2], 3)
    >>> cupyops.segment_reduce([1.0, 2.0, 4.0], ids=plan)
    array([2., 0., 5.])
    """
    size, index = non_negative(size, "size"), integers(indices, "indices")
    if index.dtype.kind == "b":
        raise bad_type("indices must be integers, not dtype bool")
    if not is_device_array(index):
        return ScatterPlan(index.copy(), size)
    if not size or 0 in index.shape:  # so its values never matter
        return ScatterPlan(index, size)
    index, keyed, outlier = _plan(index, size)
    return ScatterPlan(index, size, keyed, outlier)


@operation
def _plan(indices: Array, size: int) -> tuple[Traced, Traced, Traced]:
    indices.trace.run_even_if_explained()  # the plan may be kept, and kernels trust its contents
    return sorted_indices(indices, size, is_result=True)


def sorted_indices(indices: Traced, size: int, is_result: bool) -> tuple[Traced, Traced, Traced]:
    """A dense copy of the indices, their `Keyed` array, and their outlier."""
    trace = indices.trace
    copy = copy_into(trace.empty(indices.shape, indices.dtype, is_result), indices)
    key = KeyType.of(trace.spec, indices.size, size)
    keyed = trace.empty((indices.size, 2), np.dtype(f"u{key.nbytes}"), is_result)
    outlier = trace.empty((1,), indices.dtype, is_result)
    if is_result:  # or nothing will read it
        filled(outlier, 0)
    trace.run(plan_index_sort(trace.spec, size, key, copy.layout), keyed, outlier, copy)
    return copy, keyed, outlier


def key_type(keyed: Traced) -> KeyType:
    return KeyType(f"u{8 * keyed.dtype.itemsize}", keyed.dtype.itemsize)
