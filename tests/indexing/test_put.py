"""`put` and `put_along_axis`, and what every plain write does with duplicates and casts."""

import numpy as np
import pytest
from numpy.exceptions import AxisError

import cupyops
from cupyops._planning.indexing.move import MoveTuning
from tests.support.arrays import (
    DTYPES,
    INTEGERS,
    LAYOUTS,
    assert_same_bits,
    bfloat16,
    laid_out,
    random_bits,
)
from tests.support.guards import (
    Guarded,
    bad_indices_under,
    kernel_names,
    scratch_limit,
    synchronisations,
)
from tests.support.references import along_axis, assigned
from tests.support.updates import DISTRIBUTIONS, drawn, extreme_indices


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_writes_move_bits_in_every_dtype(device, rng, dtype):
    indices = rng.permutation(90)[:61]
    for row in [(), (16,)]:
        before, values = random_bits(rng, (90, *row), dtype), random_bits(rng, (61, *row), dtype)
        a = Guarded(device, before)
        cupyops.setitem(a.array, device.put(indices), device.put(values))
        a.assert_holds(assigned(before, indices, values))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_put_counts_in_c_order_whatever_the_layout(device, rng, layout):
    expected, values = random_bits(rng, (6, 8), np.float32), random_bits(rng, (4, 5), np.float32)
    indices = rng.permutation(48)[:20].reshape(4, 5) - 24
    a = Guarded(device, expected, layout)
    on_device = device.put(laid_out(indices, layout)), device.put(laid_out(values, layout))
    assert cupyops.put(a.array, *on_device) is None
    expected.put(indices, values)
    a.assert_holds(expected)


@pytest.mark.parametrize("value_shape", [(), (1,), (5,), (2, 2), (4, 3), (30,), (0,)], ids=str)
@pytest.mark.parametrize("deterministic", [False, True])
def test_put_repeats_or_cuts_its_values(device, rng, value_shape, deterministic):
    expected, indices = np.zeros(40, np.float32), rng.permutation(40)[:12].reshape(3, 4)
    values = random_bits(rng, value_shape, np.float32)
    a = Guarded(device, expected)
    cupyops.put(a.array, device.put(indices), device.put(values), deterministic=deterministic)
    expected.put(indices, values)
    a.assert_holds(expected)


@pytest.mark.parametrize(
    ("shape", "ind", "v"),
    [
        ((5,), [0, -2], [1, 2]),
        ((5,), 3, 1.5),
        ((5,), 3, [4, 5]),
        ((5,), np.array([1, 2, 4]), np.array([7, 8])),
        ((5,), [], [1]),
        ((0,), [], []),
        ((), 0, 9),
    ],
    ids=str,
)
def test_put_accepts_operands_from_the_host(device, shape, ind, v):
    expected = np.zeros(shape, np.float32)
    a = Guarded(device, expected)
    cupyops.put(a=a.array, ind=ind, v=v)
    expected.put(ind, v)
    a.assert_holds(expected)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("mode", ["wrap", "clip", "drop"])
def test_extreme_indices(device, dtype, mode):
    for size in (1, 7, 300):
        before, indices = np.zeros(size, np.float32), extreme_indices(dtype, size)
        values = np.arange(1, indices.size + 1, dtype=np.float32)
        a = Guarded(device, before)
        cupyops.put(a.array, device.put(indices), device.put(values), mode)
        a.assert_holds(assigned(before, indices, values, mode, like=a.get()))


