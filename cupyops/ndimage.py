"""Measurements of the regions of a label image, as in `cupyx.scipy.ndimage`."""

from cupyops._ops.statistics.ndimage import (
    center_of_mass,
    extrema,
    maximum,
    maximum_position,
    mean,
    median,
    minimum,
    minimum_position,
    standard_deviation,
    sum_labels,
    variance,
)

__all__ = [
    "center_of_mass",
    "extrema",
    "maximum",
    "maximum_position",
    "mean",
    "median",
    "minimum",
    "minimum_position",
    "standard_deviation",
    "sum_labels",
    "variance",
]

for _name in __all__:
    globals()[_name].__module__ = __name__  # which is the name that a pickle holds
