"""Each scatter method, forced in turn, keeps the same contract."""

import re

import numpy as np
import pytest
from numpy import s_

import cupyops
from tests.support.arrays import LAYOUTS, assert_same_bits, bfloat16
from tests.support.guards import Guarded, kernel_names, scratch_limit, synchronisations
from tests.support.references import along_axis, scattered
from tests.support.updates import (
    DISTRIBUTIONS,
    METHODS,
    OPS,
    check_scatter,
    drawn,
    dtypes_of,
    extreme_indices,
    forced,
    small_integers,
)

ELEMENTS, ROWS = (302,), (37, 16)  # whole 32-bit words of 16-bit elements, as AMD's atomics need
FIRST_KERNELS = {
    "atomic": "scatter_atomic",
    "hot_key": "scatter_hot_key",
    "binned": "fill_bins",
    "privatized": "scatter_privatized",
    "private_rows": "scatter_private_rows",
    "buffered_hot_key": "fill_identity scatter_hot_key",
    "buffered_binned": "fill_identity fill_bins",
    "sorted": "sort_tiles|fill_identity key_updates",
    "hashed": "scatter_hashed",
    "buffered_hashed": "fill_identity scatter_to_table",
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=METHODS)
def method(request, kernels):
    """A device on which one method is forced."""
    with forced(kernels, request.param):
        yield kernels


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("shape", [ELEMENTS, ROWS], ids=str)
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_forced_method_is_the_one_that_runs(kernels, name, shape, dtype):
    shape = (6, *shape[1:]) if name == "private_rows" else shape
    with forced(kernels, name):
        a, indices = kernels.put(np.zeros(shape, dtype)), kernels.put(np.zeros(5000, int))
        values = kernels.put(np.zeros((5000, *shape[1:]), dtype))
        launched = kernel_names(cupyops.scatter_add, a, indices, values, accumulate=dtype)
    assert re.match(FIRST_KERNELS[name], " ".join(launched))


