"""Each sort of lines, forced at a small size."""

from dataclasses import replace

import numpy as np
import pytest

import cupyops
from cupyops._planning.sorting.plans import BatchTuning
from tests.selection.ranking import PATTERNS, patterned
from tests.sorting.orders import (
    KERNELS,
    METHODS,
    SMALL_BLOCKS,
    check_sorts,
    kernels_of,
    lexical_order,
)
from tests.support.arrays import assert_same_bits, laid_out

KEYS = [np.dtype(each) for each in (np.int8, np.float16, np.float32, np.int64, np.float64)]


@pytest.mark.parametrize("dtype", KEYS, ids=str)
@pytest.mark.parametrize("method", METHODS)
def test_every_pattern(kernels, method, dtype):
    with kernels.tuned(SMALL_BLOCKS, METHODS[method]):
        for number, pattern in enumerate(PATTERNS):
            a = patterned(pattern, (3, 300 + 27 * number), dtype)
            check_sorts(kernels, a, descending=number % 3 == 1)
        assert KERNELS[method] in kernels_of(cupyops.argsort, kernels.put(a))


@pytest.mark.parametrize("length", [1, 2, 3, 16, 31, 33, 64, 1000, 1025, 2048, 5000])
def test_a_network_of_each_length(kernels, length):
    a = patterned("special", (3 + 5000 // length, length), np.float32)
    a[::2] = patterned("bits", a[::2].shape, a.dtype)
    with kernels.tuned(METHODS["network"]):
        check_sorts(kernels, a)
        check_sorts(kernels, np.ascontiguousarray(a.T), 0)


@pytest.mark.parametrize("shape", [(400, 20), (2, 400, 3)], ids=str)
@pytest.mark.parametrize("method", ["merge", "radix"])
def test_long_columns_go_through_rows(kernels, method, shape):
    a = patterned("bits", shape, np.float32)
    with kernels.tuned(SMALL_BLOCKS, replace(METHODS[method], max_strided=0)):
        for layout in ("dense", "fortran", "stepped"):
            check_sorts(kernels, laid_out(a, layout), -2)
        assert "map_transposing" in kernels_of(cupyops.sort, kernels.put(a), -2)


def test_long_rows_are_sorted_in_batches(kernels):
    a = patterned("bits", (7, 2, 300), np.float32)
    with kernels.tuned(SMALL_BLOCKS, METHODS["radix"], BatchTuning(scratch=1, max_batches=3)):
        assert kernels_of(cupyops.sort, kernels.put(a)).count("count_digits") == 3
        check_sorts(kernels, a)


@pytest.mark.parametrize("mask", [0, 0xFF, 0xFC0, 0x3F03F03F, 0x7F000001], ids=hex)
def test_a_radix_sort_skips_the_digits_that_never_vary(kernels, mask):
    with kernels.tuned(SMALL_BLOCKS, METHODS["radix"]):
        check_sorts(kernels, patterned("bits", (2, 500), np.int32) & mask)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("length", [5, 100, 900])
def test_complex_lines_are_merged(kernels, dtype, length):
    parts = patterned("special", (5, 2 * length), np.finfo(dtype).dtype)
    with kernels.tuned(SMALL_BLOCKS, METHODS["radix"]):
        check_sorts(kernels, parts.view(dtype), descending=length == 100)


@pytest.mark.parametrize("bits", [(0, 0), (10, 10, 10), (3, 63, 0, 20), (31, 2, 31)], ids=str)
@pytest.mark.parametrize("method", ["merge", "radix"])
def test_lexsort_packs_the_bits_that_vary(kernels, method, bits):
    rng = np.random.default_rng(0)
    # Few values of each key, so that every key decides some ties.
    keys = np.stack([rng.choice(rng.integers(2**n, size=5), 700) - 2**n // 2 for n in bits])
    keys[0] <<= 7
    with kernels.tuned(SMALL_BLOCKS, METHODS[method]):
        assert_same_bits(kernels.get(cupyops.lexsort(kernels.put(keys))), lexical_order(keys))
        assert KERNELS[method] in kernels_of(cupyops.lexsort, kernels.put(keys))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", KEYS, ids=str)
@pytest.mark.parametrize(
    "shape", [(3_000_001,), (7, 300_001), (150, 16_000), (70, 32_768)], ids=str
)
def test_long_lines_on_the_gpu(gpu, shape, dtype):
    """Only here do a radix sort's blocks run at once, and look back over each other's tiles."""
    check_sorts(gpu, patterned("bits", shape, dtype))
