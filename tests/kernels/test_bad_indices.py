"""Every method reports a lone bad index, wherever it lies, and reports no good one."""

import numpy as np
import pytest

import cupyops
from cupyops._planning.gather_scatter.edges import EdgeTuning
from cupyops._planning.indexing.inverse import InverseTuning
from cupyops._planning.indexing.move import MoveTuning
from cupyops._planning.indexing.put import PutTuning
from cupyops._planning.primitives.bucket_sort import BucketTuning
from cupyops._planning.scatter.binned import BinnedTuning
from cupyops._planning.scatter.problem import ScatterTuning
from tests.support.guards import kernel_names, late_error
from tests.support.updates import METHODS

COUNT = 3003  # of indices
NARROW = {"max_narrow_offset": 2**30}
SORTED = ScatterTuning(method="sorted")
STAGED = {"tunings": (MoveTuning(stage_min_bytes=1),), "multiprocessors": 2}
SWEPT = {
    "tunings": (MoveTuning(sweep_threads=32, sweep_l2_sizes=(0, 1), sweep_window_l2_fraction=0),),
    "multiprocessors": 2,
    "shared_per_block": 2**15,
    "shared_per_multiprocessor": 2**15,
    **NARROW,
}
BINNED = {
    "tunings": (
        BinnedTuning(fill_hot_bytes=128, bins=16, fill_threads=64),
        PutTuning(binned_updates=(1, 1)),
    ),
    "multiprocessors": 2,
}
PARTITIONS = EdgeTuning(
    partition_row_bytes=0, partition_bytes=0, partition_degree=0, partition_rows=2
)
PACKED = EdgeTuning(packed_l2_sizes=0)


def take(device, a, indices):
    cupyops.take(a, indices, 0)


def in_three_rows(function, *values):
    return lambda _, a, indices: function(a.reshape(3, -1), indices.reshape(3, -1), *values, 1)


def ones_for(device, a):
    return device.put(np.ones((COUNT, *a.shape[1:]), a.dtype))


def writing(function, **options):
    return lambda device, a, indices: function(a, indices, ones_for(device, a), **options)


def by_plan(device, a, indices):
    cupyops.scatter_add(a, cupyops.plan_scatter(indices, a.shape[0]), ones_for(device, a))


def edges(end, plan=False, **options):
    """The indices are the targets of the edges at `end` 0, and their sources at `end` 1."""

    def call(device, a, indices):
        ends = [device.put(np.arange(COUNT) % a.shape[0])] * 2
        ends[end] = indices
        slices = cupyops.plan_scatter(ends[0], a.shape[0]) if plan else ends[0]
        cupyops.gather_scatter(a, slices, device.put(np.ones(a.shape, a.dtype)), ends[1], **options)

    return call


def bags(reduce, offsets=(0, 3, 3, 2000, COUNT)):
    return lambda _, a, indices: cupyops.gather_reduce(a, indices, list(offsets), reduce=reduce)


def case(name, kernel, call, shape, *tunings, **fields):
    """`kernel` must be among the launches, unless another test pins the method to its kernels."""
    return pytest.param(kernel, call, shape, {"tunings": tunings, **fields}, id=name)


CASES = [
    case("gather", "gather", take, (50, 8)),
    case("unaligned", "gather_unaligned", take, (50, 7)),
    case("swept", "gather_swept", take, (1000,), **SWEPT),
    case("staged", "gather_staged", in_three_rows(cupyops.take_along_axis), (301, 3), **STAGED),
    case("put", "put", writing(cupyops.setitem), (50, 8)),
    case("put staged", "put_staged", in_three_rows(cupyops.put_along_axis, 1), (301, 3), **STAGED),
    case("put binned", "fill_bins", writing(cupyops.setitem), (2000,), **BINNED),
    case(
        "put by the inverse",
        "gather_unaligned",
        writing(cupyops.setitem),
        (3100, 13),
        InverseTuning(l2_sizes=0),
        **NARROW,
    ),
    case("put the last", None, writing(cupyops.setitem, deterministic=True), (50,)),
    case("put the last of few", None, writing(cupyops.setitem, deterministic=True), (200_000,)),
    *[
        case(f"{name} {shape}", None, writing(cupyops.add.at), shape, ScatterTuning(method=name))
        for name in METHODS
        for shape in [(302,), (6, 16)]
    ],
    case(
        "bucket sort",
        "merge_slices",
        writing(cupyops.add.at),
        (5000,),
        SORTED,
        BucketTuning(threads=64, few_items=(2, 2)),
        **NARROW,
    ),
    case("sort of one line", "key_updates", writing(cupyops.add.at), (2**20,), SORTED),
    case("planned", None, by_plan, (302,)),
    *[
        each
        for end, name in enumerate(["targets", "sources"])
        for each in [
            case(f"tiles, {name}", "reduce_edge_tiles", edges(end), (50, 8)),
            case(f"partitions, {name}", "partition_edges", edges(end), (50, 8), PARTITIONS),
            case(f"sorted edges, {name}", "reduce_runs", edges(end, deterministic=True), (50, 8)),
            case(f"packed, {name}", "pack_edges", edges(end, deterministic=True), (50, 8), PACKED),
            case(f"planned edges, {name}", None, edges(end, plan=True), (50, 8)),
        ]
    ],
    *[
        case(f"bags, {reduce}", None, bags(reduce), (50, 8))
        for reduce in ["sum", "var", "median", "first", "count"]
    ],
    *[
        case(f"outside bags, {reduce}, {offsets}", None, bags(reduce, offsets), (50, 8))
        for reduce in ["sum", "var"]
        for offsets in [(1, 9, COUNT - 1), (7, 7), (0,)]
    ],
]


@pytest.mark.parametrize(("kernel", "call", "shape", "fields"), CASES)
def test_a_lone_bad_index_is_reported(kernels, kernel, call, shape, fields):
    size = shape[0]
    good = np.random.default_rng(0).integers(-size, size, COUNT)
    good[5:7] = -size, size - 1
    with kernels.changed(**fields):
        a = kernels.put(np.zeros(shape, np.float32))
        assert not kernel or kernel in kernel_names(call, kernels, a, kernels.put(good))
        call(kernels, a, kernels.put(good))
        cupyops.synchronize()
        for position, bad in [(0, size), (COUNT // 2, 2**32), (COUNT - 1, -size - 1)]:
            indices = good.copy()
            indices[position] = bad
            with late_error(match=f"holds {bad}, .* of size {size}\\."):
                call(kernels, a, kernels.put(indices))
