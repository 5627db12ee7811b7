"""Plans the kernels of regions.cu."""

from dataclasses import dataclass

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, DType
from cupyops._core.layout import Layout
from cupyops._core.sets import Comparison
from cupyops._core.symbolic import largest
from cupyops._planning.common.plan import (
    Argument,
    Kernel,
    LaunchPlan,
    Pointer,
    Struct,
    block_size,
    ceil_div,
    launch,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.sets.tables import elements

_FILE = "ndimage/regions.cu"


@dataclass(frozen=True)
class RegionTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 256
    items: int = 8
    max_searched: int = 8  # entries of an index, beyond which a hash table is faster
    max_searched_if_small: int = 512  # where the launches that make the table would dominate


def is_searched(spec: DeviceSpec, labels: int, index: int) -> bool:
    """Whether labels are found in the index by a linear search, and not in a hash table."""
    tuning = spec.tuned(RegionTuning)
    return index <= tuning.max_searched or (
        index <= tuning.max_searched_if_small and is_small(spec, labels)
    )


def _plan_ids(spec: DeviceSpec, name: str, ids: DType, size: int, *rest: Argument) -> LaunchPlan:
    tuning = spec.tuned(RegionTuning)
    items = 1 if is_small(spec, size) else tuning.items
    kernel = Kernel(_FILE, name, (items, C_TYPES[ids]), block_size(spec, tuning.threads))
    return LaunchPlan([launch(spec, kernel, ceil_div(size, kernel.block * items), *rest)])


def plan_foreground(spec: DeviceSpec, ids: DType, labels: Layout) -> LaunchPlan:
    """Operands: the ids and the labels."""
    reader = elements(spec, 1, labels)
    return _plan_ids(spec, "number_foreground", ids, labels.size, Pointer(0), reader)


def plan_search(
    spec: DeviceSpec, ids: DType, labels: Layout, index: Layout, has_firsts: bool
) -> LaunchPlan:
    """Operands: the ids of the labels and of the index, then the labels and the index."""
    dtype, signs_differ = Comparison.of(labels.dtype, index.dtype)
    readers = elements(spec, 2, labels, dtype), elements(spec, 3, index, dtype)
    results = Pointer(0), Pointer(1) if has_firsts else None
    size = largest(labels.size, index.size)
    return _plan_ids(spec, "number_by_search", ids, size, *results, *readers, signs_differ)


def plan_centers(spec: DeviceSpec, regions: int, axes: int) -> LaunchPlan:
    """Operands: the centers, the masses, and the moments along each axis. All are float64."""
    block = block_size(spec, spec.tuned(RegionTuning).threads)
    moments = Struct(f"FirstMoments<{axes}>", ([Pointer(2 + axis) for axis in range(axes)],))
    kernel, arguments = Kernel(_FILE, "divide_moments", (), block), (Pointer(0), Pointer(1))
    return LaunchPlan(
        [launch(spec, kernel, ceil_div(regions, block), *arguments, moments, regions)]
    )
