"""NumPy's ways of placing a quantile among the ranks of a sample."""

from enum import IntEnum
from typing import NamedTuple


class Rounding(IntEnum):
    """What becomes of a position between two ranks."""

    LINEAR = 0
    DOWN = 1
    UP = 2
    NEAREST = 3  # to the even one, from half way
    MIDPOINT = 4
    AVERAGE_AT_RANK = 5  # as UP, but a position right at a rank averages it with the next
    MEAN = 6  # as MIDPOINT, computed as (a + b) / 2


class Method(NamedTuple):
    """Among n values, q is at position `(n - 1 + base) * q + offset + slope * q`."""

    rounding: Rounding
    base: int = 0  # the position of the first value
    offset: float = 0.0
    slope: float = 0.0
    is_single: bool = False  # q is float32, and so is its product, as in NumPy and CuPy

    @property
    def interpolates(self) -> bool:
        return self.rounding not in (Rounding.DOWN, Rounding.UP, Rounding.NEAREST)


def _continuous(alpha: float, beta: float) -> Method:
    """In the terms of Hyndman and Fan."""
    return Method(Rounding.LINEAR, 1, alpha, 1.0 - alpha - beta)


MEDIAN = Method(Rounding.MEAN)
METHODS = {
    "linear": Method(Rounding.LINEAR),
    "lower": Method(Rounding.DOWN),
    "higher": Method(Rounding.UP),
    "nearest": Method(Rounding.NEAREST),
    "midpoint": Method(Rounding.MIDPOINT),
    "inverted_cdf": Method(Rounding.UP, 1),
    "averaged_inverted_cdf": Method(Rounding.AVERAGE_AT_RANK, 1),
    "closest_observation": Method(Rounding.NEAREST, 1),
    "interpolated_inverted_cdf": _continuous(0.0, 1.0),
    "hazen": _continuous(0.5, 0.5),
    "weibull": _continuous(0.0, 0.0),
    "median_unbiased": _continuous(1 / 3, 1 / 3),
    "normal_unbiased": _continuous(3 / 8, 3 / 8),
}
