"""Reductions and softmax over segments of an axis, and embedding bags."""

import operator
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

from cupyops._core.dtypes import FLOAT16, FLOAT32, FLOAT64, HALVES, INT64, DType, is_inexact
from cupyops._core.operations import Op, accumulator, identity
from cupyops._core.options import Mode, current, read_mode
from cupyops._core.selection import on_axis
from cupyops._host import indexing as host_indexing
from cupyops._host import scatter as host
from cupyops._ops.copying import filled
from cupyops._ops.indices import extremes, integers, require_in_range
from cupyops._ops.scatter import full, non_negative, scatter_selected
from cupyops._ops.scatter_plan import ScatterPlan, SortedPlan
from cupyops._planning.common.sort import KeyType
from cupyops._planning.scatter.methods import Request
from cupyops._planning.segments.merge_path import SegmentBounds
from cupyops._planning.segments.plans import Bags, plan_finish, plan_segment_softmax, plan_segments
from cupyops._runtime.backend import Array, Backend
from cupyops._runtime.operands import layout_of, main_array, operand

Reduce: TypeAlias = Literal["sum", "mean", "max", "min", "prod"]

_OPS: dict[str, Op] = {
    "sum": "add",
    "mean": "add",
    "max": "maximum",
    "min": "minimum",
    "prod": "multiply",
}


def _operation(reduce: Reduce, dtype: DType) -> tuple[Op, bool, DType]:
    """The operation, whether to divide by the count, and the result's dtype."""
    if not isinstance(reduce, str) or reduce not in _OPS:
        raise ValueError(f"reduce must be one of {', '.join(map(repr, _OPS))}, not {reduce!r}")
    mean = reduce == "mean"
    return _OPS[reduce], mean, FLOAT64 if mean and not is_inexact(dtype) else dtype


class _Segments(NamedTuple):
    """How the caller marked the segments of an axis of `rows`."""

    kind: Literal["offsets", "lengths", "ids"]
    array: Array
    size: int
    rows: int
    plan: ScatterPlan | None = None

    @classmethod
    def of(
        cls, backend: Backend | None, rows: int, num_segments: int | None = None, **given: Any
    ) -> "_Segments":
        named = [(kind, value) for kind, value in given.items() if value is not None]
        if len(named) != 1:
            raise ValueError(f"give exactly one of {', '.join(given)}")
        kind: Any
        ((kind, value),) = named
        plan = value if kind == "ids" and isinstance(value, ScatterPlan) else None
        array = integers(backend, plan._indices if plan else value, kind)
        if array.ndim != 1:
            raise ValueError(f"{kind} must be one-dimensional, not of shape {array.shape}")
        if kind == "offsets" and not array.size:
            raise ValueError("offsets needs one more entry than there are segments, but is empty")
        if kind == "ids" and array.size != rows:
            raise ValueError(f"ids has {array.size} entries, but the axis has {rows}")
        size = None if num_segments is None else non_negative(num_segments, "num_segments")
        if kind != "ids" or plan:
            implied = plan.size if plan else array.size - (kind == "offsets")
            if size not in (None, implied):
                raise ValueError(f"num_segments is {size}, but {kind} describes {implied}")
            size = implied
        elif size is None:
            size = max(extremes(backend, array)[1] + 1, 0) if rows else 0
        return cls(kind, array, size, rows, plan)

    def require_valid(self, backend: Backend | None) -> None:
        """Synchronises."""
        if self.kind == "ids":
            return
        values = self.array if backend is None else backend.download(self.array)
        if values.size and not 0 <= int(values.min()) <= int(values.max()) <= self.rows:
            bad = values.min() if values.min() < 0 else values.max()
            raise ValueError(f"{self.kind} holds {bad}, which is outside [0, {self.rows}]")
        if self.kind == "offsets" and (drops := np.flatnonzero(values[1:] < values[:-1])).size:
            raise ValueError(f"offsets must not decrease, but do after entry {drops[0]}")
        if self.kind == "lengths" and (total := int(values.sum(dtype=INT64))) > self.rows:
            raise ValueError(f"lengths add up to {total}, but the axis has {self.rows}")

    def marks(self) -> SegmentBounds:
        assert self.kind != "ids"
        return SegmentBounds(self.kind, layout_of(self.array))

    def host_ids(self) -> NDArray[Any]:
        if self.kind == "ids":
            return np.where(self.array < self.size, self.array.astype(INT64), -1)
        offsets = host.clamped(self.array, self.rows)
        if self.kind == "lengths":
            offsets = np.append(0, np.cumsum(offsets))
        return np.searchsorted(np.maximum.accumulate(offsets), np.arange(self.rows), "right") - 1