@pytest.mark.parametrize("deterministic", [False, True])
def test_raise_writes_nothing(device, deterministic):
    a = Guarded(device, np.zeros(5, np.float32))
    for indices in ([0, 99], device.put([0, 99])):
        with pytest.raises(IndexError, match=r"index 99\b.*axis 0\b.*size 5\b"):
            cupyops.put(a.array, indices, [1, 2], mode="raise", deterministic=deterministic)
        a.assert_unchanged()
    cupyops.put(a.array, [0, -1], [1, 2], mode="raise", deterministic=deterministic)
    a.assert_holds(np.array([1, 0, 0, 0, 2], np.float32))


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.complex64, np.complex128])
def test_each_element_gets_one_of_its_duplicates_whole(device, rng, dtype):
    before, indices = np.zeros(9, dtype), rng.integers(0, 7, 20_000)
    values = random_bits(rng, indices.shape, dtype)
    a = Guarded(device, before)
    cupyops.put(a.array, device.put(indices), device.put(values))
    a.assert_holds(assigned(before, indices, values, like=a.get()))


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(
    ("shape", "count"), [((300,), 20_000), ((200_000,), 3000), ((70, 12), 3000)], ids=str
)
def test_the_last_duplicate_wins_if_deterministic(device, rng, distribution, shape, count):
    before, indices = random_bits(rng, shape, np.float32), drawn(rng, distribution, count, shape[0])
    indices[::3] -= shape[0]  # other names for the same elements
    values = random_bits(rng, (count, *shape[1:]), np.float32)
    a = Guarded(device, before)
    cupyops.setitem(a.array, device.put(indices), device.put(values), deterministic=True)
    a.assert_holds(assigned(before, indices, values))


def test_the_last_repeated_value_wins_if_deterministic(device, rng):
    expected, indices = np.zeros(50, np.float32), rng.integers(0, 50, 5003)
    values = np.arange(1, 18, dtype=np.float32)
    a = Guarded(device, expected)
    cupyops.put(a.array, device.put(indices), device.put(values), deterministic=True)
    expected.put(indices, values)
    a.assert_holds(expected)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (np.float64, np.float16),
        (np.float32, bfloat16),
        (bfloat16, np.float64),
        (np.float32, np.int8),
        (np.float16, bool),
        (bool, np.complex64),
        (np.int64, np.int16),
        (np.int8, np.uint64),
        (np.uint32, np.float32),
        (np.complex128, np.complex64),
    ],
)
def test_values_are_cast_as_numpy_casts_them(device, rng, source, target):
    values = (rng.standard_normal(64) * 30).round(3)
    values[::5] = 0
    values = (values.astype(np.int64) if np.dtype(source).kind in "iu" else values).astype(source)
    before, indices = np.zeros(64, target), rng.permutation(64)
    a = Guarded(device, before)
    cupyops.put(a.array, device.put(indices), device.put(values))
    a.assert_holds(assigned(before, indices, values))


def test_python_scalars_keep_every_digit(device):
    for dtype, value in [(np.uint64, 2**64 - 1), (np.int64, 2**53 + 1), (complex, 0.1 - 1e300j)]:
        a = Guarded(device, np.zeros(3, dtype))
        cupyops.put(a.array, [1], value)
        a.assert_holds(np.array([0, value, 0], dtype))


def test_put_reads_overlapping_operands_first(device, rng):
    before = rng.permutation(20_000)
    a = device.put(before)
    cupyops.put(a, a, a[::-1])
    assert_same_bits(device.get(a), assigned(before, before, before[::-1]))


def test_put_rejects_bad_input_before_writing(device):
    a = Guarded(device, np.zeros(5, np.float32))
    for error, cause, ind, v, mode in [
        (TypeError, "ind", device.put([0.0]), 1, None),
        (ValueError, "mode", [0], 1, "fill"),
        (TypeError, "unsupported dtype", [0], "text", None),
    ]:
        with pytest.raises(error, match=cause):
            cupyops.put(a.array, ind, v, mode)
        a.assert_unchanged()
    with pytest.raises(IndexError, match=r"empty|size 0"):
        cupyops.put(device.put(np.zeros(0)), [0], 1)


# ---- put_along_axis ----


@pytest.mark.parametrize(
    ("index_shape", "value_shape", "axis"),
    [
        ((9, 5, 7), (9, 5, 7), 0),
        ((4, 5, 9), (4, 5, 9), -1),
        ((4, 2, 7), (), 1),
        ((1, 3, 1), (4, 1, 7), 1),
        ((11,), (11,), None),
        ((4, 0, 7), (7,), 1),
    ],
    ids=str,
)
def test_put_along_axis(device, rng, index_shape, value_shape, axis):
    expected, indices = random_bits(rng, (4, 5, 7), np.float32), rng.integers(-4, 4, index_shape)
    values = random_bits(rng, value_shape, np.float32)
    a = Guarded(device, expected)
    on_device = device.put(indices), device.put(values)
    assert cupyops.put_along_axis(a.array, *on_device, axis, deterministic=True) is None
    np.put_along_axis(expected, indices, values, axis)
    a.assert_holds(expected)


