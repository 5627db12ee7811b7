"""Histograms of one, two or any number of dimensions."""

import numbers
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._core.arguments import flag
from cupyops._core.dtypes import COMPLEX128, FLOAT64, INT64, DType
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.histograms import (
    EvenBins,
    promoted,
    range_bits,
    require_distinct_edges,
    total_dtype,
)
from cupyops._core.options import is_deterministic
from cupyops._core.subscript import on_axis
from cupyops._host import histograms as host
from cupyops._ops.histograms.bin_edges import GivenAxis, given_axis, length_of, require_rising
from cupyops._ops.scatter.updates import scatter_selected
from cupyops._ops.steps.copying import dense_copy
from cupyops._ops.steps.indices import extremes
from cupyops._planning.histograms.plans import plan_axes, plan_cells, plan_density, plan_histogram
from cupyops._planning.histograms.samples import Samples, lay_out_axes
from cupyops._planning.scatter.methods import Request
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array, operand, optional_operand
from cupyops._runtime.tracing import Array, Traced, host_path


def histogram(
    x: Any, bins: Any = 10, range: Any = None, density: bool = False, weights: Any = None
) -> tuple[Array, Array]:
    """How many elements of `x` lie in each bin, or the sum of their `weights`; and the edges.

    `bins` is a number of equal bins over `range`, or their edges. A bin holds its lower edge, and
    the last holds both. The call synchronises only to find a missing `range`, or to check edges
    that are on the GPU.

    `density` divides each total by its bin's width and by the sum of all.

    >>> histogram([0.5, 1.0, 2.0, 7.0], 2, range=(0, 2))
    (array([1, 2]), array([0., 1., 2.]))
    """
    x, weights = main_array(x, "x"), optional_operand(weights, "weights")
    axis = given_axis(bins, range, x.dtype, 0 in x.shape, "", takes_samples_dtype=True)
    totals, edges = _histogram(x, axis, weights, flag(density, "density"), is_deterministic(None))
    return totals, edges


def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, weights: Any = None, density: Any = None
) -> tuple[Array, Array, Array]:
    """`histogramdd` of the points `(x, y)`. One array of `bins` gives the edges of both axes.

    `range`, `weights` and `density` are as in `histogramdd`.

    >>> histogram2d([0, 1, 1], [0, 0, 3], 2)[0]
    array([[1., 0.],
           [1., 1.]])
    """
    if length_of(bins) not in (None, 1, 2):
        bins = (bins, bins)
    columns = (main_array(x, "x"), operand(y, "y"))
    totals, (x_edges, y_edges) = _of_points(columns, 2, bins, range, weights, density)
    return totals, x_edges, y_edges


def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, weights: Any = None, density: bool = False
) -> tuple[Array, list[Array]]:
    """The float64 histogram of points in D dimensions, and a list of the edges of each axis.

    `sample` is an array with a row for each point, or a sequence of D arrays of coordinates. `bins`
    and `range` have an entry for each axis, as `histogram` takes them. A lone number of bins
    serves every axis.

    `weights` holds what each point counts for. `density` divides each total by its bin's volume and
    by the sum of all.

    >>> import numpy as np
    >>> histogramdd(np.array([[0, 0], [1, 0], [1, 3]]), bins=(2, 1))
    (array([[1.],
           [2.]]), [array([0. , 0.5, 1. ]), array([0., 3.])])
    """
    if isinstance(sample, list | tuple) and sample and not isinstance(sample[0], numbers.Number):
        first, *others = sample
        columns = (main_array(first, "sample"), *[operand(each, "sample") for each in others])
        return _of_points(columns, len(columns), bins, range, weights, density)
    sample = main_array(sample, "sample")
    if sample.ndim not in (1, 2) or sample.shape[1:] == (0,):
        raise bad_value(
            f"sample must have a row of coordinates for each point, not shape {sample.shape}"
        )
    rank = sample.shape[1] if sample.ndim == 2 else 1
    return _of_points((sample,), rank, bins, range, weights, density, in_rows=sample.ndim == 2)


def _of_points(
    arrays: tuple[Array, ...],
    rank: int,
    bins: Any,
    ranges: Any,
    weights: Any,
    density: Any,
    in_rows: bool = False,
) -> tuple[Array, list[Array]]:
    bins = (bins,) * rank if length_of(bins) is None else bins
    ranges = (None,) * rank if ranges is None else ranges
    for name, given in (("bins", bins), ("range", ranges)):
        if length_of(given) != rank:
            raise bad_value(f"{name} must have an entry for each of the {rank} dimensions")
    dtype, is_empty = promoted(*[each.dtype for each in arrays]), 0 in arrays[0].shape
    axes = [given_axis(bins[i], ranges[i], dtype, is_empty, f"[{i}]") for i in range(rank)]
    how = (optional_operand(weights, "weights"), flag(density, "density"), is_deterministic(None))
    totals, *edges = _histogramdd(arrays[0], arrays[1:], in_rows, tuple(axes), *how)
    return totals, edges


