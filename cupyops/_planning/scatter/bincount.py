"""Plans the kernel of bincount.cu. Operands: the counts and the values.

Methods:

  counted while sized  A long input without `length`. The pass that finds the maximum also counts
                       small values in shared memory, and is the only pass if all values are small.
"""

from dataclasses import dataclass

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import Layout
from cupyops._planning.common.plan import (
    Kernel,
    LaunchPlan,
    Pointer,
    block_size,
    ceil_div,
    launch,
    offset_type,
    resident_blocks,
    shared_budget,
    source,
)

_BIN_BYTES = 4  # in shared memory


@dataclass(frozen=True)
class BincountTuning:
    """Chosen on an H100 80GB HBM3."""

    min_bytes: int = 2**22  # of values, beside which the bins that go unused take little memory
    bins: int = 2**14
    threads: int = 1024
    blocks: int = 2  # on a multiprocessor
    items: int = 4


def early_bins(spec: DeviceSpec, values: Layout) -> int:
    """The bins to count into while the greatest value is sought; 0 if that does not pay."""
    tuning = spec.tuned(BincountTuning)
    if values.size * values.dtype.itemsize < tuning.min_bytes or values.size >= 1 << 8 * _BIN_BYTES:
        return 0
    return min(tuning.bins, shared_budget(spec, tuning.blocks) // _BIN_BYTES)


def plan_early_count(spec: DeviceSpec, values: Layout, bins: int) -> LaunchPlan:
    tuning, (step,) = spec.tuned(BincountTuning), values.steps
    parameters = (tuning.items, offset_type(spec, values.size, values.size * abs(step)))
    block = block_size(spec, tuning.threads)
    blocks = min(tuning.blocks, resident_blocks(spec, block))
    kernel = Kernel("scatter/bincount.cu", "count_small_values", parameters, block, blocks)
    arguments = (Pointer(0), bins, source(1, values), step, values.size)
    tasks, most = ceil_div(values.size, block * tuning.items), spec.multiprocessors * blocks
    return LaunchPlan(
        [launch(spec, kernel, tasks, *arguments, shared=bins * _BIN_BYTES, most=most)]
    )