@pytest.mark.parametrize("mode", ["wrap", "clip", "drop"])
@pytest.mark.parametrize("layout", ["dense", "reversed", "fortran"])
def test_put_along_axis_out_of_range(device, rng, mode, layout):
    before, values = random_bits(rng, (6, 9), np.float32), random_bits(rng, (6, 5), np.float32)
    indices = rng.choice(extreme_indices(np.int64, 9), (6, 5))
    a = Guarded(device, before, layout)
    cupyops.put_along_axis(a.array, device.put(indices), device.put(values), 1, mode=mode)
    a.assert_holds(assigned(before, along_axis((6, 9), indices, 1), values, mode, like=a.get()))


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.complex64])
@pytest.mark.parametrize("width", [3, 64, 301])
@pytest.mark.parametrize("mode", ["check", "drop"])
def test_rows_staged_in_shared_memory(kernels, rng, dtype, width, mode):
    shape = (2 * kernels.backend.spec.multiprocessors + 3, width)
    before, values = random_bits(rng, shape, dtype), random_bits(rng, shape, dtype)
    indices = rng.integers(-width - 2, width + 2, shape)
    with kernels.tuned(MoveTuning(stage_min_bytes=1)):
        a = Guarded(kernels, before, "padded")
        arguments = a.array, kernels.put(indices), kernels.put(values), 1
        assert kernel_names(cupyops.put_along_axis, *arguments) == ["put_staged"]
        with bad_indices_under(mode):
            cupyops.put_along_axis(*arguments, mode=mode)
    a.assert_holds(assigned(before, along_axis(shape, indices, 1), values, mode, like=a.get()))


def test_put_along_axis_rejects_bad_input_before_writing(device):
    a = Guarded(device, np.zeros((3, 4), np.float32))
    good = np.zeros((3, 2), int)
    for error, cause, indices, values, axis, mode in [
        (ValueError, "dimensions", good[0], 1, 1, None),
        (IndexError, "shape", good[:2], 1, 1, None),
        (IndexError, "indices", good.astype(float), 1, 1, None),
        (ValueError, "broadcast", good, [1, 2, 3], 1, None),
        (AxisError, "axis 2", good, 1, 2, None),
        (IndexError, "index -5.*axis 1.*size 4", good - [0, 5], 1, 1, "raise"),
    ]:
        with pytest.raises(error, match=cause):
            cupyops.put_along_axis(a.array, device.put(indices), values, axis, mode=mode)
        a.assert_unchanged()


# ---- Synchronisation and scratch ----


@pytest.mark.parametrize(("mode", "waits"), [(None, 0), ("clip", 0), ("drop", 0), ("raise", 1)])
@pytest.mark.parametrize("deterministic", [False, True])
def test_only_raise_synchronises(sim, mode, waits, deterministic):
    a, indices = sim.put(np.zeros(5, np.float32)), sim.put(np.array([0, 1]))
    values = sim.put(np.ones(2, np.float32))
    for function, *axis in [(cupyops.put,), (cupyops.setitem,), (cupyops.put_along_axis, 0)]:
        with synchronisations(sim, waits):
            function(a, indices, values, *axis, mode=mode, deterministic=deterministic)


def test_plain_writes_need_no_scratch(kernels):
    a = kernels.put(laid_out(np.zeros((100, 64), np.float32), "padded"))
    indices, values = kernels.put(np.zeros((100, 64), np.int16)), kernels.put(np.ones((100, 64)))
    assert cupyops.explain(cupyops.put, a, indices, values).scratch == 0
    assert cupyops.explain(cupyops.put_along_axis, a, indices, values, 1).scratch == 0
    assert cupyops.explain(cupyops.setitem, a, (indices, indices), values).scratch == 0


def test_a_deterministic_put_without_scratch_is_whole_or_not_at_all(sim, rng):
    before, indices = np.zeros(300, np.float32), rng.integers(0, 300, 5000)
    values = random_bits(rng, 5000, np.float32)
    a, expected = Guarded(sim, before), assigned(before, indices, values)
    try:
        with scratch_limit(sim, 0):
            cupyops.put(a.array, sim.put(indices), sim.put(values), deterministic=True)
    except MemoryError:
        expected = before
    a.assert_holds(expected)
