"""Plans a histogram as a scatter whose indices are computed. The operands are in samples.py.

Methods:

  scatter        The default: a scatter method that needs no array of indices, with a locator that
                 computes each sample's cell. Interpolation finds the bin. Values near an edge are
                 compared with it, and uneven edges take a binary search.
  byte counters  Privatized counts, in more cells than fit shared memory as words.
  sorted         Deterministic weighted sums. Each sample's cell is written out, and a sorted
                 scatter follows.
"""

import math
from collections.abc import Sequence

import numpy as np

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import BOOL, C_TYPES, INT32, DType
from cupyops._core.layout import BY_VALUE, Layout
from cupyops._core.subscript import on_axis
from cupyops._core.symbolic import smallest
from cupyops._planning.common.loop_nest import ARRAY, LoopNest
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    LaunchPlan,
    Pointer,
    Scratch,
    block_size,
    ceil_div,
    fast_divmod,
    launch,
    offset_type,
    round_up,
    shared_budget,
)
from cupyops._planning.common.target_rows import TargetRows
from cupyops._planning.histograms.samples import Axis, HistogramTuning, Samples
from cupyops._planning.scatter.methods import plan_unsorted
from cupyops._planning.scatter.problem import Problem, hot_keys

_FILE = "histograms/histogram.cu"
_COUNT = np.dtype(np.uint32)


def plan_axes(spec: DeviceSpec, axes: Sequence[Axis], histogram: Layout) -> LaunchPlan:
    """Writes the edges and the thresholds, and clears the histogram."""
    nbytes = histogram.size * histogram.dtype.itemsize
    return LaunchPlan([axis.prepare(spec, 0 if axis.number else nbytes) for axis in axes])


def _as_scatter(samples: Samples, dtype: DType) -> Problem:
    """The scatter that has each sample's cell in an array, but reads `samples` in its place."""
    spec, shape = samples.spec, (samples.size,)
    target, cells = Layout.dense((samples.cells,), dtype), Layout.dense(shape, INT32)
    values = Layout((), (), BOOL, BY_VALUE)
    if samples.weights:
        values = Layout.dense(shape, samples.weights.dtype)
    nest = LoopNest.of(spec, on_axis(target.shape, shape, 0), target, values, (cells,))
    rows = TargetRows.of(nest)
    return Problem(spec, "add", dtype, "strict", nest, rows, target, values, samples.updates)


def _count_in_bytes(samples: Samples, problem: Problem) -> Launch | None:
    """None unless there are many samples to count, in more cells than fit a block as words."""
    spec, tuning, cells = samples.spec, samples.spec.tuned(HistogramTuning), samples.cells
    if samples.weights or problem.tuning.method or cells * _COUNT.itemsize <= shared_budget(spec):
        return None
    updates = samples.updates(problem.reducer(_COUNT), _COUNT, problem.tuning.items)
    bits, hot = hot_keys(_COUNT, tuning.byte_hot_bytes)
    parts = ceil_div(cells, (shared_budget(spec) - hot) // _COUNT.itemsize * _COUNT.itemsize)
    blocks = min(spec.multiprocessors, spec.max_grid)
    if parts > min(tuning.byte_parts, blocks) or not tuning.byte_samples <= samples.size < 2**31:
        return None
    part = round_up(ceil_div(cells, parts), _COUNT.itemsize)
    kernel = Kernel(_FILE, "count_in_bytes", (bits, hot), spec.max_threads_per_block, 1)
    arguments = (updates.struct, problem.direct.struct(), cells, part, parts)
    return launch(spec, kernel, blocks // parts * parts, *arguments, shared=hot + part)


def plan_histogram(samples: Samples, dtype: DType, no_scratch: bool) -> LaunchPlan:
    """Adds the samples to a histogram of `dtype`, in any order."""
    problem = _as_scatter(samples, dtype)
    if counting := _count_in_bytes(samples, problem):
        return LaunchPlan([counting])
    plan = plan_unsorted(problem, no_scratch)
    first, *others = plan.launches  # only the first reads the samples
    first = first._replace(kernel=first.kernel._replace(file=_FILE))
    return LaunchPlan([first, *others], plan.scratch)


def plan_cells(samples: Samples) -> LaunchPlan:
    """Writes each sample's cell, of type `samples.itype`, to an array in the histogram's place."""
    spec = samples.spec
    block = block_size(spec)
    kernel = Kernel(_FILE, "write_cells", (samples.items,), block)
    tiles = ceil_div(samples.size, block * samples.items)
    return LaunchPlan([launch(spec, kernel, tiles, Pointer(ARRAY), samples.locator())])


def plan_density(
    spec: DeviceSpec, dtype: DType, histogram: Layout, edges: Sequence[Layout]
) -> LaunchPlan:
    """Operands: the density, the histogram, which may be the same array, then each axis's edges."""
    file, scratch, cells = "histograms/density.cu", Scratch(), histogram.size
    block, itype = block_size(spec), offset_type(spec, cells)
    tiles = ceil_div(cells, block)
    blocks = smallest(tiles, min(block, spec.max_grid))
    sums = scratch.take(blocks * dtype.itemsize)
    density, totals, types = Pointer(0), Pointer(1), (C_TYPES[dtype], C_TYPES[histogram.dtype])
    launches = [launch(spec, Kernel(file, "sum_cells", types, block), blocks, sums, totals, cells)]
    for axis, each in enumerate(edges):
        kernel = Kernel(file, "divide_cells", (*types, C_TYPES[each.dtype]), block)
        inner = fast_divmod(itype, math.prod(histogram.shape[axis + 1 :]))
        bins = fast_divmod(itype, histogram.shape[axis])
        widths = (Pointer(2 + axis), each.steps[0], inner, bins)
        total = (sums, blocks if axis == len(edges) - 1 else 0)
        launches.append(launch(spec, kernel, tiles, density, totals, cells, *widths, *total))
        totals, types = density, (C_TYPES[dtype], C_TYPES[dtype])
    return LaunchPlan(launches, scratch.nbytes)
