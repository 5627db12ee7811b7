"""Both sorts order a scatter's updates by target row, and then by position."""

import numpy as np
import pytest

import cupyops
from cupyops._planning.primitives.bucket_sort import BucketTuning
from cupyops._planning.primitives.lines_sort.tuning import LineSortTuning
from tests.support.guards import kernel_names
from tests.support.updates import DISTRIBUTIONS, check_scatter, drawn, forced

pytestmark = pytest.mark.sanitized

# A tile then has 128 updates, and so has a block's part of a bucket.
SMALL = BucketTuning(threads=64, few_items=(2, 2))


def assert_sorted_stably(kernels, indices, size):
    keyed = kernels.get(cupyops.plan_scatter(kernels.put(indices), size)._keyed)
    order = np.argsort(indices, kind="stable")
    np.testing.assert_array_equal(keyed, np.stack([indices[order], order], axis=1))


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("size", [1, 511, 512, 70_001, 2**20 - 1])
def test_buckets_of_any_size(kernels, distribution, size):
    rng = np.random.default_rng(size)
    with kernels.changed(tunings=(SMALL,), max_narrow_offset=2**30):
        for count in (1, 128, 129, 8192):
            assert_sorted_stably(kernels, drawn(rng, distribution, count, size), size)


@pytest.mark.parametrize("size", [300, 70_001, 2**20])
@pytest.mark.parametrize("position", [1, 31, 32, 64, 127, 128, 256, 896, 999])
def test_keys_that_fall_only_once(kernels, size, position):
    """Within a thread's warp, from one warp to the next, and from one tile to the next."""
    indices = np.roll(np.sort(np.random.default_rng(0).integers(size, size=1000)), position)
    with kernels.changed(tunings=(SMALL,), max_narrow_offset=2**30):
        assert_sorted_stably(kernels, indices, size)


@pytest.mark.parametrize(
    ("count", "size", "last"),
    [(8192, 5000, "merge_slices"), (8193, 5000, "place_by_digit"), (500, 2**20, "sort_line_tiles")],
)
def test_the_sorts_of_lines_take_what_is_beyond_the_buckets(kernels, count, size, last):
    indices = drawn(np.random.default_rng(0), "zipf", count, size)
    with kernels.changed(tunings=(SMALL, LineSortTuning(max_merged=0)), max_narrow_offset=2**30):
        assert kernel_names(cupyops.plan_scatter, kernels.put(indices), size)[-2] == last
        assert_sorted_stably(kernels, indices, size)


@pytest.mark.parametrize("size", [255, 256, 1023, 4095])
@pytest.mark.parametrize("order", [np.asarray, np.sort])
def test_dropped_updates_sort_after_the_last_row(kernels, size, order):
    indices = order(np.random.default_rng(0).integers(size - 9, size + 9, 7000))
    with forced(kernels, "sorted"):
        for mode in ("check", "drop"):
            check_scatter(kernels, "add", (size, 2), indices, np.float32, mode=mode)
