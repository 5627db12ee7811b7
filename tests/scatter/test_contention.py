"""The updates that take the place of compare-and-swap loops lose nothing where threads meet."""

import numpy as np
import pytest

import cupyops
from cupyops._planning.scatter.problem import ScatterTuning
from tests.support.arrays import random_bits
from tests.support.guards import Guarded
from tests.support.updates import check_scatter, drawn, forced

pytestmark = pytest.mark.sanitized

by_atomics = pytest.mark.parametrize("method", ["atomic", "hot_key"])


def check_method(device, method, op, before, indices, values, layout="dense"):
    expected = before.copy()
    getattr(np, op).at(expected, indices, values)
    with forced(device, method):
        a = Guarded(device, before, layout)
        getattr(cupyops, op).at(a.array, device.put(indices), device.put(values))
        a.assert_holds(expected)


@by_atomics
@pytest.mark.parametrize("op", ["add", "multiply", "bitwise_xor"])
@pytest.mark.parametrize("dtype", [np.int8, np.uint16])
@pytest.mark.parametrize(("shape", "layout"), [((11,), "offset"), ((3, 8), "dense")], ids=str)
def test_narrow_integers_do_not_carry_into_their_neighbours(
    kernels, method, op, dtype, shape, layout
):
    rng = np.random.default_rng(0)
    indices, before = rng.integers(1, shape[0], 20_000), random_bits(rng, shape, dtype)
    values = random_bits(rng, (20_000, *shape[1:]), dtype) | dtype(1)  # so no product vanishes
    check_method(kernels, method, op, before, indices, values, layout)


@pytest.mark.parametrize("method", ["hot_key", "binned", "privatized"])
@pytest.mark.parametrize("op", ["add", "subtract"])
@pytest.mark.parametrize("bits", [2, 33, 64])
def test_wide_integers_carry_between_their_halves(kernels, method, op, bits):
    rng = np.random.default_rng(0)
    indices, before = drawn(rng, "adjacent", 50_000, 300), random_bits(rng, (300,), np.int64)
    values = random_bits(rng, (50_000,), np.int64) >> 64 - bits  # of either sign
    check_method(kernels, method, op, before, indices, values)


@pytest.mark.parametrize("method", ["atomic", "hot_key", "binned", "privatized"])
@pytest.mark.parametrize("dtype", [np.uint32, np.int64])
def test_a_product_has_every_factor_once(kernels, method, dtype):
    rng = np.random.default_rng(0)
    indices, before = drawn(rng, "adjacent", 50_000, 300), np.ones(300, dtype)
    values = random_bits(rng, (50_000,), dtype) | dtype(1)
    check_method(kernels, method, "multiply", before, indices, values)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.complex128])
@pytest.mark.parametrize("layout", ["offset", "reversed", "stepped"])
@pytest.mark.parametrize("thin", [False, True])
def test_more_hot_lines_than_entries(kernels, dtype, layout, thin):
    indices = drawn(np.random.default_rng(0), "adjacent", 9000, 40_001)
    tuning = ScatterTuning(method="hot_key", hot_key_bytes=0, thin_l2_sizes=0 if thin else 99)
    with kernels.tuned(tuning):
        check_scatter(kernels, "add", (40_001,), indices, dtype, layout)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_product_into_columns_with_ranges_that_cross_rows(kernels, dtype):
    indices = drawn(np.random.default_rng(0), "adjacent", 9001, 5000)
    tuning = ScatterTuning(method="hot_key", hot_key_threads=64, hot_key_tiles=1)
    with kernels.changed(tunings=(tuning,), multiprocessors=1):
        check_scatter(kernels, "multiply", (3, 5000), (slice(None), indices), dtype)
