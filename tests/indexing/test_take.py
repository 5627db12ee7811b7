"""`take`, `take_along_axis` and `choose`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.exceptions import AxisError
from numpy.lib.stride_tricks import as_strided

import cupyops
from cupyops._planning.indexing.move import MoveTuning
from tests.support import strategies
from tests.support.arrays import DTYPES, INTEGERS, LAYOUTS, assert_same_bits, laid_out, random_bits
from tests.support.guards import (
    Guarded,
    assert_result,
    bad_indices_under,
    kernel_names,
    synchronisations,
)
from tests.support.references import NOWHERE, along_axis, gathered, on_axis, resolved
from tests.support.updates import extreme_indices


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_take_moves_bits_and_fills_in_every_dtype(device, rng, dtype):
    indices = rng.integers(-60, 60, 300)
    for shape in [(50,), (50, 16)]:
        a = random_bits(rng, shape, dtype)
        on_device = device.put(a), device.put(indices)
        wrapped = cupyops.take(*on_device, axis=0, mode="wrap")
        assert_result(device, wrapped, a.take(indices, 0, mode="wrap"))
        filled = cupyops.take(*on_device, axis=0, mode="fill", fill_value=3)
        assert_result(device, filled, gathered(a, indices, "fill", 3))


@pytest.mark.parametrize("width", [1, 2, 3, 4, 8, 16, 24, 100, 129, 4099, 40_000])
def test_take_rows_of_any_width(device, rng, width):
    a = random_bits(rng, (7, width), np.uint8)
    indices = rng.integers(0, 7, 2 + 20_000 // width)
    assert_result(device, cupyops.take(device.put(a), device.put(indices), axis=0), a[indices])


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
@pytest.mark.parametrize("index_shape", [(), (9,), (2, 3)], ids=str)
def test_take_on_every_axis(device, rng, axis, index_shape):
    a, indices = random_bits(rng, (4, 5, 7), np.float32), rng.integers(-4, 4, index_shape)
    result = cupyops.take(device.put(a), device.put(indices), axis)
    assert_result(device, result, a.take(indices, axis))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_take_with_strided_source_indices_and_out(device, rng, layout):
    a, indices = random_bits(rng, (9, 8), np.float32), rng.integers(-8, 8, (3, 4))
    on_device = device.put(laid_out(a, layout)), device.put(laid_out(indices, layout))
    for axis in (None, 0, 1):
        expected = a.take(indices, axis)
        assert_result(device, cupyops.take(*on_device, axis), expected)
        out = Guarded(device, np.zeros_like(expected), layout)
        assert cupyops.take(*on_device, axis, out.array) is out.array
        out.assert_holds(expected)


def test_take_with_zero_strides(device):
    a = np.broadcast_to(np.arange(5, dtype=np.float32)[:, None], (5, 8))
    indices = np.broadcast_to(np.array([4, 0, 2]), (2, 3))
    for axis in (None, 0, 1):
        result = cupyops.take(device.put(a), device.put(indices), axis)
        assert_result(device, result, a.take(indices, axis))


def test_padding_does_not_leak_into_a_result(device, rng):
    memory = random_bits(rng, 36 * 15264, np.uint8)
    a = as_strided(memory, (36, 9, 7, 240), (15264, 1696, 240, 1))
    indices = rng.permutation(36)
    result = cupyops.take(device.put(a), device.put(indices), axis=0)
    assert_result(device, result, a[indices])
    assert device.address(result.reshape(36, 63, 240)) == device.address(result)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("mode", ["wrap", "clip", "fill"])
def test_extreme_indices(device, dtype, mode):
    for size in (1, 7, 300):
        a, indices = np.arange(1, size + 1, dtype=np.float32), extreme_indices(dtype, size)
        on_device = device.put(indices)
        result = cupyops.take(device.put(a), on_device, mode=mode)
        assert_result(device, result, gathered(a, indices, mode))
        assert_same_bits(device.get(on_device), indices)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_raise_names_the_index_axis_and_size(device, dtype):
    a, indices = np.arange(21, dtype=np.float32).reshape(3, 7), extreme_indices(dtype, 7)
    is_bad = resolved(indices, 7, "raise") == NOWHERE
    out = Guarded(device, np.zeros((3, 2), np.float32))
    for bad in indices[is_bad]:
        pair = device.put(np.array([1, bad], dtype))
        with pytest.raises(IndexError, match=rf"index {bad}\b.*axis 1\b.*size 7\b"):
            cupyops.take(device.put(a), pair, 1, out.array, "raise")
    out.assert_unchanged()
    good = indices[~is_bad]
    result = cupyops.take(device.put(a[0]), device.put(good), mode="raise")
    assert_result(device, result, a[0, good.astype(int)])


@pytest.mark.parametrize("position", [0, 12_345, 29_999])
def test_raise_finds_one_bad_index_among_many(device, position):
    indices = np.zeros(30_000, np.int64)
    indices[position] = -6
    with pytest.raises(IndexError, match="index -6"):
        cupyops.take(device.put(np.ones(5, np.float32)), device.put(indices), mode="raise")


def test_offsets_are_not_computed_in_the_indices_dtype(device):
    a = np.arange(256 * 3, dtype=np.float32)
    indices = device.put(np.array([150], np.uint8))
    assert_result(device, cupyops.take(device.put(a[:256]), indices), a[[150]])
    rows = cupyops.take(device.put(a.reshape(256, 3)), indices, axis=0)
    assert_result(device, rows, a[None, 450:453])


@pytest.mark.parametrize(
    "indices",
    [2, -1, np.int8(3), [3, 0], (1, 1), [[0], [2]], [], range(3), np.array([1, 2]), [True, False]],
    ids=repr,
)
def test_take_accepts_indices_from_the_host(device, indices):
    a = np.arange(10, 14, dtype=np.float32)
    assert_result(device, cupyops.take(device.put(a), indices), np.take(a, indices))


def test_a_scalar_index_obeys_the_mode(device):
    a = device.put(np.arange(1, 6, dtype=np.float32))
    for mode, expected in [("wrap", 3), ("clip", 5), ("fill", 0)]:
        assert_result(device, cupyops.take(a, 7, mode=mode), np.float32(expected))
    with pytest.raises(IndexError, match="index 7"):
        cupyops.take(a, 7, mode="raise")


def test_a_list_is_taken_on_the_host():
    assert_same_bits(cupyops.take([[1, 2], [3, 4]], [1, -2], axis=1), [[2, 1], [4, 3]])


@pytest.mark.parametrize(
    ("shape", "index_shape", "axis"),
    [
        ((), (), None),
        ((), (3,), None),
        ((), (3,), 0),
        ((4,), (0,), 0),
        ((0,), (0,), 0),
        ((0, 3), (2,), 1),
        ((3, 0), (2, 2), 0),
        ((3, 4), (2, 0), 1),
    ],
    ids=str,
)
def test_take_with_no_dimensions_or_no_elements(device, shape, index_shape, axis):
    a, indices = np.full(shape, 5, np.float32), np.zeros(index_shape, np.int64)
    for mode in ("check", "wrap", "raise"):
        result = cupyops.take(device.put(a), device.put(indices), axis, mode=mode)
        assert_result(device, result, a.take(indices, axis))


def test_take_into_its_own_source_or_indices(device, rng):
    values, order = rng.permutation(20_000), rng.permutation(20_000)
    a, indices = device.put(values), device.put(order)
    cupyops.take(a, indices, out=a)
    assert_same_bits(device.get(a), values[order])
    cupyops.take(a, indices[:-1], out=indices[1:])
    assert_same_bits(device.get(indices)[1:], values[order][order[:-1]])


def test_take_rejects_bad_input_before_writing(device):
    a, indices = device.put(np.ones((3, 4), np.float32)), device.put(np.array([0, 1]))
    out = Guarded(device, np.zeros((2, 4), np.float32))
    for error, cause, changes in [
        (TypeError, "indices", {"indices": device.put(np.array([0.0, 1.0]))}),
        (AxisError, "axis 2", {"axis": 2}),
        (AxisError, "axis -3", {"axis": -3}),
        (TypeError, "integer", {"axis": 0.5}),
        (ValueError, "mode", {"mode": "drop"}),
        (ValueError, "mode", {"mode": "Wrap"}),
        (ValueError, "out", {"axis": 1}),
        (TypeError, "out", {"a": device.put(np.ones((3, 4)))}),
        (TypeError, "out", {"out": [0] * 8}),
        (ValueError, "fill_value", {"mode": "fill", "fill_value": [1, 2]}),
        (IndexError, "empty|size 0", {"a": device.put(np.ones((0, 4), np.float32))}),
    ]:
        with pytest.raises(error, match=cause):
            cupyops.take(**{"a": a, "indices": indices, "axis": 0, "out": out.array, **changes})
        out.assert_unchanged()


@pytest.mark.parametrize("dtype", ["U3", object, "M8[s]", "V4"])
def test_unsupported_dtypes_are_named(dtype):
    with pytest.raises(TypeError, match="unsupported dtype"):
        cupyops.take(np.zeros(3, dtype), [0])


def test_device_arrays_never_move_to_the_host(kernels):
    indices = kernels.put(np.array([0]))
    with pytest.raises(TypeError, match="indices"):
        cupyops.take(np.ones(3), indices)
    with pytest.raises(TypeError, match="out"):
        cupyops.take(kernels.put(np.ones(3)), indices, out=np.ones(1))


@given(data=st.data())
def test_take_agrees_with_numpy(device, data):
    draw = data.draw
    shape = draw(strategies.shapes(1).filter(all))
    axis, mode = draw(st.integers(0, len(shape) - 1)), draw(strategies.read_modes)
    a = random_bits(draw(strategies.generators), shape, draw(strategies.dtypes))
    indices = draw(strategies.index_arrays(draw(strategies.shapes(0, 2)), shape[axis], mode))
    source = device.put(laid_out(a, draw(strategies.layouts)))
    result = cupyops.take(source, device.put(indices), axis, mode=mode)
    assert_result(device, result, gathered(a, on_axis(indices, axis), mode))


# ---- take_along_axis ----


@pytest.mark.parametrize(
    ("shape", "index_shape", "axis"),
    [
        ((4, 5, 7), (9, 5, 7), 0),
        ((4, 5, 7), (4, 2, 7), 1),
        ((4, 5, 7), (4, 5, 9), -1),
        ((4, 5, 7), (1, 3, 1), 1),
        ((1, 5), (6, 3), 1),
        ((4, 5), (11,), None),
        ((4, 5), (4, 0), 1),
        ((0, 5), (0, 2), 1),
    ],
    ids=str,
)
def test_take_along_axis(device, rng, shape, index_shape, axis):
    a, indices = random_bits(rng, shape, np.float32), rng.integers(-4, 4, index_shape)
    result = cupyops.take_along_axis(device.put(a), device.put(indices), axis)
    assert_result(device, result, np.take_along_axis(a, indices, axis))


@pytest.mark.parametrize("mode", ["wrap", "clip", "fill"])
@pytest.mark.parametrize("layout", ["dense", "reversed", "fortran"])
def test_take_along_the_last_axis_by_default(device, rng, mode, layout):
    a = random_bits(rng, (6, 9), np.float32)
    indices = rng.choice(extreme_indices(np.int64, 9), (6, 30))
    out = Guarded(device, np.zeros((6, 30), np.float32), layout)
    on_device = device.put(laid_out(a, layout)), device.put(indices)
    returned = cupyops.take_along_axis(*on_device, mode=mode, fill_value=np.nan, out=out.array)
    assert returned is out.array
    out.assert_holds(gathered(a, along_axis(a.shape, indices, 1), mode, np.nan))


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.complex128])
@pytest.mark.parametrize("width", [3, 64, 301])
def test_rows_staged_in_shared_memory(kernels, rng, dtype, width):
    rows = 2 * kernels.backend.spec.multiprocessors + 3
    a = laid_out(random_bits(rng, (rows, width), dtype), "offset")
    indices = rng.integers(-width - 2, width + 2, (rows, 2 * width + 1))
    with kernels.tuned(MoveTuning(stage_min_bytes=1)):
        on_device = kernels.put(a), kernels.put(indices)
        assert kernel_names(cupyops.take_along_axis, *on_device) == ["gather_staged"]
        for mode in ("check", "wrap", "fill"):
            with bad_indices_under(mode):
                result = cupyops.take_along_axis(*on_device, mode=mode)
            assert_result(kernels, result, gathered(a, along_axis(a.shape, indices, 1), mode))
        columns = cupyops.take(on_device[0], on_device[1][0], axis=1, mode="wrap")
        assert_result(kernels, columns, a.take(indices[0], 1, mode="wrap"))


def test_take_along_axis_rejects_bad_input(device):
    a = device.put(np.ones((3, 4), np.float32))
    for error, cause, indices, options in [
        (ValueError, "dimensions", np.zeros(3, int), {}),
        (ValueError, "single", np.zeros((3, 4), int), {"axis": None}),
        (IndexError, "shape", np.zeros((2, 4), int), {}),
        (IndexError, "indices", np.zeros((3, 4)), {}),
        (IndexError, "indices", np.zeros((3, 4), bool), {}),
        (AxisError, "axis 2", np.zeros((3, 4), int), {"axis": 2}),
        (IndexError, "index 4.*axis 1.*size 4", np.full((3, 4), 4), {"mode": "raise"}),
    ]:
        with pytest.raises(error, match=cause):
            cupyops.take_along_axis(a, device.put(indices), **options)


# ---- choose ----


@pytest.mark.parametrize(
    ("index_shape", "choice_shape"),
    [((5, 6), (5, 6)), ((6,), (5, 6)), ((5, 6), (6,)), ((5, 1), (6,)), ((7,), ()), ((0,), (0,))],
    ids=str,
)
def test_choose_from_a_stacked_array(device, rng, index_shape, choice_shape):
    choices = random_bits(rng, (4, *choice_shape), np.float32)
    for mode, low, high in [("raise", 0, 4), ("wrap", -9, 9), ("clip", -9, 9)]:
        a = rng.integers(low, high, index_shape)
        result = cupyops.choose(device.put(a), device.put(choices), mode=mode)
        assert_result(device, result, np.choose(a, choices, mode=mode))


def test_choose_from_a_sequence_broadcasts_and_promotes(device, rng):
    a = rng.integers(0, 3, (5, 6))
    choices = [np.arange(6, dtype=np.int16), np.full((5, 1), 0.5, np.float32), np.float32(-1)]
    result = cupyops.choose(device.put(a), [device.put(choice) for choice in choices])
    assert_result(device, result, np.choose(a, choices))


def test_choose_by_a_mask_into_out(device, rng):
    a, choices = rng.random((5, 6)) < 0.5, random_bits(rng, (2, 5, 6), np.float32)
    out = Guarded(device, np.zeros((5, 6), np.float32), "stepped")
    assert cupyops.choose(device.put(a), device.put(choices), out.array) is out.array
    out.assert_holds(np.choose(a, choices))


def test_choose_rejects_bad_input_before_writing(device):
    choices = device.put(np.ones((3, 2), np.float32))
    out = Guarded(device, np.zeros(2, np.float32))
    for error, a, options in [
        (ValueError, [0, 3], {}),
        (ValueError, [-1, 0], {}),
        (ValueError, [0, 1, 2], {}),
        (ValueError, [0, 1], {"mode": "nearest"}),
        (TypeError, [0.0, 1.0], {}),
    ]:
        with pytest.raises(error):
            cupyops.choose(device.put(a), choices, out.array, **options)
        out.assert_unchanged()


# ---- Synchronisation and scratch ----


@pytest.mark.parametrize(("mode", "waits"), [(None, 0), ("clip", 0), ("fill", 0), ("raise", 1)])
def test_only_raise_synchronises(sim, mode, waits):
    a, indices = sim.put(np.ones(5, np.float32)), sim.put(np.array([0, 1]))
    for function in (cupyops.take, cupyops.take_along_axis, cupyops.getitem):
        with synchronisations(sim, waits):
            function(a, indices, mode=mode)


def test_choose_synchronises_only_to_raise(sim):
    a, choices = sim.put(np.array([0, 1])), sim.put(np.ones((2, 2), np.float32))
    with synchronisations(sim, 0):
        cupyops.choose(a, choices, mode="wrap")
        cupyops.choose(a, choices, mode="clip")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_gathers_copy_neither_the_source_nor_the_indices(kernels, layout):
    a = kernels.put(laid_out(np.ones((100, 64), np.float32), layout))
    indices = kernels.put(laid_out(np.zeros((100, 64), np.int16), layout))
    for function, *arguments in [
        (cupyops.take, indices),
        (cupyops.take, indices, 1),
        (cupyops.take_along_axis, indices),
        (cupyops.getitem, (indices, indices)),
    ]:
        explanation = cupyops.explain(function, a, *arguments)
        assert (len(explanation.launches), explanation.scratch) == (1, 0)


@pytest.mark.parametrize("indices", [[0.0, 2.5], (np.uint64(1), 3)], ids=["floats", "mixed signs"])
def test_a_list_of_indices_is_cast_as_numpy_and_cupy_cast_it(device, indices):
    a = np.arange(5.0)
    target = device.put(a)
    assert_same_bits(device.get(cupyops.take(target, indices)), a.take(indices))
    assert_same_bits(device.get(cupyops.add.reduceat(target, indices)), np.add.reduceat(a, indices))
    cupyops.put(target, indices, -1)
    a.put(indices, -1)
    assert_same_bits(device.get(target), a)


def test_a_single_row_of_odd_length(kernels):
    a = np.arange(3 * 1001).astype(np.float16).reshape(3, 1001)
    operands = (kernels.put(a), kernels.put(np.array([1])), 0)
    assert kernel_names(cupyops.take, *operands) == ["gather_unaligned"]
    assert_result(kernels, cupyops.take(*operands), a[[1]])
