"""Each group primitive by itself, through the kernels of probes.cu."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cupyops._core.dtypes import INT64
from cupyops._planning.common.plan import Kernel, LaunchPlan, Pointer, Struct, launch
from cupyops._runtime.dispatch import operation

BLOCK = 128
THREADS = np.arange(BLOCK)
VALUES = np.random.default_rng(0).integers(1, 2**31, BLOCK)


@operation
def _probe(values, function, rows, numbers):
    trace = values.trace
    answers = trace.empty((rows, BLOCK), INT64)
    kernel = Kernel(str(Path(__file__).with_name("probes.cu")), function, (), BLOCK)
    arguments = (Struct("Answers", (Pointer(0),)), Pointer(1), *numbers)
    only = launch(trace.spec, kernel, 1, *arguments, shared=3 * BLOCK * INT64.itemsize)
    trace.run(LaunchPlan([only]), answers, values)
    return answers


def probe(device, function, rows, values, *numbers):
    return device.get(_probe(device.put(values), f"probe_{function}", rows, numbers))


def over_groups(function, values, groups):
    """For each thread, `function` of the values of the threads with its group number."""
    return [function(values[groups == group]) for group in groups]


def before_and_total(function, values, lanes):
    starts = THREADS - THREADS % lanes
    return [
        [function(values[start:thread]) for thread, start in enumerate(starts)],
        over_groups(function, values, starts),
    ]


@pytest.mark.parametrize(("first_bit", "bits"), [(0, 0), (0, 3), (0, 7), (2, 4), (4, 3), (6, 1)])
def test_reductions(kernels, first_bit, bits):
    warp, size = kernels.backend.spec.warp_size, 2**bits
    above, rank, below = np.unravel_index(THREADS, (BLOCK >> bits + first_bit, size, 2**first_bit))
    number = above * 2**first_bit + below
    groups = [number, THREADS // min(size, warp), THREADS // warp, THREADS & ~6, THREADS * 0]
    sums = [over_groups(np.sum, VALUES, each) for each in groups]
    found = probe(kernels, "reductions", 8, VALUES, first_bit, bits)
    assert_array_equal(found, [number, rank, *sums, np.negative(sums[-1])])


@pytest.mark.parametrize("lanes", [1, 4, 64])
def test_scans_keep_earlier_values_on_the_left(kernels, lanes):
    def last(values):
        return [0, *values[values != 0]][-1]

    warp, values = kernels.backend.spec.warp_size, np.where(VALUES % 3, 0, VALUES)
    lanes = min(lanes, warp)
    scans = [(last, lanes), (last, BLOCK), (np.sum, warp), (np.sum, BLOCK)]
    expected = [row for function, size in scans for row in before_and_total(function, values, size)]
    assert_array_equal(probe(kernels, "scans", 8, values, lanes), expected)


@pytest.mark.parametrize("length", [0, 1, 2, 32, 33, 64, 65, 1100, 4200])
def test_searches_stay_inside_their_range(kernels, length):
    table, first = np.sort(np.random.default_rng(length).integers(2, 120, length + 10)), 5
    keys = [THREADS, THREADS | kernels.backend.spec.warp_size - 1]
    expected = first + np.searchsorted(table[first : first + length], keys)
    *found, strays = probe(kernels, "searches", 3, table, first, first + length)
    assert_array_equal(found, expected)
    assert not strays.any()


def test_a_warp_and_a_block_as_one_type(kernels):
    warp, expected = kernels.backend.spec.warp_size, []
    for size in (warp, BLOCK):
        before, total = before_and_total(np.sum, VALUES, size)
        expected += [total, before, np.repeat(VALUES[size - 3 :: size], size)]
    expected += [over_groups(np.min, VALUES, THREADS // size) for size in (warp, 8)]
    assert_array_equal(probe(kernels, "groups", 8, VALUES), expected)


def test_the_bucket_that_holds_a_rank(kernels):
    weights = np.random.default_rng(1).choice([0, 0, 1, 2**33], 256)
    ends = np.cumsum(weights)
    for rank in map(int, (0, ends[100] - 1, ends[100], ends[-1] - 1)):
        bucket = np.searchsorted(ends, rank, "right")
        expected = [bucket, ends[bucket] - weights[bucket], weights[bucket], ends[-1]]
        found = probe(kernels, "ranks", 8, weights, rank)
        assert_array_equal(found.T, [2 * expected] * BLOCK)


@pytest.mark.parametrize(("middle", "size"), [(1, 1), (0, 7), (100, 131), (190, 3 * BLOCK)])
def test_a_tile_sorts_and_merges_stably(kernels, middle, size):
    values = np.random.default_rng(size).integers(0, 20, size) * 1000 + np.arange(size)
    ranges = [np.sort(each) for each in np.split(values, [middle])]
    found = probe(kernels, "merges", 6, np.concatenate([values, *ranges]), middle, size)
    assert_array_equal(found.reshape(2, -1)[:, :size], [np.sort(values)] * 2)


def test_the_network_sorts_every_list_of_zeros_and_ones(kernels):
    """By the zero-one principle, it then sorts every list."""
    for first in (0, BLOCK):
        bits = (first + THREADS) >> np.arange(8)[:, None] & 1
        assert_array_equal(probe(kernels, "network", 8, bits), np.sort(bits, axis=0))


@pytest.mark.parametrize("warp_ranges", [1, 7, 300])
@pytest.mark.parametrize("count", [1, 9, 1500])
def test_the_merge_path_gives_each_row_to_its_segment_once(kernels, count, warp_ranges):
    cuts = np.sort(np.random.default_rng(count).integers(0, BLOCK + 1, count - 1))
    offsets = np.array([0, *cuts, BLOCK])
    (found,) = probe(kernels, "merge_path", 1, offsets, count, warp_ranges)
    assert_array_equal(found, np.searchsorted(offsets, THREADS, "right"))
