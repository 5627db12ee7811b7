"""Series of workloads that vary one size, and the search for cliffs in their results."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from .families import parse
from .report import Row, speedup, time_of
from .workload import CUPY, DTYPES, OURS, Workload, matching

CLIFF = 1.5  # times slower per byte than a neighbour
SMALL_BYTES = 2**20  # up to here CuPy may win
LAUNCH_BOUND = 20  # microseconds; so short a call costs the same whatever it moves

_BYTES = 2**28  # that a point moves, unless its size is what varies: several times any L2

_ODD_WIDTHS = [3, 7, 17, 33, 100, 257, 777, 1025, 3001]
_ROW_WIDTHS = sorted([2**k for k in range(14)] + _ODD_WIDTHS + [8191])
_SOFTMAX_WIDTHS = sorted(
    [2**k for k in range(21)] + _ODD_WIDTHS + [4097, 12289, 20000, 50257, 100003, 200000, 600001]
)
# Downwards, so that a peer whose atomics collapse is dropped before it takes minutes.
_TARGET_SIZES = sorted(
    [4**k for k in range(13)] + [3, 37, 131, 501, 2001, 10007, 30011, 131071, 500009], reverse=True
)
_TOTALS = [4**k for k in range(5, 17)]

_ELEMENTS, _LENGTH, _INNER = 2**25, 1000, 16  # of the series over lines
_LENGTHS = sorted([2**k for k in range(1, 25)] + [3, 7, 33, 100, 777, 3001, 50257, 600001])
_COUNTS = [4**k for k in range(9)]
_PATTERNED = ["f32", *[f"f32 {each}" for each in ("rising", "falling", "constant", "two-valued")]]


class Series(NamedTuple):
    sweep: str  # the job, and after "by" the size that varies
    variant: str  # the dtype and any flags
    points: list[tuple[int, Workload]]

    @property
    def name(self) -> str:
        return f"{self.sweep}, {self.variant}"


def _softmax(dtype: str, width: int, total: int = _BYTES) -> str:
    rows = max(1, total // (2 * width * DTYPES[dtype].itemsize))
    return f"softmax {dtype} ({rows}, {width}) axis=-1"


def _take(dtype: str, width: int, total: int = _BYTES) -> str:
    row = width * DTYPES[dtype].itemsize
    n = max(1, total // (2 * row + 8))
    return f"take {dtype} ({2 * n}, {width}) axis=0 n={n} uniform"


def _scatter(dtype: str, width: int, total: int = _BYTES) -> str:
    row = width * DTYPES[dtype].itemsize
    n = max(1, total * 4 // (5 * row + 32))
    return f"scatter_add {dtype} ({max(1, n // 8)}, {width}) n={n} uniform"


def _histogram(dtype: str, size: int) -> str:
    return f"scatter_add {dtype} ({size},) n={2**23} uniform"


def _lines(operation: str, layout: str, dtype: str, length: int, total: int = _ELEMENTS) -> str:
    """Lines of this length, and as many as make up the total."""
    count = max(1, total // length)
    inner = min(count, _INNER)
    shape, axis = {
        "rows": ((count, length), 1),
        "columns": ((length, count), 0),
        "a middle axis": ((count // inner, length, inner), 1),
    }[layout]
    dtype, *pattern = dtype.split()
    return " ".join([operation, dtype, str(shape), f"axis={axis}", *pattern])


def _counted(operation: str, layout: str, dtype: str, count: int) -> str:
    return _lines(operation, layout, dtype, _LENGTH, count * _LENGTH)


_LAYOUTS = ("rows", "columns", "a middle axis")
_DENSE = [*DTYPES, "f16, misaligned"]
_INDEXED = [*_DENSE, "f32, int32"]
_SWEEPS: dict[str, tuple[Callable[[str, int], str], list[int], list[str]]] = {
    "softmax by width": (_softmax, _SOFTMAX_WIDTHS, _DENSE),
    "take by row width": (_take, _ROW_WIDTHS, _INDEXED),
    "scatter_add by row width": (_scatter, _ROW_WIDTHS, _INDEXED),
    "scatter_add by target size": (_histogram, _TARGET_SIZES, _INDEXED),
    "softmax by total bytes": (lambda t, total: _softmax(t, 125, total), _TOTALS, ["f16", "f32"]),
    "take by total bytes": (lambda t, total: _take(t, 96, total), _TOTALS, ["bf16", "f32"]),
    "scatter_add by total bytes": (
        lambda t, total: _scatter(t, 96, total),
        _TOTALS,
        ["f16", "f32"],
    ),
    **{
        f"{operation} along {layout} by {size}": (partial(name, operation, layout), sizes, ["f32"])
        for operation in ("sum", "var", "cumsum")
        for layout in _LAYOUTS
        for size, name, sizes in (("length", _lines, _LENGTHS), ("line count", _counted, _COUNTS))
    },
    **{
        f"{operation} along {layout} by length": (
            partial(_lines, operation, layout),
            _LENGTHS,
            ["f32"],
        )
        for operation in ("sort", "argsort")
        for layout in _LAYOUTS[:2]
    },
    "sort of patterns by length": (
        partial(_lines, "sort", "rows"),
        [32, 1000, 2**13, 2**17, 2**24],
        _PATTERNED,
    ),
}


def select(patterns: Sequence[str]) -> list[Series]:
    """The series whose names contain any of `patterns`; with none, all of them."""
    every = []
    for sweep, (name, sizes, variants) in _SWEEPS.items():
        for variant in variants:
            dtype, comma, flags = variant.partition(",")
            points = [(size, parse(name(dtype, size) + comma + flags)) for size in sizes]
            every.append(Series(sweep, variant, points))
    chosen = matching([series.name for series in every], patterns, "series'")
    return [series for series in every if series.name in chosen]


def cliffs(points: Sequence[Row]) -> Iterator[tuple[int, int, float]]:
    """Each size that is slower per byte than a neighbour, that neighbour, and the factor."""
    timed = [point for point in points if time_of(point, OURS)]
    for pair in itertools.pairwise(timed):
        fast, slow = sorted(pair, key=lambda point: time_of(point, OURS) / point["bytes"])
        longer = time_of(slow, OURS) / time_of(fast, OURS)
        factor = longer * fast["bytes"] / slow["bytes"]
        if factor > CLIFF and (longer > CLIFF or time_of(slow, OURS) > LAUNCH_BOUND):
            yield slow["x"], fast["x"], factor


def losses(points: Sequence[Row]) -> Iterator[tuple[int, float]]:
    """Each size above SMALL_BYTES at which CuPy is faster, and by what factor."""
    for point in points:
        if point["bytes"] > SMALL_BYTES and (ratio := speedup(point, [CUPY])) and ratio < 1:
            yield point["x"], 1 / ratio
