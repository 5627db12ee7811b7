"""Plans reductions over segments. Operands: the result, the data, then what marks the segments."""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from .._device import DeviceSpec
from .._dtypes import C_TYPES, FLOAT64, INT64, DType
from .._layout import CACHE_SIZE, Layout, Loop, coalesce, reach, trips
from .._operations import Op, accumulator
from .._options import Mode
from .grouped import Sorted, plain_rows
from .nest import BOUNDS
from .plan import (
    Argument,
    Kernel,
    Launch,
    Plan,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    divisor,
    launch,
    offset_type,
    source,
    walk,
)
from .runs import IN, NO_EMPTY, OUT, Columns, Empty, RunsTuning, output, reduce_runs, window
from .scan import clamped, scan
from .sort import KeyType
from .transfer import reduction

MARKS, INDICES, WEIGHTS = 2, 3, 4


class Marks(NamedTuple):
    """A one-dimensional integer array that says where segments lie."""

    kind: Literal["offsets", "lengths", "starts"]  # the last as `reduceat` reads them
    layout: Layout


class _Segments(NamedTuple):
    """Marks as the kernels take them, once `launches` have run."""

    size: int
    offsets: Struct
    starts: Struct
    most_positions: int
    launches: list[Launch]

    @classmethod
    def of(cls, spec: DeviceSpec, scratch: Scratch, marks: Marks, rows: int) -> "_Segments":
        (count,), (step,), dtype = marks.layout.shape, marks.layout.steps, marks.layout.dtype
        given = clamped(Pointer(MARKS), dtype, step, rows - 1 if marks.kind == "starts" else rows)
        starts, most = Struct("InPlace"), rows
        if marks.kind == "offsets":
            return cls(count - 1, given, starts, most, [])
        if marks.kind == "starts":  # whose segments overlap where they do not increase
            starts, most = given, rows * count
            given = Struct(f"ReduceatLengths<{C_TYPES[dtype]}>", (given, count))
        offsets = scratch.take(INT64.itemsize * (count + 1))
        launches = scan(spec, scratch, given, count, offsets)
        return cls(count, clamped(offsets, INT64, 1, min(most, 2**62)), starts, most, launches)

    def runs(self, itype: str) -> Struct:
        ctype = f"OffsetRuns<{itype}, {self.offsets.ctype}, {self.starts.ctype}>"
        return Struct(ctype, (self.offsets, self.size, self.starts))


def _across(axis: int, out: Layout, data: Layout) -> list[Loop]:
    """The loops over all axes but one."""
    parts = (data.shape, out.steps, data.steps)
    return coalesce(*[part[:axis] + part[axis + 1 :] for part in parts])


def _empty(
    spec: DeviceSpec, segments: _Segments, out: Layout, axis: int, loops: list[Loop], value: int
) -> Empty:
    itype = offset_type(spec, out.size, reach(loops, OUT))
    narrow = spec.tuned(RunsTuning).sector_bytes // out.dtype.itemsize
    rows = (Pointer(OUT), segments.size, out.steps[axis], walk(itype, loops, OUT), trips(loops))
    ctype = f"EmptySegments<{C_TYPES[out.dtype]}, {segments.offsets.ctype}, {itype}, {len(loops)}>"
    return Empty(Struct(ctype, (*rows, narrow, segments.offsets, value)), out.size)


class Bags(NamedTuple):
    """Makes the rows of a segment those of the data that these indices pick."""

    indices: Layout
    weights: Layout | None
    mode: Mode

    def rows(self, itype: str, values: Struct, size: int, step: int) -> Struct:
        indices = source(INDICES, self.indices)
        weights, weight_step = Struct("Constant<int>", (1,)), 0
        if self.weights is not None:
            weights, (weight_step,) = source(WEIGHTS, self.weights), self.weights.steps
        types = (
            values.ctype,
            itype,
            indices.ctype,
            weights.ctype,
            str(self.weights is not None).lower(),
        )
        fields: tuple[Argument, ...] = (
            values,
            size,
            step,
            indices,
            *self.indices.steps,
            weights,
            weight_step,
            BOUNDS[self.mode],
        )
        return Struct(f"PickedRows<{', '.join(types)}>", fields)

    def magnitude(self) -> int:
        return max(each.size * abs(each.steps[0]) for each in (self.indices, self.weights) if each)