def _every_op_and_dtype():
    """Each pair once. Methods and shapes take turns, so each meets every op and every dtype."""
    for i, op in enumerate(OPS):
        for j, dtype in enumerate(dtypes_of(op)):
            method, shape = METHODS[(i + j) % len(METHODS)], [ELEMENTS, ROWS][(i + j // 2) % 2]
            shape = (6, *shape[1:]) if method == "private_rows" else shape
            yield pytest.param(op, dtype, method, shape, id=f"{op}-{dtype}-{method}-{len(shape)}d")


@pytest.mark.parametrize(("op", "dtype", "name", "shape"), list(_every_op_and_dtype()))
def test_every_op_and_dtype(kernels, rng, op, dtype, name, shape):
    with forced(kernels, name):
        for count in (shape[0], 1500):  # many elements untouched, then many collisions
            check_scatter(kernels, op, shape, drawn(rng, "zipf", count, shape[0]), dtype)


@pytest.mark.sanitized
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(
    ("shape", "count", "dtype"),
    [
        (ELEMENTS, 20_011, np.float32),
        ((70_001,), 20_011, np.float32),
        (ELEMENTS, 9001, np.float16),
        (ROWS, 5003, np.float32),
        ((7, 3), 9001, np.float64),
        ((3001, 16), 5003, bfloat16),
    ],
    ids=str,
)
def test_sums_under_every_distribution(method, rng, distribution, shape, count, dtype):
    check_scatter(method, "add", shape, drawn(rng, distribution, count, shape[0]), dtype)


@pytest.mark.parametrize("width", [2, 3, 33, 1000, 9001])
def test_rows_of_any_width(method, rng, width):
    check_scatter(method, "add", (5, width), rng.integers(0, 4, 4 + 9000 // width), np.float16)


@pytest.mark.parametrize("layout", LAYOUTS[1:])
def test_strided_targets_and_values(method, rng, layout):
    check_scatter(method, "add", ROWS, rng.integers(0, 37, 200), np.float16, layout)


@pytest.mark.parametrize("deterministic", [False, True])
def test_elements_that_share_memory_get_each_others_updates(method, rng, deterministic):
    indices, values = rng.integers(0, 37, 500), small_integers(rng, (500, 16), np.float32)
    a = method.put(np.broadcast_to(np.zeros(16, np.float32), ROWS))
    cupyops.scatter_add(a, method.put(indices), method.put(values), deterministic=deterministic)
    assert_same_bits(method.get(a[0]), values.sum(axis=0))


def test_keys_beyond_the_first_axis(method, rng):
    pair = tuple(rng.integers(0, 5, (2, 700)))
    for shape, key in [
        ((3, 9, 8), s_[:, pair[0]]),
        ((5, 8, 6), s_[pair[0], :, pair[1]]),
        ((6, 9), along_axis((6, 9), rng.integers(0, 9, (6, 300)), 1)),
    ]:
        check_scatter(method, "add", shape, key, np.float32)


@pytest.mark.parametrize("shape", [ELEMENTS, ROWS], ids=str)
def test_extreme_indices(method, shape):
    indices = np.repeat(extreme_indices(np.int64, shape[0]), 5)
    for mode in ("check", "wrap", "clip", "drop"):
        check_scatter(method, "add", shape, indices, np.float32, mode=mode)
    check_scatter(method, "add", shape, np.full(3000, shape[0]), np.float32, mode="drop")


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32])
def test_elements_that_get_no_update_keep_their_values(method, dtype):
    smallest = np.array(1, f"u{np.dtype(dtype).itemsize}").view(dtype)
    before = np.resize(np.array([-0.0, 1, smallest, np.inf, -0.0], dtype), 301)
    indices = np.repeat(np.arange(1, 301, 5), 3)
    a = Guarded(method, before)
    ones = method.put(np.ones(180, dtype))
    cupyops.scatter_add(a.array, method.put(indices), ones, accumulate=dtype)
    before[indices] = 4
    a.assert_holds(before)


def test_negative_zeros_sum_to_negative_zero(method):
    a = Guarded(method, np.full(3, -0.0, np.float32))
    values = np.array([-0.0, -0.0, -0.0, 0.0, 1, -1], np.float32)
    cupyops.scatter_add(a.array, method.put([0, 0, 1, 1, 2, 2]), method.put(values))
    a.assert_holds(np.array([-0.0, 0, 0], np.float32))


@pytest.mark.parametrize(("dtype", "guard"), [(np.float16, 0x7C01), (bfloat16, 0xFF81)])
@pytest.mark.parametrize("layout", ["offset", "stepped"])
def test_neighbours_outside_the_array_keep_their_bits(method, dtype, guard, layout):
    signalling_nan = np.array(guard, np.uint16).view(dtype)  # even adding -0.0 would change it
    a = Guarded(method, np.zeros(14, dtype), layout, signalling_nan)
    indices, ones = method.put(np.arange(42) % 14), method.put(np.ones(42, dtype))
    cupyops.scatter_add(a.array, indices, ones, accumulate=dtype)
    a.assert_holds(np.full(14, 3, dtype))


@pytest.mark.parametrize(
    ("op", "dtype"),
    [("maximum", np.float16), ("minimum", bfloat16), ("maximum", np.float32), ("minimum", float)],
)
def test_extrema_propagate_nan_and_keep_subnormals(method, op, dtype):
    tiny = np.array([1, 2], f"u{np.dtype(dtype).itemsize}").view(dtype).astype(float)
    special = np.array([np.nan, -np.nan, np.inf, -np.inf, *tiny, *-tiny, 1.5, -1.5]).astype(dtype)
    before, first, second = (each.flatten() for each in np.meshgrid(special, special, special))
    indices, values = np.tile(np.arange(before.size), 2), np.concatenate([first, second])
    a = Guarded(method, before)
    getattr(cupyops, op).at(a.array, method.put(indices), method.put(values))
    expected = scattered(op, before, indices, values)
    np.testing.assert_array_equal(a.get().astype(float), expected.astype(float))


@pytest.mark.parametrize("op", ["maximum", "minimum"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_nan_outlasts_the_extrema_of_either_sign_that_race_with_it(method, rng, op, dtype):
    indices, values = rng.integers(0, 64, 6000), rng.standard_normal(6000).astype(dtype)
    values[:32], indices[:32] = np.resize([np.nan, -np.nan], 32), np.arange(32)
    order, before = rng.permutation(6000), rng.standard_normal(64).astype(dtype)
    a = Guarded(method, before)
    getattr(cupyops, op).at(a.array, method.put(indices[order]), method.put(values[order]))
    np.testing.assert_array_equal(a.get(), scattered(op, before, indices, values))


def test_infinities_and_nan_stay_in_their_own_sums(method):
    indices = np.repeat(np.arange(6), 2)
    values = np.array([np.inf, 1, 1, 1, np.inf, -np.inf, 1, 1, np.nan, 1, 1, 1], np.float32)
    a = Guarded(method, np.zeros(6, np.float32))
    cupyops.scatter_add(a.array, method.put(indices), method.put(values))
    np.testing.assert_array_equal(a.get(), [np.inf, 2, np.nan, 2, np.nan, 2])


@pytest.mark.parametrize("name", METHODS)
def test_no_method_synchronises(sim, rng, name):
    with forced(sim, name), synchronisations(sim, 0):
        check_scatter(sim, "add", ROWS, rng.integers(0, 37, 300), np.float32)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("limit", [0, 10_000])
def test_without_scratch_a_scatter_is_whole_or_not_at_all(sim, rng, name, limit):
    before, indices = small_integers(rng, ROWS, np.float32), rng.integers(0, 37, 3000)
    values = small_integers(rng, (3000, 16), np.float32)
    for options in ({}, {"deterministic": True}, {"accumulate": np.float64}):
        with forced(sim, name), scratch_limit(sim, limit):
            a, expected = Guarded(sim, before), scattered("add", before, indices, values)
            try:
                cupyops.scatter_add(a.array, sim.put(indices), sim.put(values), **options)
            except MemoryError:
                assert options, "plain atomics need no scratch"
                expected = before
            assert_same_bits(a.get(), expected)


@pytest.mark.parametrize("shape", [(8,), (5000,), (400_000,), (50, 32), (20_000, 32)], ids=str)
@pytest.mark.parametrize("count", [1000, 60_000])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_scratch_stays_within_its_budget(kernels, shape, count, dtype):
    a, indices = kernels.put(np.zeros(shape, dtype)), kernels.put(np.zeros(count, np.int32))
    values = kernels.put(np.zeros((count, *shape[1:]), dtype))
    each = 24 if kernels.backend.spec.max_narrow_offset else 34  # 64-bit sort keys, as documented
    for options, wide_bytes in [({}, 0), ({"deterministic": True}, 4), ({"accumulate": float}, 8)]:
        explanation = cupyops.explain(cupyops.scatter_add, a, indices, values, **options)
        assert explanation.scratch <= each * count + wide_bytes * a.size, options
