"""Reads and writes by masks: `a[mask]`, `compress`, `extract`, `place` and `putmask`."""

import numpy as np
import pytest
from numpy import s_
from numpy.exceptions import AxisError

import cupyops
from tests.support.arrays import DTYPES, LAYOUTS, assert_same_bits, laid_out, random_bits
from tests.support.guards import Guarded, assert_result, scratch_limit, synchronisations

PATTERNS = {
    "none": lambda rng, size: np.zeros(size, bool),
    "all": lambda rng, size: np.ones(size, bool),
    "half": lambda rng, size: rng.random(size) < 0.5,
    "sparse": lambda rng, size: rng.random(size) < 0.001,
    "ends": lambda rng, size: np.isin(np.arange(size), [0, size - 1]),
    "runs": lambda rng, size: np.arange(size) // 9001 % 2 == 1,
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def check_select_and_assign(device, rng, before, mask, layout="dense", key=lambda mask: mask):
    a, on_device = Guarded(device, before, layout), key(device.put(mask))
    assert_result(device, cupyops.getitem(a.array, on_device), before[key(mask)])
    values, expected = random_bits(rng, before[key(mask)].shape, before.dtype), before.copy()
    cupyops.setitem(a.array, on_device, device.put(values))
    expected[key(mask)] = values
    a.assert_holds(expected)
    cupyops.setitem(a.array, on_device, 1)
    expected[key(mask)] = 1
    a.assert_holds(expected)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("size", [0, 1, 33, 4096, 70_001])
def test_masks_within_and_across_tiles(device, rng, pattern, size):
    before = random_bits(rng, size, np.float32)
    check_select_and_assign(device, rng, before, PATTERNS[pattern](rng, size))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_masks_move_bits_in_every_dtype(device, rng, dtype):
    check_select_and_assign(device, rng, random_bits(rng, 1001, dtype), rng.random(1001) < 0.5)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_masks_select_in_c_order_whatever_the_layout(device, rng, layout):
    before, mask = random_bits(rng, (67, 131), np.float32), rng.random((67, 131)) < 0.5
    check_select_and_assign(device, rng, before, laid_out(mask, layout), layout)


def test_a_broadcast_mask(device, rng):
    mask = np.broadcast_to(rng.random(131) < 0.5, (67, 131))
    check_select_and_assign(device, rng, random_bits(rng, mask.shape, np.float32), mask)


@pytest.mark.parametrize("shape", [(1, 9001, 3), (1, 4, 40_000), (3, 5000, 1), (5, 70, 8)], ids=str)
def test_a_mask_on_one_axis_of_three(device, rng, shape):
    before, mask = random_bits(rng, shape, np.float32), np.arange(shape[1]) % 3 == 0
    check_select_and_assign(device, rng, before, mask, key=lambda mask: s_[:, mask])


def test_any_nonzero_byte_of_a_mask_is_true(device, rng):
    raw = rng.choice(np.array([0, 0, 1, 2, 128, 255], np.uint8), 5000)
    a = np.arange(5000, dtype=np.float32)
    assert_result(device, cupyops.getitem(device.put(a), device.put(raw.view(bool))), a[raw != 0])


def test_a_mask_or_values_that_overlap_the_target_are_read_first(device, rng):
    mask = rng.random(30_000) < 0.5
    flags = device.put(mask)
    cupyops.setitem(flags[1:], flags[:-1], True)
    assert_same_bits(device.get(flags), mask | np.append(False, mask[:-1]))

    expected = np.arange(30_000, dtype=np.float32)
    a = device.put(expected)
    cupyops.setitem(a, device.put(mask), a[: int(mask.sum())])
    expected[mask] = expected[: mask.sum()].copy()
    cupyops.place(a, device.put(mask), a)
    np.place(expected, mask, expected.copy())
    cupyops.putmask(a, device.put(mask), a[::-1])
    np.putmask(expected, mask, expected[::-1].copy())
    assert_same_bits(device.get(a), expected)


@pytest.mark.parametrize("count", [0, 2, 4])
def test_values_must_match_the_number_selected(device, count):
    a = Guarded(device, np.zeros(5, np.float32))
    mask = device.put(np.array([1, 0, 1, 1, 0], bool))
    with pytest.raises(ValueError, match=rf"\b{count}\b.*\b3\b"):
        cupyops.setitem(a.array, mask, device.put(np.ones(count, np.float32)))
    a.assert_unchanged()


# ---- compress and extract ----


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
@pytest.mark.parametrize(
    "condition", [[1, 0, 1, 1], [False, True], [], [0, 0, 0], [1, 1, *[0] * 200]], ids=len
)
def test_compress(device, rng, axis, condition):
    a, mask = random_bits(rng, (4, 5, 7), np.float32), np.array(condition, bool)
    expected = np.compress(mask, a, axis)
    assert_result(device, cupyops.compress(condition, device.put(a), axis), expected)
    assert_result(device, cupyops.compress(device.put(mask), device.put(a), axis), expected)


@pytest.mark.parametrize("layout", ["stepped", "fortran"])
def test_compress_a_strided_array_into_out(device, rng, layout):
    a, mask = random_bits(rng, (9, 8), np.float32), np.arange(8) % 3 != 1
    for axis in (None, 1):
        expected = np.compress(mask, a, axis)
        out = Guarded(device, np.zeros_like(expected), layout)
        source = device.put(laid_out(a, layout))
        assert cupyops.compress(device.put(mask), source, axis=axis, out=out.array) is out.array
        out.assert_holds(expected)


def test_compress_into_its_own_source(device, rng):
    values, mask = np.arange(30_000, dtype=np.float32), rng.random(30_000) < 0.5
    a = device.put(values)
    out = cupyops.compress(device.put(mask), a, out=a[-int(mask.sum()) :])
    assert_same_bits(device.get(out), values[mask])


def test_compress_rejects_bad_input_before_writing(device):
    a, out = device.put(np.ones((3, 4), np.float32)), Guarded(device, np.zeros((2, 4), np.float32))
    for error, cause, condition, axis in [
        (ValueError, "condition", [[True, True]], 0),
        (ValueError, "condition", True, 0),
        (IndexError, "size 3", [True, False, False, True], 0),
        (AxisError, "axis 2", [True, True], 2),
        (ValueError, "out", [True, True, True], 0),
    ]:
        with pytest.raises(error, match=cause):
            cupyops.compress(device.put(condition), a, axis, out.array)
        out.assert_unchanged()


@pytest.mark.parametrize("dtype", [bool, np.int16, np.float32, np.complex64])
def test_conditions_of_any_dtype_mean_nonzero(device, rng, dtype):
    pool = {"b": [0, 1], "i": [0, 256, -1], "f": [0, -0.0, np.nan, 1e-45, 0.5], "c": [0, 1j, 2]}
    condition = rng.choice(np.array(pool[np.dtype(dtype).kind], dtype), 600)
    a = random_bits(rng, 600, np.float32)
    for function in (cupyops.extract, cupyops.compress):
        assert_result(device, function(device.put(condition), device.put(a)), a[condition != 0])
    for function in (cupyops.place, cupyops.putmask):
        target = Guarded(device, a)
        function(target.array, device.put(condition), 7)
        target.assert_holds(np.where(condition != 0, np.float32(7), a))


@pytest.mark.parametrize("shape", [(6, 8), (8, 6), (48,), (3, 5), (), (0,)], ids=str)
def test_extract_flattens_both_arrays(device, rng, shape):
    a = laid_out(random_bits(rng, (6, 8), np.float32), "fortran")
    condition = laid_out(rng.random(shape) < 0.7, "reversed")
    result = cupyops.extract(condition=device.put(condition), a=device.put(a))
    assert_result(device, result, np.extract(condition, a))


# ---- place and putmask ----


@pytest.mark.parametrize("name", ["place", "putmask"])
@pytest.mark.parametrize("value_shape", [(), (1,), (7,), (3, 5), (67, 131), (10_000,)], ids=str)
@pytest.mark.parametrize("layout", ["dense", "fortran"])
def test_place_and_putmask_repeat_their_values(device, rng, name, value_shape, layout):
    expected, mask = random_bits(rng, (67, 131), np.float32), rng.random((67, 131)) < 0.5
    values = laid_out(random_bits(rng, value_shape, np.float32), layout)
    a = Guarded(device, expected, layout)
    assert getattr(cupyops, name)(a.array, device.put(mask), device.put(values)) is None
    getattr(np, name)(expected, mask, values)
    a.assert_holds(expected)


@pytest.mark.parametrize("name", ["place", "putmask"])
def test_place_and_putmask_need_only_the_masks_size_to_match(device, name):
    expected, mask = np.zeros((2, 3), np.float32), [[True, False], [True, True], [False, True]]
    a = Guarded(device, expected, "padded")
    getattr(cupyops, name)(a.array, mask, [1, 2, 3])
    getattr(np, name)(expected, mask, [1, 2, 3])
    a.assert_holds(expected)
    with pytest.raises(ValueError, match="mask"):
        getattr(cupyops, name)(a.array, [True] * 5, 9)
    a.assert_holds(expected)


def test_empty_values_are_an_error_only_if_place_needs_one(device):
    a, nothing = Guarded(device, np.zeros(2, np.float32)), device.put(np.zeros(0, np.float32))
    cupyops.place(arr=a.array, mask=device.put([False, False]), vals=nothing)
    cupyops.putmask(a=a.array, mask=device.put([False, True]), values=nothing)
    with pytest.raises(ValueError, match="empty"):
        cupyops.place(a.array, device.put([False, True]), nothing)
    a.assert_unchanged()


def test_putmask_casts_arrays_only_safely(device):
    a, mask = Guarded(device, np.zeros(2, np.float32)), device.put([False, True])
    with pytest.raises(TypeError, match="float64"):
        cupyops.putmask(a.array, mask, device.put(np.ones(2)))
    a.assert_unchanged()
    cupyops.putmask(a.array, mask, device.put(np.array([3, 4], np.int16)))
    a.assert_holds(np.array([0, 4], np.float32))


# ---- Synchronisation and scratch ----


def test_a_masked_read_synchronises_once(sim):
    a, mask = sim.put(np.zeros((50, 8), np.float32)), sim.put(np.ones((50, 8), bool))
    for function, *arguments in [
        (cupyops.getitem, a, mask),
        (cupyops.getitem, a, mask[:, 0]),
        (cupyops.getitem, a, s_[:, mask[0]]),
        (cupyops.compress, mask[0], a, 1),
        (cupyops.extract, mask, a),
    ]:
        with synchronisations(sim, 1):
            function(*arguments)


def test_assignment_synchronises_only_if_values_vary_along_the_mask(sim):
    a, mask = sim.put(np.zeros((50, 8), np.float32)), sim.put(np.ones((50, 8), bool))
    row = sim.put(np.ones(8, np.float32))
    with synchronisations(sim, 0):
        cupyops.setitem(a, mask, 1)
        cupyops.setitem(a, mask, row[0])
        cupyops.setitem(a, mask, row[:1], deterministic=True)
        cupyops.setitem(a, mask[:, 0], row)
        cupyops.setitem(a, s_[::2, mask[0]], 1)
        cupyops.setitem(a, s_[mask[:, 0], 1], 1)
        cupyops.putmask(a, mask, row)
        cupyops.place(a, mask, row)
    with synchronisations(sim, 1):
        cupyops.setitem(a, s_[:, mask[0]], row)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_masks_need_scratch_under_two_percent_of_the_array(kernels, dtype):
    values = np.zeros((500, 400), dtype)
    a, mask = kernels.put(values), kernels.put(np.ones(values.shape, bool))
    flat = kernels.put(values.reshape(-1))
    for function, *arguments in [
        (cupyops.getitem, a, mask),
        (cupyops.setitem, a, mask, 1),
        (cupyops.setitem, a, mask, flat),
        (cupyops.extract, mask, a),
        (cupyops.compress, mask.reshape(-1), a),
        (cupyops.place, a, mask, flat[:7]),
        (cupyops.putmask, a, mask, flat[:7]),
    ]:
        assert cupyops.explain(function, *arguments).scratch < 0.02 * values.nbytes


def test_assignment_without_scratch_is_whole_or_not_at_all(sim, rng):
    before, mask = np.zeros(30_000, np.float32), rng.random(30_000) < 0.5
    a, expected = Guarded(sim, before), mask.astype(np.float32)
    try:
        with scratch_limit(sim, 0):
            cupyops.setitem(a.array, sim.put(mask), sim.put(expected[mask]))
    except MemoryError:
        expected = before
    a.assert_holds(expected)


@pytest.mark.parametrize(("dtype", "share"), [(np.float32, 0.5), (np.complex128, 1)])
def test_some_or_all_of_a_masks_flags_are_kept_for_the_read(kernels, rng, dtype, share):
    a, mask = random_bits(rng, (70_001,), dtype), rng.random(70_001) < 0.3
    on_device = kernels.put(a), kernels.put(mask)
    assert cupyops.explain(cupyops.getitem, *on_device).scratch > share * mask.size / 8 * 0.9
    assert_same_bits(kernels.get(cupyops.getitem(*on_device)), a[mask])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [np.array([1j]), np.array([1e300])])
def test_an_error_comes_before_the_warning_of_a_cast(device, values):
    a = device.put(np.zeros(2, np.float32))
    for given in values, device.put(values):
        with pytest.raises(TypeError, match="safe"):
            cupyops.putmask(a, [True, False], given)
        for error, call, arguments in [
            (ValueError, cupyops.place, ([True], given)),
            (ValueError, cupyops.put, ([0], given, "no such mode")),
            (np.exceptions.AxisError, cupyops.put_along_axis, ([0], given, 1)),
            (IndexError, cupyops.setitem, (([0], [0]), given)),
            (IndexError, cupyops.add.at, ([0.5], given)),
            (TypeError, cupyops.bitwise_and.at, ([0], given)),
        ]:
            with pytest.raises(error):
                call(a, *arguments)
    with pytest.raises(RuntimeWarning):
        cupyops.setitem(a, [1], values)
    assert device.get(a).tolist() == [0, 0]