def _segments(
    backend: Backend | None, rows: int, mode: Mode, num_segments: int | None = None, **given: Any
) -> _Segments:
    segments = _Segments.of(backend, rows, num_segments, **given)
    if mode == "raise":
        segments.require_valid(backend)
    return segments


def _reduce_by_ids(
    backend: Backend, data: Array, segments: _Segments, op: Op, mean: bool, axis: int, result: Array
) -> None:
    """Scatter into the identity. Means, and the extremes of empty segments, also need counts."""

    def scatter(op: Op, target: Array, values: Array, axis: int) -> Array:
        acc_dtype = FLOAT32 if target.dtype in HALVES else None
        request = Request(
            op, "strict", current().deterministic or segments.plan is not None, acc_dtype
        )
        selection = on_axis(target.shape, segments.array.shape, axis)
        filled(backend, target, identity(op, target.dtype))
        scatter_selected(
            backend, target, selection, (segments.array,), values, request, segments.plan
        )
        return target

    totals = backend.temporary(result.shape, FLOAT32) if mean and result.dtype in HALVES else result
    scatter(op, totals, data, axis)
    if mean or op in ("maximum", "minimum"):
        counts = scatter(
            "add", backend.temporary((segments.size,), INT64), operand(backend, True, "one"), 0
        )
        backend.run(
            plan_finish(backend.spec, mean, axis, layout_of(result), totals.dtype),
            result,
            totals,
            counts,
        )


def segment_reduce(
    data: Any,
    *,
    offsets: Any = None,
    lengths: Any = None,
    ids: Any = None,
    num_segments: int | None = None,
    reduce: Reduce = "sum",
    axis: int = 0,
) -> Array:
    """Reduce each segment of `data` along `axis`. An empty segment gives 0, or 1 for "prod".

    Give one of `offsets` (one more entry than there are segments), `lengths`, or `ids` (one for
    each row, in any order, or a `plan_scatter` plan). Ids outside `[0, num_segments)` are dropped;
    without `num_segments` the call synchronises to find the largest.

    >>> segment_reduce([1, 2, 3, 4], lengths=[3, 0, 1], reduce="max")
    array([3, 0, 4])
    """
    backend, array = main_array(data, "data")
    axis = normalize_axis_index(operator.index(axis), array.ndim)
    op, mean, dtype = _operation(reduce, array.dtype)
    segments = _segments(
        backend,
        array.shape[axis],
        current().mode,
        num_segments,
        offsets=offsets,
        lengths=lengths,
        ids=ids,
    )
    if backend is None:
        return host.reduce_segments(
            op, mean, array, segments.host_ids(), segments.size, axis, dtype, accumulator(dtype)
        )
    result = backend.empty((*array.shape[:axis], segments.size, *array.shape[axis + 1 :]), dtype)
    if segments.kind == "ids":
        _reduce_by_ids(backend, array, segments, op, mean, axis, result)
    else:
        plan = plan_segments(
            backend.spec, op, mean, axis, layout_of(result), layout_of(array), segments.marks()
        )
        backend.run(plan, result, array, segments.array)
    return result


