"""The arrays that `unique` writes on a device."""

from typing import NamedTuple

from cupyops._core.dtypes import INT64
from cupyops._core.layout import Shape
from cupyops._core.sets import Wanted
from cupyops._runtime.tracing import Traced


class Results(NamedTuple):
    """Each is dense, or None if it is not to be written."""

    values: Traced | None = None
    first: Traced | None = None
    inverse: Traced | None = None
    counts: Traced | None = None

    @classmethod
    def of_elements(cls, ar: Traced, wanted: Wanted, count: int) -> "Results":
        values = ar.trace.empty((count,), ar.dtype)
        return cls.without_values(ar, wanted, count, ar.shape)._replace(values=values)

    @classmethod
    def without_values(cls, ar: Traced, wanted: Wanted, count: int, inverse: Shape) -> "Results":
        shapes = zip(((count,), inverse, (count,)), wanted, strict=True)
        return cls(
            None, *[ar.trace.empty(shape, INT64) if flag else None for shape, flag in shapes]
        )

    def returned(self) -> tuple[Traced, ...]:
        return tuple(each for each in self if each is not None)
