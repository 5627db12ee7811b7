"""Takes in the `bins` and the `range` of one axis of a histogram."""

import math
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from cupyops._core.arguments import integer
from cupyops._core.dtypes import FLOAT64, FLOATS, DType
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.histograms import edge_dtype, promoted, range_bits
from cupyops._runtime.intake import operand

# Edges and None, or a number of bins and the other fields of `EvenBins`; then whether they are
# checked. Among those fields the two ends are one pair, or None if the samples are to give them.
GivenAxis: TypeAlias = tuple[Any, tuple[Any, ...] | None, bool]

_LARGEST = {dtype: float(ml_dtypes.finfo(dtype).max) for dtype in FLOATS}
_ANY_FLOAT = 0.0  # in a promotion, a Python scalar takes the other operand's precision


def length_of(value: Any) -> int | None:
    """None for a scalar, and for a string."""
    if (shape := getattr(value, "shape", None)) is not None:
        return int(shape[0]) if shape else None
    return len(value) if hasattr(value, "__len__") and not isinstance(value, str) else None


def given_axis(
    bins: Any, ends: Any, samples: DType, is_empty: bool, at: str, takes_samples_dtype: bool = False
) -> GivenAxis:
    """`at` is the subscript that errors name. The edges' dtype is the one that NumPy gives."""
    if type(bins) is not int:
        if isinstance(bins, str):
            raise bad_type(f"bins{at} must be a number or the edges; there is no rule {bins!r}")
        if length_of(bins) is not None:
            return _given_edges(operand(bins, f"bins{at}"), f"bins{at}")
        bins = integer(bins, f"bins{at}")
    if bins < 1:
        raise bad_value(f"bins{at} must be positive, not {bins}")
    if ends is None and not is_empty:
        working = promoted(samples, _ANY_FLOAT)
        return bins, (None, promoted(samples) if takes_samples_dtype else working, working), True

    ends = (0, 1) if ends is None else ends
    if length_of(ends) != 2:
        raise bad_value(f"range{at} must be a lower and an upper end, not {ends!r}")
    (start, start_kind), (stop, stop_kind) = [_end(each, at) for each in ends]
    working = promoted(start_kind, stop_kind, _ANY_FLOAT)
    dtype = edge_dtype((start_kind, stop_kind), samples) if takes_samples_dtype else working
    is_narrow = working != FLOAT64 and max(abs(start), abs(stop)) <= _LARGEST.get(working, 0)
    if is_narrow and working.type(start) == working.type(stop):  # NumPy compares them so
        start, stop = start - 0.5, stop + 0.5
    bits = range_bits(start, stop, f"range{at}")
    for each in (working, dtype):
        if max(-start, stop) > _LARGEST.get(each, math.inf):
            raise ValueError(f"range{at} of [{start}, {stop}] is not finite as edges of {each}")
    return bins, (bits, dtype, working), True


def _end(value: Any, at: str) -> tuple[float, Any]:
    """Its value, and what stands for it in a promotion."""
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, np.dtype) and not value.shape and dtype.kind in "biufV":
        return float(value), dtype
    if isinstance(dtype, np.dtype) or length_of(value) or not hasattr(value, "__float__"):
        raise bad_type(f"range{at} must hold real numbers, not {value!r}")
    return float(value), _ANY_FLOAT


def _given_edges(edges: Any, name: str) -> GivenAxis:
    if edges.ndim != 1 or not edges.shape[0]:
        raise bad_value(f"{name} must be a vector of edges, not of shape {edges.shape}")
    if edges.dtype.kind == "c":
        raise bad_type(f"{name} must be real, not dtype {edges.dtype}")
    if is_checked := type(edges) is np.ndarray:
        require_rising(edges, name)
    return edges, None, is_checked


@np.errstate(invalid="ignore")  # bfloat16 warns of a NaN
def require_rising(edges: NDArray[Any], name: str) -> tuple[()]:
    """Equal neighbours are allowed, and make an empty bin."""
    if not (rises := edges[:-1] <= edges[1:]).all():
        at = int(rises.argmin())
        raise bad_value(
            f"{name} must increase monotonically, but edge {at} is {edges[at]} and the next is "
            f"{edges[at + 1]}"
        )
    return ()
