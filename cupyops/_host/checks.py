"""Checks of values that are on the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.checks import Rule
from cupyops._core.dtypes import FLOAT64
from cupyops._host.search import turning_points


def min_and_max(values: NDArray[Any]) -> tuple[int, int]:
    return int(values.item(values.argmin())), int(values.item(values.argmax()))  # `min` is slower


def _bad_values(values: NDArray[Any], rule: Rule, limit: int) -> list[Any] | NDArray[Any]:
    if rule.test == "Monotonic":
        return turning_points(values)
    if rule.test == "RealRange":
        (low, high), reals = rule.span(limit), values.astype(FLOAT64)
        return np.extract(~((low <= reals) & (reals <= high)), reals)
    low, end = rule.span(limit) or (0, limit + 1)
    outside = [each for each in min_and_max(values) if not low <= each < end]
    if outside or rule.test == "IntegerRange":
        return outside
    return np.extract(values[1:] < values[:-1], values[1:])


def require_valid(values: NDArray[Any], rule: Rule, argument: str, limit: int) -> tuple[()]:
    if values.size and len(bad := _bad_values(values, rule, limit)):
        raise rule.error(argument, np.asarray(bad[0]).item(), limit)
    return ()
