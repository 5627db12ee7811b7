"""Statistics of the regions of a label image: number the regions, then reduce by those ids."""

from dataclasses import dataclass

import numpy as np

from cupyops._core.dtypes import BOOL, FLOAT64, INT64, DType, is_inexact
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.layout import Shape, broadcast_shapes
from cupyops._core.segments import Segments
from cupyops._core.statistics import Name, Statistic, result_dtype
from cupyops._core.subscript import on_axis
from cupyops._ops.sets.membership import positions_in
from cupyops._ops.steps.access import read
from cupyops._ops.steps.copying import broadcast, copy_into, empty, scalar
from cupyops._ops.steps.statistics import reduce_statistics
from cupyops._planning.statistics.regions import plan_centers, plan_marks, plan_scan
from cupyops._runtime.dispatch import operation
from cupyops._runtime.tracing import Array, Traced, host_path

_EXTREMES = ("min", "max", "argmin", "argmax")


@dataclass(frozen=True)
class _Regions:
    input: Array
    labels: Array
    index: Array | None  # None for the labels above zero
    shape: Shape  # of the input and the labels, broadcast together
    deterministic: bool

    @classmethod
    def of(cls, input: Array, labels: Array, index: Array, deterministic: bool) -> "_Regions":
        for name, array in (("input", input), ("labels", labels), ("index", index)):
            if array is not None and array.dtype.kind == "c":
                raise bad_type(f"{name} must be real, not dtype {array.dtype}")
        labels = scalar(input, True, BOOL) if labels is None else labels
        if (shape := broadcast_shapes(input.shape, labels.shape)) is None:
            raise bad_value(
                f"labels of shape {labels.shape} do not broadcast with input of shape {input.shape}"
            )
        return cls(input, labels, index, shape, deterministic)

    def require_coordinates(self) -> None:
        if self.shape != self.input.shape:
            raise bad_value(
                f"coordinates are those of input, of shape {self.input.shape}, so labels of shape "
                f"{self.labels.shape} must broadcast to that"
            )

    def over_image(self, array: Array) -> Array:
        return broadcast(array, self.shape or (1,))

    def reduced(self, statistics: list[Statistic]) -> list[Array]:
        """A dense array of the index's shape for each statistic."""
        image, index = self.over_image(self.input), self.index
        if results := _scanned(image, self.over_image(self.labels), index, statistics):
            return list(results)
        if index is None or not index.ndim:
            ids, firsts, size = _marked(self.labels, index), None, 1
        else:
            # The pixels of a label go to its first entry. An entry that equals nothing, such as
            # NaN, has -1 for that, and so reads an extra segment that stays empty.
            (ids, firsts), size = positions_in(index, self.labels, index), index.size + 1
            statistics = [each._replace(is_result=False) for each in statistics]
        segments = Segments("ids", self.over_image(ids), size, image.size)
        results = reduce_statistics(image, segments, statistics, deterministic=self.deterministic)
        if firsts is None:
            return [each[0] for each in results]
        subscript = on_axis((size,), firsts.shape, 0)
        return [read(each, subscript, (firsts,), "wrap") for each in results]


@host_path(lambda *arguments: [])
def _scanned(
    image: Traced, labels: Traced, index: Traced | None, statistics: list[Statistic]
) -> list[Traced]:
    """The results, if the problem is small enough for a single launch."""
    trace, shape, listed = (
        image.trace,
        index.shape if index else (),
        index.layout if index else None,
    )
    if (plan := plan_scan(trace.spec, statistics, image.layout, labels.layout, listed)) is None:
        return []
    results = [trace.empty(shape, each.dtype, each.is_result) for each in statistics]
    fills = [trace.constant(each.empty, each.dtype) for each in statistics]
    outputs = [array for pair in zip(results, fills, strict=True) for array in pair]
    trace.run(plan, index, image, labels, *outputs)
    return results