@operation
def _histogram(
    x: Array, bins: GivenAxis, weights: Array, density: bool, deterministic: bool
) -> tuple[Array, ...]:
    dtype = total_dtype(None if weights is None else weights.dtype)
    _require_samples([x], weights)
    if isinstance(axis := _settled(bins, x, "bins"), EvenBins):
        require_distinct_edges(axis)  # as in NumPy, where `histogramdd` allows equal ones
    return _binned([x], [axis], weights, dtype, density, deterministic)


@operation
def _histogramdd(
    sample: Array,
    coordinates: tuple[Array, ...],
    in_rows: bool,
    bins: tuple[GivenAxis, ...],
    weights: Array,
    density: bool,
    deterministic: bool,
) -> tuple[Array, ...]:
    columns = [sample[:, i] for i in range(len(bins))] if in_rows else [sample, *coordinates]
    if any(each.ndim != 1 or each.shape != columns[0].shape for each in columns):
        shapes = " and ".join(str(each.shape) for each in columns)
        raise bad_value(f"coordinates must be vectors of one length, not of shapes {shapes}")
    if weights is not None and weights.dtype.kind == "c":
        raise bad_type(f"weights must be real, not dtype {weights.dtype}")
    _require_samples(columns, weights)
    names = [f"bins[{i}]" for i in range(len(bins))] if len(bins) > 1 else ["bins"]
    axes = [*map(_settled, bins, columns, names)]
    return _binned(columns, axes, weights, FLOAT64, density, deterministic)


def _require_samples(columns: Sequence[Array], weights: Array | None) -> None:
    for each in columns:
        if each.dtype.kind == "c":
            raise bad_type(f"samples must be real, not dtype {each.dtype}")
    if weights is not None and weights.shape != columns[0].shape:
        raise bad_value(f"weights has shape {weights.shape}, but samples have {columns[0].shape}")


def _binned(
    columns: Sequence[Array],
    axes: Sequence[Array | EvenBins],
    weights: Array | None,
    dtype: DType,
    density: bool,
    deterministic: bool,
) -> tuple[Array, ...]:
    """The histogram, then the edges of each axis."""
    result_dtype = COMPLEX128 if dtype == COMPLEX128 else FLOAT64
    in_order = deterministic and weights is not None and dtype.kind != "i"
    is_result = not density or dtype == result_dtype
    totals, *edges = _totals(columns[0], columns, axes, weights, dtype, in_order, is_result)
    return _density(totals, edges, result_dtype) if density else totals, *edges


def _settled(axis: GivenAxis, values: Array, name: str) -> Array | EvenBins:
    """Synchronises to check edges that are on a device, or to find a range."""
    bins, even, is_checked = axis
    if not is_checked:
        bins.trace.read(dense_copy(bins), partial(require_rising, name=name))
    if even is None:
        return bins
    ends, *dtypes = even
    return EvenBins(bins, *(ends or extremes(values, _detected_range)), *dtypes)


@np.errstate(invalid="ignore")  # bfloat16 warns of a NaN
def _detected_range(values: NDArray[Any]) -> tuple[int, ...]:
    return range_bits(float(values.min()), float(values.max()), "the samples' range")


@host_path(host.histogram)
def _totals(
    main: Traced,
    columns: Sequence[Traced],
    given: Sequence[Traced | EvenBins],
    weights: Traced | None,
    dtype: DType,
    in_order: bool,
    is_result: bool,
) -> tuple[Traced, ...]:
    trace, even = main.trace, [each if isinstance(each, EvenBins) else None for each in given]
    edges = [
        trace.empty((each.bins + 1,), each.dtype) if isinstance(each, EvenBins) else each
        for each in given
    ]
    totals = trace.empty(tuple(each.size - 1 for each in edges), dtype, is_result)
    coordinates = [each.layout for each in columns]
    axes, words = lay_out_axes(trace.spec, coordinates, [each.layout for each in edges], even)
    by_axis = [each for pair in zip(columns, edges, strict=True) for each in pair]
    inputs = (weights, trace.temporary((words,), INT64), *by_axis)
    trace.run(plan_axes(trace.spec, axes, totals.layout), totals, *inputs)
    if not main.size or not totals.size:
        return totals, *edges
    if weights is None or not in_order:
        samples = Samples.of(trace.spec, axes, weights.layout if weights else None, in_order)
        trace.run(plan_histogram(samples, dtype, trace.no_scratch), totals, *inputs)
        return totals, *edges

    samples, flat = Samples.of(trace.spec, axes, None, in_order), totals.reshape((totals.size,))
    cells = trace.temporary(main.shape, np.dtype(f"int{samples.itype[1:]}"))
    trace.run(plan_cells(samples), cells, *inputs)
    request = Request("add", "strict", deterministic=True)
    scatter_selected(flat, on_axis(flat.shape, cells.shape, 0), (cells,), weights, request)
    return totals, *edges


@host_path(host.density)
def _density(totals: Traced, edges: Sequence[Traced], dtype: DType) -> Traced:
    trace = totals.trace
    result = totals if totals.dtype == dtype else trace.empty(totals.shape, dtype)
    if totals.size:
        plan = plan_density(trace.spec, dtype, totals.layout, [each.layout for each in edges])
        trace.run(plan, result, totals, *edges)
    return result
