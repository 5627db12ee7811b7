"""What each statistic keeps for a part of the rows, and how two such parts merge.

Arrays may be NumPy's or CuPy's. A merge need be right only for segments that both parts have.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from cupyops._core.dtypes import BOOL, COMPLEX128, FLOAT32, FLOAT64, HALVES, INT64, DType

State: TypeAlias = tuple[Any, ...]
Counts: TypeAlias = tuple[Any, Any]  # of the values in the earlier part and in the later


class Partial(NamedTuple):
    """The state's arrays are `segment_reduce`'s results for `names` and `dtypes`."""

    names: tuple[str, ...]
    dtypes: tuple[DType, ...]
    merge: Callable[[State, State, Counts], State]
    finish: Callable[[State, Any, int], Any] = lambda state, count, ddof: state[-1]


def partial_of(name: str, data: DType, result: DType) -> Partial:
    wide = FLOAT32 if result in HALVES else result  # so that it is rounded once
    match name:
        case "sum" | "prod" | "logsumexp":
            return Partial((name,), (wide,), _combining(_COMBINE[name]))
        case "max" | "min" | "first" | "last":
            return Partial((name,), (data,), _combining(_COMBINE[name]))
        case "any" | "all":
            return Partial((name,), (BOOL,), _combining(_COMBINE[name]))
        case "count":
            return Partial((), (), lambda *parts: (), lambda state, count, ddof: count)
        case "mean":
            return Partial(("sum",), (wide,), _combining(np.add), _mean)
        case "var" | "std":
            dtypes = (COMPLEX128 if data.kind == "c" else FLOAT64, FLOAT64)
            merge, finish = (_chan, _variance) if name == "var" else (_chan_of_roots, _std)
            return Partial(("mean", name), dtypes, merge, finish)
        case "argmax" | "argmin":
            beats = np.greater if name == "argmax" else np.less
            return Partial((name[3:], name), (data, INT64), _choosing(beats))
    raise ValueError(
        f"the {name} of a segment cannot be merged from those of its chunks; bring each "
        "segment's rows into one chunk, and pass cupyops.segment_reduce to map_blocks"
    )


def _log_add_exp(a: Any, b: Any) -> Any:
    return np.where(a == b, a + math.log(2), np.logaddexp(a, b))  # right for infinities too


def _extreme(ufunc: np.ufunc, a: Any, b: Any) -> Any:
    """With -0.0 below 0.0, which the ufuncs leave open."""
    if a.dtype.kind in "biuc":
        return ufunc(a, b)
    keeps_a = np.signbit(a.astype(FLOAT64)) == (ufunc is np.minimum)
    return np.where(a == b, np.where(keeps_a, a, b), ufunc(a, b))


_COMBINE: dict[str, Callable[[Any, Any], Any]] = {
    "sum": np.add,
    "prod": np.multiply,
    "logsumexp": _log_add_exp,
    "max": partial(_extreme, np.maximum),
    "min": partial(_extreme, np.minimum),
    "any": np.maximum,
    "all": np.minimum,
    "first": lambda earlier, later: earlier,
    "last": lambda earlier, later: later,
}


def _combining(combine: Callable[[Any, Any], Any]) -> Callable[..., State]:
    return lambda a, b, counts: (combine(a[0], b[0]),)


def _choosing(beats: Callable[[Any, Any], Any]) -> Callable[..., State]:
    """Of (value, position) pairs: NaN wins, and then the lower position among equals."""

    def merge(a: State, b: State, counts: Counts) -> State:
        (x, i), (y, j) = a, b
        x_is_nan, y_is_nan = x != x, y != y
        ties = (x == y) | (x_is_nan & y_is_nan)
        takes_b = np.where(ties, j < i, ~x_is_nan & (y_is_nan | beats(y, x)))
        return np.where(takes_b, y, x), np.where(takes_b, j, i)

    return merge


def _chan(a: State, b: State, counts: Counts) -> State:
    """Chan's merge of (mean, variance) pairs, whose variances have a `ddof` of 0."""
    (mean_a, variance_a), (mean_b, variance_b) = a, b
    share_a, share_b = (each / (counts[0] + counts[1]) for each in counts)
    distance = mean_b - mean_a
    between = share_a * share_b * np.abs(distance) ** 2
    return mean_a + share_b * distance, share_a * variance_a + share_b * variance_b + between


def _chan_of_roots(a: State, b: State, counts: Counts) -> State:
    """The same of (mean, standard deviation) pairs, with no square that could leave the range."""
    (mean_a, std_a), (mean_b, std_b) = a, b
    share_a, share_b = (each / (counts[0] + counts[1]) for each in counts)
    half = mean_b / 2 - mean_a / 2
    within = np.hypot(np.sqrt(share_a) * std_a, np.sqrt(share_b) * std_b)
    between = 2 * np.sqrt(share_a * share_b) * np.abs(half)
    std = np.where(np.isnan(std_a + std_b), np.nan, np.hypot(within, between))  # inf hides NaN
    return mean_a + share_b * half + share_b * half, std


def _mean(state: State, count: Any, ddof: int) -> Any:
    return state[0] / count


def _variance(state: State, count: Any, ddof: int) -> Any:
    return np.where(count > ddof, state[1] * (count / (count - float(ddof))), np.nan)


def _std(state: State, count: Any, ddof: int) -> Any:
    return state[1] * np.sqrt(_variance((None, 1.0), count, ddof))
