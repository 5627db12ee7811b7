"""Plans reductions over segments. Operands: the result, the data, then the segments' bounds.

Methods:

  merge-path  Always. Warps get equal ranges of the work, so a long segment costs what many short
              ones do.
"""

import math
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, COMPLEX64, COMPLEX128, FLOAT64, DType
from cupyops._core.layout import Layout, Loop, coalesce, trips
from cupyops._core.operators import Op, accumulator
from cupyops._core.options import Bounds
from cupyops._planning.common.checks import bounds_argument
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    LaunchPlan,
    Pointer,
    Scratch,
    Struct,
    block_size,
    ceil_div,
    fast_divmod,
    launch,
    offset_type,
    source,
)
from cupyops._planning.common.transfer import reduction
from cupyops._planning.primitives.segmented_path import (
    SEGMENT_BOUNDS,
    SegmentBounds,
    Segments,
    SegmentTuning,
    reduce_segments,
)
from cupyops._planning.primitives.segmented_rows import (
    IN,
    OUT,
    Columns,
    Finish,
    Output,
    RowReduction,
    RowsTuning,
    plain_rows,
)
from cupyops._planning.primitives.segmented_runs import reduce_runs
from cupyops._planning.primitives.sort import KeyType, Sorted

INDICES, WEIGHTS = SEGMENT_BOUNDS + 1, SEGMENT_BOUNDS + 2


def _across(axis: int, out: Layout, data: Layout) -> list[Loop]:
    """The loops over all axes but one."""
    parts = (data.shape, out.steps, data.steps)
    return coalesce(*[part[:axis] + part[axis + 1 :] for part in parts])


class Bags(NamedTuple):
    """Makes the rows of a segment those of the data that these indices pick."""

    indices: Layout
    weights: Layout | None
    mode: Bounds

    def rows(self, itype: str, values: Struct, size: int, step: int, at: int = INDICES) -> Struct:
        """The indices are the operand `at`, and the weights the next."""
        indices = source(at, self.indices)
        weights, weight_step = Struct("Constant<int>", (1,)), 0
        if self.weights is not None:
            weights, (weight_step,) = source(at + 1, self.weights), self.weights.steps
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
            self.indices.size,
            *self.indices.steps,
            weights,
            weight_step,
            bounds_argument(self.mode),
        )
        return Struct(f"GatheredRows<{', '.join(types)}>", fields)

    def magnitude(self) -> int:
        return max(each.size * abs(each.steps[0]) for each in (self.indices, self.weights) if each)


def plan_segments(
    spec: DeviceSpec,
    op: Op,
    mean: bool,
    axis: int,
    out: Layout,
    data: Layout,
    bounds: SegmentBounds,
    bags: Bags | None = None,
) -> LaunchPlan:
    """Reduce each segment along `axis` in the dtype of `out`. Bags add indices and weights."""
    if not out.size:
        return LaunchPlan()
    scratch = Scratch()
    rows = data.shape[axis] if bags is None else bags.indices.size
    segments = Segments.of(spec, scratch, bounds, rows)
    loops, acc_dtype = _across(axis, out, data), accumulator(out.dtype)
    steps = (out.steps[axis], data.steps[axis])
    columns = Columns.of(
        spec, loops, out, data, acc_dtype, ([steps[OUT]], [steps[IN]]), rows, segments.size
    )
    farthest = max(out.shape[axis] * abs(steps[OUT]), data.shape[axis] * abs(steps[IN]))
    counts = (segments.size, segments.max_positions, data.shape[axis])
    itype = offset_type(
        spec, farthest + columns.magnitude(), bags.magnitude() if bags else 0, *counts
    )
    values = source(IN, data, broadcast=columns.broadcasts)
    if bags is None:
        reader = plain_rows(itype, [Loop(rows, steps)], IN, values)
    else:
        reader = bags.rows(itype, values, data.shape[axis], steps[IN])
    reducer, finish = reduction(op, out.dtype, acc_dtype), Finish.MEAN if mean else Finish.TOTAL
    empty = int(op == "multiply")
    result = Output(finish, Pointer(OUT), segments.size, steps[OUT], empty)
    work = RowReduction(reducer, itype, columns, reader, result)
    launches = reduce_segments(spec, scratch, work, segments.partition(spec, itype, columns))
    return LaunchPlan([*segments.launches, *launches], scratch.nbytes)