@lru_cache(CACHE_SIZE)
def plan_segments(
    spec: DeviceSpec,
    op: Op,
    mean: bool,
    axis: int,
    out: Layout,
    data: Layout,
    marks: Marks,
    bags: Bags | None = None,
) -> Plan:
    """Reduce each segment along `axis` in the dtype of `out`. Bags add indices and weights."""
    if not out.size:
        return Plan()
    scratch = Scratch()
    rows = data.shape[axis] if bags is None else bags.indices.size
    segments = _Segments.of(spec, scratch, marks, rows)
    loops, wide = _across(axis, out, data), accumulator(out.dtype)
    steps = (out.steps[axis], data.steps[axis])
    columns = Columns.of(spec, loops, out, data, wide, ([steps[OUT]], [steps[IN]]), rows)
    farthest = max(out.shape[axis] * abs(steps[OUT]), data.shape[axis] * abs(steps[IN]))
    counts = (segments.size, segments.most_positions, data.shape[axis])
    itype = offset_type(
        spec, farthest + columns.magnitude(), bags.magnitude() if bags else 0, *counts
    )
    values = source(IN, data, spread=columns.spreads)
    if bags is None:
        reader = plain_rows(itype, [Loop(rows, steps)], IN, values)
    else:
        reader = bags.rows(itype, values, data.shape[axis], steps[IN])
    reducer, finish = reduction(op, out.dtype, wide), "kMean" if mean else "kStore"
    result = output(reducer, finish, itype, Pointer(OUT), segments.size, steps[OUT])
    if marks.kind == "starts":
        positions, empty = max(rows, segments.size), NO_EMPTY
    else:
        positions, empty = rows, _empty(spec, segments, out, axis, loops, int(op == "multiply"))
    work = (reducer, itype, columns, segments.runs(itype), reader, result, positions)
    launches = reduce_runs(spec, scratch, *work, empty=empty)
    return Plan([*segments.launches, *launches], scratch.nbytes)


@lru_cache(CACHE_SIZE)
def plan_finish(spec: DeviceSpec, mean: bool, axis: int, out: Layout, totals: DType) -> Plan:
    """Finish a reduction by ids. Operands: the result, the totals, an int64 count for each id."""
    itype = offset_type(spec, out.size)
    parameters = (C_TYPES[out.dtype], C_TYPES[totals], mean)
    kernel = Kernel(
        "segments.cu",
        "finish_segments",
        parameters,
        block_size(spec, spec.tuned(RunsTuning).threads),
    )
    inner = divisor(itype, math.prod(out.shape[axis + 1 :]))
    arguments = (
        Pointer(OUT),
        Pointer(IN),
        Pointer(MARKS),
        out.size,
        inner,
        divisor(itype, out.shape[axis]),
    )
    return Plan(
        [launch(spec, kernel, ceil_div(out.size, kernel.block), *arguments)] if out.size else []
    )


@lru_cache(CACHE_SIZE)
def plan_segment_softmax(
    spec: DeviceSpec, size: int, out: Layout, data: Layout, marks: Marks | KeyType
) -> Plan:
    """Softmax within each of `size` segments of axis 0, given by marks or by a scatter plan."""
    tuning = spec.tuned(RunsTuning)
    scratch, rows = Scratch(), data.shape[0]
    real = "double" if out.dtype == FLOAT64 else "float"
    pair = np.dtype(
        np.complex128 if out.dtype == FLOAT64 else np.complex64
    )  # the size of an ExpSum
    loops = _across(0, out, data)
    width, step = trips(loops), data.steps[0]
    columns = Columns.of(spec, loops, out, data, pair, ([width], [step]), rows)
    itype = offset_type(spec, max(out.size, size * width, rows * abs(step)) + columns.magnitude())
    if isinstance(marks, Marks):
        segments = _Segments.of(spec, scratch, marks, rows)
        launches, runs = list(segments.launches), segments.runs(itype)
    else:
        launches, runs = [], Sorted(Pointer(MARKS), marks, rows, "strict").runs(itype)

    file, reducer = "segment_softmax.cu", f"SumOfExponentials<{real}>"
    sums = scratch.take(size * width * pair.itemsize)
    reader = plain_rows(
        itype, [Loop(rows, (0, step))], IN, source(IN, data, spread=columns.spreads)
    )
    result = output(reducer, "kStore", itype, sums, size, width)
    launches += reduce_runs(
        spec, scratch, reducer, itype, columns, runs, reader, result, rows, file=file
    )

    parameters = (C_TYPES[out.dtype], real, tuning.normalise_items)
    kernel = Kernel(file, "normalise_runs", parameters, block_size(spec, tuning.threads))
    groups = kernel.block // columns.lanes
    stretch, shared = window(spec, runs, itype, groups, tuning.normalise_stretch)
    tasks = ceil_div(rows, groups * stretch) * columns.bands
    arguments = (columns.struct(itype), runs, reader, Pointer(OUT), sums, size, width, stretch)
    return Plan([*launches, launch(spec, kernel, tasks, *arguments, shared=shared)], scratch.nbytes)
