"""Indices that are grouped once and used many times."""

import operator
from typing import Any

import numpy as np

from cupyops._ops.copying import initialise
from cupyops._ops.indices import integers
from cupyops._planning.common.sort import KeyType
from cupyops._planning.scatter.sorted import plan_index_sort
from cupyops._runtime.backend import Array, Backend
from cupyops._runtime.operands import layout_of, main_array


class ScatterPlan:
    """What `plan_scatter` returns. It keeps its own copy of the indices."""

    def __init__(self, backend: Backend | None, indices: Array, size: int) -> None:
        self._backend, self._indices, self._size = backend, indices, size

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


class SortedPlan(ScatterPlan):
    """A plan on a device, which also holds the indices' sorted order."""

    def __init__(
        self, backend: Backend, indices: Array, size: int, temporary: bool = False
    ) -> None:
        allocate = backend.temporary if temporary else backend.empty
        super().__init__(
            backend, initialise(backend, allocate(indices.shape, indices.dtype), indices), size
        )
        self._key = KeyType.of(backend.spec, indices.size, size)
        self._keyed = allocate((indices.size, 2), np.dtype(f"u{self._key.nbytes}"))
        plan = plan_index_sort(backend.spec, size, self._key, layout_of(self._indices))
        backend.prepare(plan, self._keyed, None, self._indices)


def plan_scatter(indices: Any, size: int) -> ScatterPlan:
    """Group `indices` into an axis of length `size` once, for scatters that reuse them.

    Pass the plan as the `slices` of a scatter, where it indexes axis 0, or as the `ids` of a
    segment function. The result is that of passing the indices, and is deterministic.

    >>> import cupyops
    >>> plan = plan_scatter([2, 0, 2], 3)
    >>> cupyops.segment_reduce([1.0, 2.0, 4.0], ids=plan)
    array([2., 0., 5.])
    """
    size = operator.index(size)
    if size < 0:
        raise ValueError(f"size must not be negative, not {size}")
    backend, _ = main_array(indices, "indices")
    index = integers(backend, indices, "indices")
    if index.dtype.kind == "b":
        raise TypeError("indices must be integers, not dtype bool")
    if backend is None:
        return ScatterPlan(None, index.copy(), size)
    if size and index.size:
        return SortedPlan(backend, index, size)
    return ScatterPlan(backend, index, size)
