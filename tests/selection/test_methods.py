"""Each method of selection, forced at a small size, on data that is hard for it."""

from dataclasses import replace

import numpy as np
import pytest

import cupyops
from cupyops._planning.selection.tuning import SelectTuning
from tests.selection.ranking import (
    METHODS,
    PATTERNS,
    SMALL_BLOCKS,
    check_partition,
    check_ranks,
    check_top_k,
    patterned,
)
from tests.sorting.orders import KERNELS
from tests.sorting.orders import METHODS as SORTS
from tests.support.arrays import bfloat16, laid_out

pytestmark = pytest.mark.sanitized

RADIX = ["warp", "block", "split"]
KEYS = [np.dtype(np.int8), np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)]


def kernels_of(function, *arguments, **options):
    return str(cupyops.explain(function, *arguments, **options))


@pytest.mark.parametrize("dtype", KEYS, ids=str)
@pytest.mark.parametrize("method", METHODS)
def test_top_k(kernels, method, dtype):
    with kernels.tuned(SMALL_BLOCKS, METHODS[method]):
        for number, pattern in enumerate(PATTERNS):
            a = laid_out(patterned(pattern, (2, 1501), dtype), "offset")
            for k in (1, 9) if method == "groups" else (9, 1100):
                check_top_k(
                    kernels, a, k, mode=("largest", "smallest")[(number + k) % 2], sorted=k < 99
                )
        used = kernels_of(cupyops.top_k, kernels.put(a), 1)
        assert ("split_count" in used, "best_of_groups" in used) == (
            method == "split",
            method == "groups",
        )


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("method", RADIX)
def test_partition(kernels, method, dtype):
    with kernels.tuned(SMALL_BLOCKS, METHODS[method]):
        for pattern in PATTERNS:
            a = patterned(pattern, (2, 701), dtype)
            for kth in (300, [100, 101, 555]):
                check_partition(kernels, a, kth)


@pytest.mark.parametrize("dtype", [np.uint8, bfloat16, np.float32, np.float64, np.int64])
@pytest.mark.parametrize("method", RADIX)
def test_quantiles(kernels, method, dtype):
    with kernels.tuned(SMALL_BLOCKS, METHODS[method]):
        for pattern in PATTERNS:
            check_ranks(kernels, patterned(pattern, (2, 1202), dtype), [0.03, 0.5, 1])


def test_the_next_rank_is_found_outside_the_kept_candidates(kernels):
    """The middle two differ in their first digit, and each half has few keys near them."""
    a = np.concatenate([-np.geomspace(1, 1e30, 1500), np.geomspace(3, 1e30, 1500)]).astype("f4")
    np.random.default_rng(0).shuffle(a)
    with kernels.tuned(SMALL_BLOCKS, METHODS["split"]):
        assert kernels.get(cupyops.median(kernels.put(a))) == 1


@pytest.mark.parametrize("layout", ["dense", "offset", "stepped", "reversed", "fortran"])
@pytest.mark.parametrize("dtype", [bfloat16, np.float32])
def test_groups_at_any_alignment_and_in_levels(kernels, dtype, layout):
    with kernels.tuned(SMALL_BLOCKS, METHODS["groups"]):
        for length, k in [(97, 1), (511, 3), (4099, 2)]:
            a = patterned("normal", (3, length), dtype)
            a[0, 0] = a[1, -1] = 999
            a[2] = np.nan
            check_top_k(kernels, laid_out(a, layout), k)


@pytest.mark.parametrize("dtype", KEYS[1:], ids=str)
def test_short_lines(kernels, dtype):
    tuning = SelectTuning(thread_lengths=(32,), list_items=4)
    with kernels.tuned(SMALL_BLOCKS, tuning):
        for pattern in ("bits", "special", "two values"):
            for length in (1, 5, 32):
                a = patterned(pattern, (length, 70), dtype)
                check_top_k(kernels, a, (length + 1) // 2, axis=0)
                check_ranks(kernels, a, [0, 0.5, 1], axis=0)
            for length in (32, 65, 68, 128):
                check_top_k(kernels, patterned(pattern, (5, length), dtype), 16, mode="smallest")
        check_partition(kernels, a, [3, -1], axis=0)
        assert "thread_quantiles" in kernels_of(cupyops.median, kernels.put(a), 0)
        assert "warp_top_k" in kernels_of(cupyops.top_k, kernels.put(a), 3)


@pytest.mark.parametrize("length", [2, 9, 64, 65, 100, 512, 513, 2047, 8200])
def test_sorting(kernels, length):
    with kernels.tuned(SMALL_BLOCKS, replace(METHODS["block"], max_ranks=2)):
        a = patterned("normal", (1 + 2000 // length, length), np.float16)[:9]
        check_top_k(kernels, a, length)
        check_partition(kernels, a, [length // 3, length // 2, -2])
        check_ranks(kernels, a, [0, 0.3, 0.99])


@pytest.mark.parametrize("dtype", KEYS[::2], ids=str)
@pytest.mark.parametrize("shape", [(700, 3), (301, 70), (2, 150, 33)], ids=str)
def test_columns_are_copied_to_rows(kernels, dtype, shape):
    a = patterned("special", shape, dtype)
    with kernels.tuned(SMALL_BLOCKS, METHODS["warp"]):
        assert "map_transposing" in kernels_of(cupyops.median, kernels.put(a), -2)
        check_ranks(kernels, a, [0.1, 0.5], axis=-2)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
@pytest.mark.parametrize("sort", SORTS)
def test_results_are_sorted_where_they_are_by_each_sort(kernels, sort, dtype, axis):
    a = np.ascontiguousarray(np.moveaxis(patterned("bits", (2, 1000), dtype), 1, axis))
    with kernels.tuned(SMALL_BLOCKS, METHODS["block"], SORTS[sort]):
        assert KERNELS[sort] in kernels_of(cupyops.top_k, kernels.put(a), 500, axis=axis)
        check_top_k(kernels, a, 500, axis=axis)
        check_partition(kernels, a, list(range(0, 400, 10)), axis=axis)