def _marked_on_host(labels: Array, index: Array) -> Array:
    return np.where(labels > 0, 0, -1) if index is None else positions_in(index, labels)[0]


@host_path(_marked_on_host)
def _marked(labels: Traced, index: Traced | None) -> Traced:
    """Of a single region: 0 for its labels, and -1 for the others."""
    trace = labels.trace
    ids = trace.temporary(labels.shape, np.dtype(np.int8))
    trace.run(
        plan_marks(trace.spec, labels.layout, index.layout if index else None), index, ids, labels
    )
    return ids


def _statistic(name: Name, image: DType, is_single: bool) -> Statistic:
    """As SciPy defines it, which differs between a single region and an array of them."""
    nan_is_last = not is_single and name in ("min", "argmin", "median") and is_inexact(image)
    match name:
        case "sum" if is_single and not is_inexact(image):
            dtype, fill = result_dtype(name, image), 0.0
        case "sum" | "mean" | "var" | "std":
            dtype, fill = FLOAT64, 0.0 if name == "sum" else np.nan
        case _:
            dtype, fill = result_dtype(name, image), np.nan if name == "median" else 0
    return Statistic(name, dtype, fill, nan_is_last=nan_is_last)


@operation
def measure(
    input: Array,
    labels: Array,
    index: Array,
    is_single: bool,
    names: tuple[Name, ...],
    deterministic: bool,
) -> tuple[Array, ...]:
    """A result of the index's shape for each name. `is_single` unless the index is an array."""
    regions = _Regions.of(input, labels, index, deterministic)
    statistics = [_statistic(name, input.dtype, is_single) for name in names]
    if "argmin" in names or "argmax" in names:
        regions.require_coordinates()
    if is_single and names[0] in _EXTREMES:
        return _extremes(regions, statistics, is_whole=labels is None)
    if names == ("sum",) and not is_single and not index.size:
        return (empty(input, (0,), INT64),)  # as in CuPy
    if names == ("sum",) and is_single and is_inexact(input.dtype) and input.dtype != FLOAT64:
        (total,) = regions.reduced([statistics[0]._replace(is_result=False)])
        return (copy_into(empty(input, (), input.dtype), total)[()],)
    return tuple(regions.reduced(statistics))


def _extremes(region: _Regions, statistics: list[Statistic], is_whole: bool) -> tuple[Array, ...]:
    """Of a single region, which must not be empty. Synchronises unless it is the whole image."""
    counts = [] if is_whole else [Statistic("count", INT64, is_result=False)]
    results = region.reduced(statistics + counts)
    if not (region.input.size if is_whole else _is_nonzero(results.pop())):
        raise bad_value("the region has no pixels, and so no minimum or maximum")
    return tuple(results)


@host_path(bool)
def _is_nonzero(count: Traced) -> bool:
    return bool(count.trace.read(count, lambda value: (int(value.any()),))[0])


@operation
def centers(input: Array, labels: Array, index: Array, deterministic: bool) -> Array:
    """Of the index's shape, with a last axis for the coordinates."""
    regions = _Regions.of(input, labels, index, deterministic)
    regions.require_coordinates()
    if not input.ndim:
        raise bad_value("input is 0-dimensional, so it has no coordinates")
    axes = (None, *range(input.ndim))
    sums = [Statistic("sum", FLOAT64, coordinate=axis, is_result=False) for axis in axes]
    return _divided(*regions.reduced(sums))


@np.errstate(all="ignore")
def _divided_on_host(masses: Array, *moments: Array) -> Array:
    return np.stack(moments, axis=-1) / masses[..., None]


@host_path(_divided_on_host)
def _divided(masses: Traced, *moments: Traced) -> Traced:
    trace = masses.trace
    result = trace.empty((*masses.shape, len(moments)), FLOAT64)
    trace.run(plan_centers(trace.spec, masses.size, len(moments)), result, masses, *moments)
    return result
