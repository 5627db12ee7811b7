"""CuPy's spellings of the histograms."""

import warnings
from typing import Any

from cupy import ndarray

from cupyops._dropin.routing import Declined, Hook
from cupyops._ops.histograms import histogram
from cupyops._ops.histograms.bin_edges import length_of

_REFUSED = "input that CuPy refuses"


def _histogram(
    x: Any, bins: Any = 10, range: Any = None, density: Any = False, weights: Any = None
) -> Any:
    if not isinstance(weights, ndarray | None) or (isinstance(bins, ndarray) and not bins.ndim):
        raise Declined(_REFUSED)
    if x.dtype.kind == "b":
        warnings.warn("Converting input from bool to uint8 for compatibility.", RuntimeWarning, 2)
    return histogram.histogram(x, bins, range, density, weights)


def _has_edges_on_host(bins: Any) -> bool:
    if isinstance(bins, ndarray) or length_of(bins) is None:
        return False
    return any(length_of(each) is not None and not isinstance(each, ndarray) for each in bins)


def _histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, weights: Any = None, density: Any = None
) -> Any:
    is_edges = length_of(bins) not in (None, 1, 2)
    if not isinstance(y, ndarray) or _has_edges_on_host([bins] if is_edges else bins):
        raise Declined(_REFUSED)
    return histogram.histogram2d(x, y, bins, range, weights, density)


def _histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, weights: Any = None, density: Any = False
) -> Any:
    on_gpu = isinstance(sample, ndarray) or all(isinstance(each, ndarray) for each in sample)
    if not on_gpu or _has_edges_on_host(bins):
        raise Declined(_REFUSED)
    return histogram.histogramdd(sample, bins, range, weights, density)


HOOKS = (
    Hook("histogram", "cupy.histogram", _histogram),
    Hook("histogram2d", "cupy.histogram2d", _histogram2d),
    Hook("histogramdd", "cupy.histogramdd", _histogramdd, takes_sequence=True),
)