def plan_finish(spec: DeviceSpec, mean: bool, axis: int, out: Layout, totals: DType) -> LaunchPlan:
    """Finish a reduction by ids. Operands: the result, the totals, an int64 count for each id."""
    itype = offset_type(spec, out.size)
    parameters = (C_TYPES[out.dtype], C_TYPES[totals], mean)
    kernel = Kernel(
        "primitives/segmented_reduce.cu",
        "finish_segments",
        parameters,
        block_size(spec, spec.tuned(RowsTuning).threads),
    )
    inner = fast_divmod(itype, math.prod(out.shape[axis + 1 :]))
    arguments = (
        Pointer(OUT),
        Pointer(IN),
        Pointer(SEGMENT_BOUNDS),
        out.size,
        inner,
        fast_divmod(itype, out.shape[axis]),
    )
    return LaunchPlan(
        [launch(spec, kernel, ceil_div(out.size, kernel.block), *arguments)] if out.size else []
    )


def plan_segment_softmax(
    spec: DeviceSpec, size: int, out: Layout, data: Layout, bounds: SegmentBounds | KeyType
) -> LaunchPlan:
    """Softmax within each of `size` segments of axis 0, given by bounds or by a scatter plan."""
    scratch, rows = Scratch(), data.shape[0]
    real = "double" if out.dtype == FLOAT64 else "float"
    pair = COMPLEX128 if out.dtype == FLOAT64 else COMPLEX64  # the size of an ExpExcess
    loops = _across(0, out, data)
    width, step = trips(loops), data.steps[0]
    columns = Columns.of(spec, loops, out, data, pair, ([width], [step]), rows, size)
    itype = offset_type(spec, max(out.size, size * width, rows * abs(step)) + columns.magnitude())
    file, reducer = "segments/segment_softmax.cu", f"SumOfExponentials<{real}>"
    sums = scratch.take(size * width * pair.itemsize)
    reader = plain_rows(
        itype, [Loop(rows, (0, step))], IN, source(IN, data, broadcast=columns.broadcasts)
    )
    work = RowReduction(reducer, itype, columns, reader, Output(Finish.STORE, sums, size, width))
    normaliser = Struct(
        f"Normaliser<{C_TYPES[out.dtype]}, {real}, {itype}>", (Pointer(OUT), sums, size, width)
    )
    items = spec.tuned(SegmentTuning).normalise_items
    block = block_size(spec, spec.tuned(RowsTuning).threads)

    if isinstance(bounds, SegmentBounds):
        segments = Segments.of(spec, scratch, bounds, rows)
        partition = segments.partition(spec, itype, columns)
        launches = [*segments.launches, *reduce_segments(spec, scratch, work, partition, file)]
        kernel, block_ranges = (
            Kernel(file, "normalise_segments", (items,), block),
            partition.block_ranges,
        )
        arguments: tuple[Argument, ...] = (partition.struct, reader, normaliser, block_ranges)
    else:
        runs = Sorted(Pointer(SEGMENT_BOUNDS), bounds, rows, "strict").runs(itype)
        launches = reduce_runs(spec, scratch, work, runs, rows, file=file)
        kernel = Kernel(file, "normalise_runs", (items,), block)
        block_ranges, arguments = (
            ceil_div(rows, block // columns.lanes * items),
            (runs, reader, normaliser),
        )
    last = launch(
        spec, kernel, block_ranges * columns.column_tiles, columns.struct(itype), *arguments
    )
    return LaunchPlan([*launches, last], scratch.nbytes)
