"""Plans small problems, for which one general kernel serves every shape and alignment."""

import math

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import Shape
from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    Struct,
    block_size,
    ceil_div,
    items_in_flight,
    launch,
    power_of_two_below,
    resident_blocks,
    shared_budget,
)
from cupyops._planning.softmax.launches import SOURCE_FILE, Computation, Function
from cupyops._planning.softmax.lines import Lines
from cupyops._planning.softmax.tuning import SoftmaxTuning


def is_small(spec: DeviceSpec, extents: Shape, axes: Shape) -> bool:
    tuning = spec.tuned(SoftmaxTuning)
    length = math.prod(extents[axis] for axis in axes)
    limit = tuning.small_elements
    if len(extents) - 1 not in axes:
        limit //= tuning.small_column_ratio
    return math.prod(extents) < limit and length <= tuning.small_length


def plan_small(spec: DeviceSpec, lines: Lines, itype: str, computation: Computation) -> LaunchPlan:
    """Gives each line as many threads as fill the device once, whatever the line's length.

    A small problem then leaves each thread only a chunk or two.
    """
    tuning = spec.tuned(SoftmaxTuning)
    threads = min(tuning.small_threads, shared_budget(spec) // computation.state_bytes)
    block = power_of_two_below(block_size(spec, power_of_two_below(threads)))
    shared = block * computation.state_bytes
    blocks = spec.multiprocessors * min(tuning.small_blocks, resident_blocks(spec, block, shared))
    groups = 1
    while groups < block and lines.count > groups * blocks:
        groups *= 2
    lanes, lane_stride = block // groups, groups if lines.columns else 1
    group = Struct(
        f"softmax::DynamicLineGroup<{items_in_flight(spec)}, {computation.state_bytes}>",
        (lanes, Struct("DynamicGroup", (lane_stride.bit_length() - 1, lanes.bit_length() - 1))),
    )
    kernel = Kernel(SOURCE_FILE, Function.SMALL.value, (), block)
    arguments = (computation.functor, lines.argument(itype, 1), group)
    tiles = ceil_div(lines.count, groups)
    return LaunchPlan([launch(spec, kernel, tiles, *arguments, shared=shared)])