def gather_reduce(
    table: Any,
    indices: Any,
    offsets: Any,
    *,
    weights: Any = None,
    reduce: Reduce = "sum",
    mode: Mode | None = None,
) -> Array:
    """Reduce `table[indices[offsets[i]:offsets[i + 1]]]` for every bag `i`, with no gathered copy.

    `weights` scales each picked row. Under `mode="fill"` an index out of range picks zeros.

    >>> gather_reduce([[1, 2], [10, 20]], [0, 1, 1], [0, 2, 3])
    array([[11, 22],
           [10, 20]])
    """
    backend, array = main_array(table, "table")
    op, mean, dtype = _operation(reduce, array.dtype)
    mode = read_mode(mode)
    index = integers(backend, indices, "indices")
    if not array.ndim or index.ndim != 1:
        raise ValueError(
            f"table must have rows and indices must be one-dimensional, not of shapes "
            f"{array.shape} and {index.shape}"
        )
    if weights is not None:
        weights = operand(backend, weights, "weights")
        if weights.shape != index.shape:
            raise ValueError(f"weights has shape {weights.shape}, but indices has {index.shape}")
        if (weights.dtype.kind == "c" and dtype.kind != "c") or (
            is_inexact(weights.dtype) and not is_inexact(dtype)
        ):
            raise TypeError(f"weights of dtype {weights.dtype} cannot scale a {dtype} result")
    bags = _segments(backend, index.size, mode, offsets=offsets)
    selection = on_axis(array.shape, index.shape, 0)
    require_in_range(backend, array, selection, (index,), mode)
    if backend is None:
        acc_dtype = accumulator(dtype)
        rows = host_indexing.gather(
            array, selection, (index,), mode, np.zeros((), array.dtype)
        ).astype(acc_dtype)
        if weights is not None:
            rows *= weights.astype(acc_dtype).reshape(-1, *[1] * (array.ndim - 1))
        return host.reduce_segments(op, mean, rows, bags.host_ids(), bags.size, 0, dtype, acc_dtype)
    result = backend.empty((bags.size, *array.shape[1:]), dtype)
    picks = Bags(layout_of(index), None if weights is None else layout_of(weights), mode)
    plan = plan_segments(
        backend.spec, op, mean, 0, layout_of(result), layout_of(array), bags.marks(), picks
    )
    backend.run(plan, result, array, bags.array, index, weights)
    return result


def segment_softmax(
    data: Any,
    *,
    offsets: Any = None,
    lengths: Any = None,
    ids: Any = None,
    num_segments: int | None = None,
) -> Array:
    """The softmax over axis 0 within each segment, marked as for `segment_reduce`.

    A row that is in no segment gives 0.

    >>> segment_softmax([0.0, 5.0, 0.0], ids=[1, 0, 1])
    array([0.5, 1. , 0.5])
    """
    backend, array = main_array(data, "data")
    if array.dtype.kind == "c":
        raise TypeError(f"data must be real, not dtype {array.dtype}")
    normalize_axis_index(0, array.ndim)
    dtype = array.dtype if is_inexact(array.dtype) else np.result_type(array.dtype, FLOAT16)
    segments = _segments(
        backend,
        array.shape[0],
        current().mode,
        num_segments,
        offsets=offsets,
        lengths=lengths,
        ids=ids,
    )
    if backend is None:
        return host.segment_softmax(array, segments.host_ids(), segments.size, dtype)
    result = full(backend, array.shape, 0, dtype)
    if not array.size or not segments.size:
        return result
    marks: SegmentBounds | KeyType
    if segments.kind != "ids":
        marks, where = segments.marks(), segments.array
    else:
        grouped = segments.plan
        if not isinstance(grouped, SortedPlan):
            grouped = SortedPlan(backend, segments.array, segments.size, temporary=True)
        marks, where = grouped._key, grouped._keyed
    plan = plan_segment_softmax(
        backend.spec, segments.size, layout_of(result), layout_of(array), marks
    )
    backend.run(plan, result, array, where)
    return result
