"""`repeat`, by one count or by a count for each slice."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.exceptions import AxisError

import cupyops
from cupyops._planning.common.plan import BlockTuning
from cupyops._planning.common.small import SmallTuning
from cupyops._planning.masks.repeat import RepeatTuning
from tests.support import specs, strategies
from tests.support.arrays import LAYOUTS, laid_out, random_bits
from tests.support.guards import assert_result, late_error, synchronisations
from tests.support.phantom import Call, K, M, f32, i64

COUNTS = {
    "ones": lambda rng, n: np.ones(n, np.int64),
    "zeros": lambda rng, n: np.zeros(n, np.int64),
    "few": lambda rng, n: rng.integers(0, 8, n),
    "one huge": lambda rng, n: np.where(np.arange(n) == n // 2, 70_001, 1),
    "mostly zeros": lambda rng, n: np.where(rng.random(n) < 0.001, 3000, 0),
    "ends": lambda rng, n: np.isin(np.arange(n), [0, n - 1]) * 32768,
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def repeated(a, counts, axis=None, size=None):
    whole = np.repeat(
        a, counts.astype(np.int64) if isinstance(counts, np.ndarray) else counts, axis
    )
    if size is None:
        return whole
    moved = np.moveaxis(whole, axis or 0, 0)
    result = np.zeros((size, *moved.shape[1:]), a.dtype)
    result[: len(moved)] = moved[:size]
    return np.moveaxis(result, 0, axis or 0)


def check(device, a, counts, axis=None, size=None):
    given = device.put(counts) if isinstance(counts, np.ndarray) else counts
    result = cupyops.repeat(device.put(a), given, axis, size=size)
    assert_result(device, result, repeated(a, counts, axis, size))


@pytest.mark.parametrize("pattern", COUNTS)
@pytest.mark.parametrize("length", [0, 1, 33, 2048, 5001])
def test_counts_within_and_across_tiles(device, rng, pattern, length):
    check(device, random_bits(rng, length, np.float32), COUNTS[pattern](rng, length))


@pytest.mark.parametrize("size", [0, 1, 3000, 10_000, 80_000])
def test_size_drops_or_pads(device, rng, size):
    a = random_bits(rng, 2500, np.float32)
    for counts in (rng.integers(0, 8, a.size), np.array([3]), 3):
        check(device, a, counts, size=size)
    check(device, a[:0], 3, size=size)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((300, 8), 0),
        ((3, 40_000), 0),
        ((70, 3), 0),
        ((50, 1100), -1),
        ((3, 70, 4), 1),
        ((9, 7), None),
    ],
    ids=str,
)
def test_slices_along_any_axis(device, rng, shape, axis):
    a = random_bits(rng, shape, np.float32)
    counts = rng.integers(0, 4, a.size if axis is None else shape[axis])
    check(device, a, counts, axis)
    check(device, a, counts, axis, size=int(counts.sum()) + 2)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(device, rng, layout):
    a = laid_out(random_bits(rng, (21, 13), np.float32), layout)
    check(device, a, laid_out(rng.integers(0, 4, a.size), layout))


@pytest.mark.parametrize(("dtype", "counted_in"), [("?", "u1"), ("f2", "?"), ("c16", "u8")])
def test_bits_move_and_counts_have_any_integer_dtype(device, rng, dtype, counted_in):
    check(device, random_bits(rng, 1001, dtype), rng.integers(0, 3, 1001).astype(counted_in))


@pytest.mark.parametrize(
    "count", [0, 1, 3, 8, [2], np.int8(2), np.array(2), np.array([2])], ids=repr
)
@pytest.mark.parametrize("axis", [None, 0])
def test_one_count_for_all(device, rng, count, axis):
    check(device, random_bits(rng, (5, 7), np.float32), count, axis)


def test_counts_on_the_host(device, rng):
    a = random_bits(rng, 3, np.float32)
    for counts in ([2, 0, 1], (0, 0, 0), range(3), [1.0, 2.5, 0.0], 2.0):
        check(device, a, counts)
    check(device, a[:0], [])
    check(device, a[0, ...], [4])


def test_small_problems_take_the_general_kernel(kernels, rng):
    with kernels.tuned(SmallTuning()):
        for shape in [(1500,), (50, 3)]:
            check(kernels, random_bits(rng, shape, np.float32), rng.integers(0, 8, shape[0]), 0)


@settings(max_examples=settings().max_examples // 2)
@given(shape=strategies.shapes(1, 2), rng=strategies.generators, data=st.data())
def test_any_shape_agrees_with_numpy(device, shape, rng, data):
    axis = data.draw(st.none() | st.integers(-len(shape), len(shape) - 1))
    a, most = random_bits(rng, shape, np.complex128), data.draw(st.sampled_from([2, 5, 70]))
    counts = rng.integers(0, most, a.size if axis is None else shape[axis])
    check(device, a, counts, axis, data.draw(st.none() | st.integers(0, 200)))


@given(rng=strategies.generators, zeros=st.floats(0, 1), size=st.none() | st.integers(0, 9000))
def test_any_counts_agree_with_numpy_when_runs_are_short(kernels, rng, zeros, size):
    length = rng.integers(2, 500)
    counts = np.minimum(rng.zipf(1.7, length), 3000) * (rng.random(length) >= zeros)
    with kernels.tuned(
        BlockTuning(threads=64),
        RepeatTuning(counts=2, words=1, packs_per_block=256, consecutive=256),
    ):
        for shape in [(length,), (length, 3)]:
            check(kernels, random_bits(rng, shape, np.float32), counts, 0, size)


@pytest.mark.parametrize(
    ("counts", "error", "message"),
    [
        (-1, ValueError, "non-negative, but holds -1"),
        ([-2], ValueError, "non-negative, but holds -2"),
        ([1, -3, 5], ValueError, "non-negative, but holds -3"),
        ([2**62, 2**62, -1], ValueError, "non-negative, but holds -1"),
        ([1, 2], ValueError, r"shape \(2,\), but must be .* \(3,\)"),
        ([[1, 2, 3]], ValueError, r"shape \(1, 3\)"),
        (np.ones(3), TypeError, "repeats must be integers"),
        (2**62, ValueError, "too big"),
        ([2**63 - 1, 2**63 - 1, 4], ValueError, "too big"),  # 2 modulo 2**64
        ([2**64 - 1] * 3, ValueError, "too big"),
    ],
    ids=str,
)
def test_bad_counts(device, counts, error, message):
    a = device.put(np.ones(3, np.float32))
    for each in (counts, device.put(np.array(counts))):
        with pytest.raises(error, match=message):
            cupyops.repeat(a, each)


def test_a_total_that_overflows_only_across_tiles(device):
    counts = np.zeros(8 * 4096 + 1, np.int64)
    counts[::4096] = [2**61] * 8 + [5]
    a, counts = device.put(np.arange(counts.size, dtype=np.float32) + 1), device.put(counts)
    with pytest.raises(ValueError, match="too big"):
        cupyops.repeat(a, counts)
    assert_result(device, cupyops.repeat(a, counts, size=3), np.float32([1, 1, 1]))


def test_bad_axis_and_size(device):
    a = device.put(np.ones(3))
    with pytest.raises(AxisError):
        cupyops.repeat(a, 2, 1)
    with pytest.raises(ValueError, match="size must be non-negative"):
        cupyops.repeat(a, 2, size=-1)


def test_with_size_a_negative_count_is_zero_and_reported(kernels):
    a, counts = kernels.put(np.float32([1, 2, 3])), kernels.put(np.array([1, -5, 1]))
    with late_error(ValueError, "holds -5"):
        assert_result(kernels, cupyops.repeat(a, counts, size=3), np.float32([1, 3, 0]))
    with cupyops.options(mode="raise"), pytest.raises(ValueError, match="holds -5"):
        cupyops.repeat(a, counts, size=3)


def test_only_counts_on_the_device_without_size_synchronise(sim):
    a, counts = sim.put(np.ones(3, np.float32)), sim.put(np.array([1, 0, 2]))
    with synchronisations(sim, 1):
        cupyops.repeat(a, counts)
    with synchronisations(sim, 0):
        cupyops.repeat(a, counts, size=7)
        cupyops.repeat(a, [1, 0, 2])
        cupyops.repeat(a, 3)


def test_scratch_is_a_small_part_of_the_counts():
    assert Call(cupyops.repeat, f32(4 * M), i64(4 * M), size=64 * M).on(specs.H100).scratch < 80 * K
