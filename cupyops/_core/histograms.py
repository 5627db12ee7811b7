"""How one axis of a histogram is divided into bins.

A range that a dtype cannot divide is a plain ValueError and no rejection: a hook must not pass the
call on to CuPy, which would count with broken edges.
"""

import math
import struct
from itertools import starmap
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from cupyops._core.dtypes import BOOL, COMPLEX128, FLOAT64, FLOATS, INT64, UINT8, DType, is_inexact
from cupyops._core.errors import bad_value
from cupyops._core.layout import dense_bytes
from cupyops._core.symbolic import lifted

_DOUBLES, _WORDS = struct.Struct("2d"), struct.Struct("2q")
_EPSILON = {dtype: float(ml_dtypes.finfo(dtype).eps) for dtype in FLOATS}
_TINY = {dtype: float(ml_dtypes.finfo(dtype).smallest_normal) for dtype in FLOATS}
_END_EDGES = 1024


class EvenBins(NamedTuple):
    """Bins of equal width.

    The ends are the bits of doubles. As integers they can change without a new program.
    """

    bins: int
    start: int
    stop: int
    dtype: DType  # of the edges
    working_dtype: DType  # in which `numpy.linspace` would compute them

    @property
    def ends(self) -> tuple[float, ...]:
        return _DOUBLES.unpack(_WORDS.pack(self.start, self.stop))

    @np.errstate(all="ignore")
    def edges(self, first: int = 0, count: int | None = None) -> NDArray[Any]:
        """All, or `count` from number `first` on, as `EvenEdges` in edges.cu computes them."""

        def rounded(x: Any) -> Any:
            return np.asarray(x, FLOAT64).astype(self.working_dtype).astype(FLOAT64)

        dense_bytes((self.bins + 1,), FLOAT64)
        numbers = np.arange(first, first + (count or self.bins + 1))
        low, high = rounded(self.ends)
        width, bins = rounded(high - low), rounded(self.bins)
        if max(width, bins) == np.inf:
            offsets = numbers * ((high - low) / self.bins)
        elif step := rounded(width / bins):
            offsets = rounded(rounded(numbers) * step)
        else:
            offsets = rounded(rounded(rounded(numbers) / bins) * width)
        edges = np.where(numbers < self.bins, np.minimum(rounded(offsets + low), high), high)
        return np.asarray(edges, self.dtype)


@lifted
def _has_equal_edges(bins: int, start: int, stop: int, dtype: DType, working: DType) -> int:
    axis = EvenBins(bins, start, stop, dtype, working)
    low, high = axis.ends
    # No roundings can close a wider step than this, so most calls compute no edge.
    error = max(-low, high) * (_EPSILON[dtype] + 8 * _EPSILON[working])
    if (high - low) / bins > error + max(_TINY[dtype], _TINY[working]):
        return False
    # Floats are sparsest at one of the ends, so far too many bins show there.
    few = min(bins + 1, _END_EDGES)
    stretches = [(0, few), (bins + 1 - few, few), (0, bins + 1)]
    return any((each[:-1] >= each[1:]).any() for each in starmap(axis.edges, stretches))


def require_distinct_edges(axis: EvenBins) -> None:
    if _has_equal_edges(*axis):
        low, high = axis.ends
        raise ValueError(
            f"Too many bins for data range: [{low}, {high}] cannot be divided into {axis.bins} "
            f"bins whose edges differ in {axis.dtype}"
        )


def range_bits(start: float, stop: float, name: str) -> tuple[int, ...]:
    """The ends of a valid range, for `EvenBins`."""
    if not (math.isfinite(start) and math.isfinite(stop)):
        raise bad_value(f"{name} of [{start}, {stop}] is not finite")
    if start > stop:
        raise bad_value(f"{name} of [{start}, {stop}] must not end below its start")
    if math.isinf(stop - start):
        raise ValueError(f"{name} of [{start}, {stop}] is wider than float64 can hold")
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
