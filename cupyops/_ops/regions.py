"""Statistics of the regions of a label image: number the regions, reduce by id, then arrange."""

from typing import NamedTuple

import numpy as np

from cupyops._core.dtypes import FLOAT64, INT32, INT64, DType, is_inexact
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.layout import broadcast_shapes
from cupyops._core.segments import Segments
from cupyops._core.selection import on_axis
from cupyops._core.statistics import Name, Statistic, result_dtype
from cupyops._ops.access import read
from cupyops._ops.copying import broadcast, copy_into, empty, filled
from cupyops._ops.membership import positions_in
from cupyops._ops.statistics import reduce_statistics
from cupyops._planning.ndimage.regions import (
    is_searched,
    plan_centers,
    plan_foreground,
    plan_search,
)
from cupyops._runtime.dispatch import operation
from cupyops._runtime.tracing import Array, Traced, host_path

_INT8 = np.dtype(np.int8)
_EXTREMES = ("min", "max", "argmin", "argmax")


class _Regions(NamedTuple):
    """An image, with a segment for each entry of the index and, after those, an empty one."""

    image: Array
    segments: Segments
    firsts: Array | None  # for each entry, its label's segment or -1; None for a single region

    @classmethod
    def of(cls, input: Array, labels: Array, index: Array, is_single: bool) -> "_Regions":
        for name, array in (("input", input), ("labels", labels), ("index", index)):
            if array is not None and array.dtype.kind == "c":
                raise bad_type(f"{name} must be real, not dtype {array.dtype}")
        if (shape := broadcast_shapes(input.shape, () if labels is None else labels.shape)) is None:
            raise bad_value(
                f"labels of shape {labels.shape} do not broadcast with input of shape {input.shape}"
            )
        if labels is None:
            ids, firsts = filled(empty(input, (), _INT8, is_result=False), 0), None
        elif index is None:
            ids, firsts = _foreground(labels), None
        else:
            ids, firsts = _numbered(labels, index, is_single)
        image, ids = broadcast(input, shape or (1,)), broadcast(ids, shape or (1,))
        size = 1 if is_single else index.size + 1
        return cls(image, Segments("ids", ids, size, ids.size), firsts)

    def reduced(self, statistics: list[Statistic], deterministic: bool) -> list[Array]:
        arrays: list[Array] = reduce_statistics(
            self.image, self.segments, statistics, deterministic=deterministic
        )
        return arrays

    def arranged(self, by_segment: Array) -> Array:
        """With the axes of the index in place of the segments'."""
        if self.firsts is None:
            return by_segment[0]
        selection = on_axis(by_segment.shape, self.firsts.shape, 0)
        return read(by_segment, selection, (self.firsts,), "wrap")


@host_path(lambda labels: np.where(labels > 0, 0, -1))
def _foreground(labels: Traced) -> Traced:
    trace = labels.trace
    ids = trace.temporary(labels.shape, _INT8)
    if ids.size:
        trace.run(plan_foreground(trace.spec, ids.dtype, labels.layout), ids, labels)
    return ids


def _numbered_on_host(labels: Array, index: Array, is_single: bool) -> tuple[Array, Array]:
    ids, firsts = positions_in(index, labels, index)
    return ids, None if is_single else firsts


@host_path(_numbered_on_host)
def _numbered(labels: Traced, index: Traced, is_single: bool) -> tuple[Traced, Traced | None]:
    """The first position in the index of each label, and of each of its own entries."""
    trace = labels.trace
    if not is_single and not is_searched(trace.spec, labels.size, index.size):
        ids, found = positions_in(index, labels, index)
        return ids, found
    ids = trace.temporary(labels.shape, _INT8 if is_single else INT32)
    firsts = None if is_single else trace.temporary(index.shape, INT32)
    plan = plan_search(trace.spec, ids.dtype, labels.layout, index.layout, not is_single)
    trace.run(plan, ids, firsts, labels, index)
    return ids, firsts


