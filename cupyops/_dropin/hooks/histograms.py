"""CuPy's spellings of the histograms."""

from typing import Any

from cupyops._dropin.hooks.needs import never
from cupyops._dropin.routing import Declined, Hook
from cupyops._ops import histograms


def _histogram(
    x: Any, bins: Any = 10, range: Any = None, density: Any = False, weights: Any = None
) -> Any:
    if x.dtype.kind == "b":
        raise Declined("booleans, which CuPy warns of")
    return histograms.histogram(x, bins, range, density, weights)


HOOKS = (
    Hook("histogram", "cupy.histogram", _histogram, never),
    Hook("histogram2d", "cupy.histogram2d", histograms.histogram2d, never),
    Hook("histogramdd", "cupy.histogramdd", histograms.histogramdd, never, takes_sequence=True),
)
