"""How one axis of a histogram is divided into bins."""

import math
import struct
from typing import Any, NamedTuple

import numpy as np

from cupyops._core.dtypes import BOOL, COMPLEX128, FLOAT64, INT64, UINT8, DType, is_inexact
from cupyops._core.errors import bad_value

_DOUBLES, _WORDS = struct.Struct("2d"), struct.Struct("2q")


class EvenBins(NamedTuple):
    """Bins of equal width.

    The ends are the bits of doubles. As integers they can change without a new program.
    """

    bins: int
    start: int
    stop: int
    dtype: DType  # of the edges
    working_dtype: DType  # in which `cupy.linspace` would compute them
    rounds_each_step: bool  # as it does between arrays, but not between scalars

    @property
    def ends(self) -> tuple[float, ...]:
        return _DOUBLES.unpack(_WORDS.pack(self.start, self.stop))


def range_bits(start: float, stop: float, name: str) -> tuple[int, ...]:
    """The ends of a valid range, for `EvenBins`."""
    if not (math.isfinite(start) and math.isfinite(stop)):
        raise bad_value(f"{name} of [{start}, {stop}] is not finite")
    if start > stop:
        raise bad_value(f"{name} of [{start}, {stop}] must not end below its start")
    if math.isinf(stop - start):
        raise bad_value(f"{name} of [{start}, {stop}] is wider than float64 can hold")
    if start == stop:
        start, stop = start - 0.5, stop + 0.5
    return _WORDS.unpack(_DOUBLES.pack(start, stop))


def promoted(*kinds: Any) -> DType:
    """NumPy's promotion, and float64 where that gives no float or fails, as with bfloat16."""
    try:
        dtype: DType = np.result_type(*kinds)
    except TypeError:
        return FLOAT64
    return dtype if is_inexact(dtype) else FLOAT64


def edge_dtype(ends: tuple[Any, ...], samples: DType) -> DType:
    """Of `histogram`. Each end is a dtype, or a Python scalar that takes the samples' own."""
    return promoted(*ends, UINT8 if samples == BOOL else samples)


def compared_as(samples: DType, edges: DType) -> DType:
    """float64, as in NumPy, unless both are integers that it could round."""
    if samples.kind in "iu" and samples.itemsize == 8 and edges.kind in "biu":
        return np.promote_types(samples, edges)
    return FLOAT64


def total_dtype(weights: DType | None) -> DType:
    """Of `histogram`."""
    if weights is None or not is_inexact(weights):
        return INT64
    return COMPLEX128 if weights.kind == "c" else FLOAT64
