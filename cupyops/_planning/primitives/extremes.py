"""Plans the search for the least and the greatest of an array's values (extremes.cu)."""

import numpy as np

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, FLOATS, INT64, DType
from cupyops._core.layout import Layout, coalesce, reach, trips
from cupyops._core.operators import accumulator
from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    Pointer,
    block_size,
    ceil_div,
    items_in_flight,
    launch,
    offset_calculator,
    offset_type,
    resident_blocks,
    source,
)


def extremes_dtype(values: DType) -> DType:
    """The type in which the extremes of real values are found."""
    if values in FLOATS:
        return accumulator(values)
    return np.dtype(np.uint64) if values.kind == "u" else INT64


def plan_extremes(spec: DeviceSpec, values: Layout) -> LaunchPlan:
    """Operands: the values, and a (min, max) pair of `extremes_dtype` for each block."""
    items = items_in_flight(spec)
    distinct = [n if step else 1 for n, step in zip(values.shape, values.steps, strict=True)]
    loops = coalesce(distinct, values.steps)
    count = trips(loops)
    ctype = C_TYPES[extremes_dtype(values.dtype)]
    kernel = Kernel("primitives/extremes.cu", "extremes", (ctype, items), block_size(spec))
    max_blocks = spec.multiprocessors * resident_blocks(spec, kernel.block)
    blocks = min(max_blocks, ceil_div(count, kernel.block * items))
    offsets = offset_calculator(offset_type(spec, count, reach(loops, 0)), loops)
    return LaunchPlan([launch(spec, kernel, blocks, Pointer(1), source(0, values), offsets, count)])
