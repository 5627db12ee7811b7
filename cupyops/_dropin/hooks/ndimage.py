"""The measurements of cupyx.scipy.ndimage. Its `sum` calls `sum_labels`, and so follows."""

from functools import partial
from typing import Any

from cupy import ndarray

from cupyops._core.errors import bad_type
from cupyops._dropin.hooks.needs import never
from cupyops._dropin.routing import Hook
from cupyops._dropin.wrapping import Function
from cupyops._ops import ndimage

_SUMS = ("sum_labels", "mean", "variance", "standard_deviation", "center_of_mass")
_SELECTIONS = ("minimum", "maximum", "median", "minimum_position", "maximum_position", "extrema")
_HOST_SEQUENCES = (list, tuple, range)


def _sum(function: Function, input: Any, labels: Any = None, index: Any = None) -> Any:
    if labels is not None and (not isinstance(labels, ndarray) or type(index) in _HOST_SEQUENCES):
        raise bad_type("CuPy's sums over labels take only its own arrays")
    return function(input, labels, index)


_SERVED: dict[str, Function] = {
    **{name: partial(_sum, getattr(ndimage, name)) for name in _SUMS},
    **{name: getattr(ndimage, name) for name in _SELECTIONS},
}
HOOKS = tuple(
    Hook(f"ndimage.{name}", f"cupyx.scipy.ndimage.{name}", serve, never)
    for name, serve in _SERVED.items()
)