def _statistic(name: Name, image: DType, is_single: bool) -> Statistic:
    """As SciPy defines it, which for extremes and medians differs between the forms of index."""
    nan_is_last = not is_single and name in ("min", "argmin", "median") and is_inexact(image)
    match name:
        case "sum" if is_single and not is_inexact(image):
            dtype, fill = np.dtype(np.uint64) if image.kind == "u" else INT64, 0.0
        case "sum" | "mean" | "var" | "std":
            dtype, fill = FLOAT64, 0.0 if name == "sum" else np.nan
        case _:
            dtype, fill = result_dtype(name, image), np.nan if is_single and name == "median" else 0
    return Statistic(name, dtype, fill, is_result=is_single, nan_is_last=nan_is_last)


@operation
def measure(
    input: Array,
    labels: Array,
    index: Array,
    is_single: bool,
    names: tuple[Name, ...],
    deterministic: bool,
) -> tuple[Array, ...]:
    """A result of the index's shape for each name, or with `is_single` a scalar."""
    regions = _Regions.of(input, labels, index, is_single)
    statistics = [_statistic(name, input.dtype, is_single) for name in names]
    if "argmin" in names or "argmax" in names:
        _require_whole(input, labels)
    if is_single and names[0] in _EXTREMES:
        return _extremes(regions, statistics, labels is None, deterministic)
    (first, *others) = regions.reduced(statistics, deterministic)
    if names == ("sum",) and is_single and input.dtype != first.dtype and is_inexact(input.dtype):
        return (copy_into(empty(input, (1,), input.dtype), first)[0],)
    if names == ("sum",) and not is_single and not index.size:
        return (empty(input, (0,), INT64),)  # as in CuPy
    return tuple(map(regions.arranged, (first, *others)))


def _extremes(
    region: _Regions, statistics: list[Statistic], is_whole: bool, deterministic: bool
) -> tuple[Array, ...]:
    """Of a single region, which must not be empty. Synchronises unless it `is_whole`."""
    counts = [] if is_whole else [Statistic("count", INT64, is_result=False)]
    results = region.reduced(statistics + counts, deterministic)
    if not (region.image.size if is_whole else _only_element(results.pop())):
        raise bad_value("the region has no pixels, and so no minimum or maximum")
    return tuple(map(region.arranged, results))


@host_path(np.any)
def _only_element(count: Traced) -> bool:
    return bool(count.trace.read(count, lambda values: (int(values.any()),))[0])


def _require_whole(input: Array, labels: Array) -> None:
    if labels is not None and broadcast_shapes(input.shape, labels.shape) != input.shape:
        raise bad_value(
            f"positions are those in input, of shape {input.shape}, so labels of shape "
            f"{labels.shape} must broadcast to that"
        )


@operation
def centers(
    input: Array, labels: Array, index: Array, is_single: bool, deterministic: bool
) -> Array:
    """Of the index's shape, with a last axis for the coordinates."""
    regions = _Regions.of(input, labels, index, is_single)
    _require_whole(input, labels)
    if not input.ndim:
        raise bad_value("input is 0-dimensional, so it has no coordinates")
    sums = [
        Statistic("sum", FLOAT64, coordinate=axis, is_result=False)
        for axis in (None, *range(input.ndim))
    ]
    return regions.arranged(_divided(is_single, *regions.reduced(sums, deterministic)))


@np.errstate(all="ignore")
def _divided_on_host(is_result: bool, masses: Array, *moments: Array) -> Array:
    return np.stack(moments, axis=-1) / masses[:, None]


@host_path(_divided_on_host)
def _divided(is_result: bool, masses: Traced, *moments: Traced) -> Traced:
    trace = masses.trace
    result = trace.empty((masses.size, len(moments)), FLOAT64, is_result)
    trace.run(plan_centers(trace.spec, masses.size, len(moments)), result, masses, *moments)
    return result
