"""Plans the kernels of regions.cu. An index of None stands for the labels above zero.

Methods:

  scan       Small images with few regions. A block scans the image for each region.
  hash join  Otherwise. Labels are turned into ids, and a method of plans.py follows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from cupyops._core.device import DeviceSpec
from cupyops._core.layout import Layout
from cupyops._core.sets import Comparison
from cupyops._core.statistics import Statistic
from cupyops._planning.common.plan import (
    STATIC_SHARED,
    Kernel,
    LaunchPlan,
    Pointer,
    Struct,
    block_size,
    ceil_div,
    items_in_flight,
    launch,
)
from cupyops._planning.common.small import is_small
from cupyops._planning.sets.tables import elements
from cupyops._planning.statistics.problem import Problem
from cupyops._planning.statistics.reducers import Fusion

_FILE = "statistics/regions.cu"
_INDEX, _IDS, _LABELS = range(3)  # a scan has the image in place of the ids


@dataclass(frozen=True)
class RegionTuning:
    """Chosen on an H100 80GB HBM3."""

    scan_threads: int = 512
    max_scanned: int = 2**25  # pixels times regions, for which one launch beats five or more


def _readers(spec: DeviceSpec, labels: Layout, index: Layout | None) -> tuple[Struct, Struct]:
    """The `Labels` and the `Regions`."""
    if index is None:
        return elements(spec, _LABELS, labels), Struct("Foreground")
    dtype, signs_differ = Comparison.of(labels.dtype, index.dtype)
    entries = elements(spec, _INDEX, index, dtype)
    listed = Struct(f"Listed<{entries.ctype}>", (entries, signs_differ))
    return elements(spec, _LABELS, labels, dtype), listed


def plan_scan(
    spec: DeviceSpec,
    statistics: Sequence[Statistic],
    image: Layout,
    labels: Layout,
    index: Layout | None,
) -> LaunchPlan | None:
    """None unless the problem is small. Operands: the index, the image, labels of its shape, and
    for each statistic its result and its value for an empty region."""
    tuning, count = spec.tuned(RegionTuning), 1 if index is None else index.size
    if not is_small(spec, image.size) or not 0 < image.size * count <= tuning.max_scanned:
        return None
    if any(each.name == "median" for each in statistics):
        return None
    problem = Problem(spec, image, 0, "ids", labels, count, None, skipna=False)
    fusion = Fusion(problem, problem.offset_type(), statistics)
    block = block_size(spec, tuning.scan_threads)
    if fusion.nbytes * (block // spec.warp_size) > STATIC_SHARED:
        return None
    kernel = Kernel(_FILE, "scan_regions", (fusion.ctype, items_in_flight(spec)), block)
    arguments = (fusion.results(), fusion.rows(), *_readers(spec, labels, index))
    return LaunchPlan([launch(spec, kernel, count, *arguments)])


def plan_marks(spec: DeviceSpec, labels: Layout, index: Layout | None) -> LaunchPlan:
    """Operands: the index, the int8 ids and the labels."""
    items = items_in_flight(spec)
    kernel = Kernel(_FILE, "mark_region", (items,), block_size(spec))
    tiles = ceil_div(labels.size, kernel.block * items)
    return LaunchPlan([launch(spec, kernel, tiles, Pointer(_IDS), *_readers(spec, labels, index))])


def plan_centers(spec: DeviceSpec, regions: int, axes: int) -> LaunchPlan:
    """Operands: the centers, the masses, and the moments along each axis. All are float64."""
    block = block_size(spec)
    moments = Struct(f"FirstMoments<{axes}>", ([Pointer(2 + axis) for axis in range(axes)],))
    kernel, arguments = Kernel(_FILE, "divide_moments", (), block), (Pointer(0), Pointer(1))
    return LaunchPlan(
        [launch(spec, kernel, ceil_div(regions, block), *arguments, moments, regions)]
    )
