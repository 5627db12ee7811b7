"""What the device and host paths of `unique` and `isin` agree on."""

from typing import NamedTuple, TypeVar

import numpy as np

from cupyops._core.dtypes import DType
from cupyops._core.search import compared_as

T = TypeVar("T")


class Comparison(NamedTuple):
    """How the elements of two arrays are tested for equality."""

    dtype: DType
    signs_differ: bool = False  # uint64 with a signed type: a value with the top bit equals none

    @classmethod
    def of(cls, a: DType, b: DType) -> "Comparison":
        """As NumPy's `==` compares them, which is exact for any two integers."""
        common = compared_as(a, b)
        return cls(np.dtype(np.uint64), signs_differ=True) if common is None else cls(common)


class Wanted(NamedTuple):
    """Which of its optional results `unique` returns."""

    first: bool  # NumPy's `return_index`
    inverse: bool
    counts: bool

    @property
    def tallies(self) -> bool:
        """Whether a result combines all the occurrences of a value."""
        return self.first or self.counts

    def of(self, values: T, *optional: T) -> tuple[T, ...]:
        return (values, *[each for each, wanted in zip(optional, self, strict=True) if wanted])
