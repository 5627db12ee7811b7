"""`getitem` and `setitem` with every kind of key."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy import s_

import cupyops
from tests.support import strategies
from tests.support.arrays import assert_same_bits, laid_out, random_bits
from tests.support.devices import Host
from tests.support.guards import Guarded, assert_result, put_key, synchronisations
from tests.support.references import assigned, gathered, positions_of
from tests.support.updates import extreme_indices

SHAPE = (4, 5, 6)
PAIR, GRID = np.array([3, -4]), np.array([[0, 1], [-2, 2], [1, -1]])


def every_third(*shape):
    return np.arange(np.prod(shape)).reshape(shape) % 3 == 0


BASIC_KEYS = [
    (),
    ...,
    None,
    2,
    np.int16(-1),
    s_[1, 2, 3],
    s_[::-1, 1:4, ::-2],
    s_[..., None, 2],
    s_[3:1],
    s_[-99:99, None, -5],
]
ADVANCED_KEYS = {
    "one array": GRID,
    "last axis": s_[..., PAIR],
    "adjacent": s_[:, GRID, PAIR],
    "separated": s_[GRID, :, PAIR],
    "separated by None": s_[:, PAIR, None, PAIR],
    "separated by an empty Ellipsis": s_[:, PAIR, ..., PAIR],
    "an integer counts as an array": s_[1, :, PAIR],
    "an integer beside an array": s_[:, 1, PAIR],
    "every axis": s_[PAIR, GRID, PAIR],
    "ix_": np.ix_([0, 3], [4, 1, 2], [5, 0]),
    "negative steps": s_[::-1, PAIR, 4::-2],
    "new axes": s_[None, PAIR, None],
    "0-d array": s_[np.array(2), :, np.array(-1)],
    "lists": s_[[0, 2], :, [[1], [3]]],
    "a tuple inside": s_[(0, 2), 1],
    "empty list": s_[:, []],
    "empty array": s_[np.zeros((0, 2), int), PAIR],
    "empty slice": s_[PAIR, 2:2],
    "whole mask": every_third(*SHAPE),
    "leading mask": every_third(4, 5),
    "trailing mask": s_[..., every_third(5, 6)],
    "middle mask": s_[::-1, every_third(5)],
    "two masks": s_[every_third(4), :, every_third(6)],
    "mask and array": s_[GRID, every_third(5)],
    "mask and integer": s_[every_third(4, 5), 1],
    "mask apart from integer": s_[1, :, every_third(6)],
    "list of bools": [True, False, False, True],
    "false mask": np.zeros((4, 5), bool),
    "True": True,
    "False": s_[:, False],
    "True and array": s_[True, :, PAIR],
    "0-d masks": s_[np.array(True), ..., np.array(True)],
    "false 0-d mask": np.array(False),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("key", BASIC_KEYS, ids=str)
def test_basic_keys_give_views(device, rng, key):
    values = random_bits(rng, SHAPE, np.float32)
    a = device.put(values)
    view, expected = cupyops.getitem(a, key), values[key]
    assert_same_bits(device.get(view), expected)
    if expected.size > 1:
        assert device.address(view) - device.address(a) == expected.ctypes.data - values.ctypes.data


@pytest.mark.parametrize("key", ADVANCED_KEYS.values(), ids=ADVANCED_KEYS)
def test_advanced_keys_give_dense_copies(device, rng, key):
    values = random_bits(rng, SHAPE, np.float32)
    a = Guarded(device, values)
    result = cupyops.getitem(a.array, put_key(device, key))
    assert_result(device, result, values[key])
    cupyops.setitem(result, ..., 0)
    a.assert_unchanged()


@pytest.mark.parametrize(
    "key", [*BASIC_KEYS, *ADVANCED_KEYS.values()], ids=[*map(str, BASIC_KEYS), *ADVANCED_KEYS]
)
def test_setitem(device, rng, key):
    before = random_bits(rng, SHAPE, np.float32)
    values = random_bits(rng, before[key].shape, np.float32)
    a = Guarded(device, before)
    assert cupyops.setitem(a.array, put_key(device, key), device.put(values)) is None
    a.assert_holds(assigned(before, key, values, like=a.get()))


def test_keys_may_stay_on_the_host(kernels, rng):
    a = random_bits(rng, SHAPE, np.float32)
    for name in ("separated", "0-d array", "whole mask", "mask and array", "0-d masks"):
        key = ADVANCED_KEYS[name]
        assert_result(kernels, cupyops.getitem(kernels.put(a), key), a[key])


def test_arrays_with_no_dimensions(device):
    value = np.array(5, np.float32)
    for key in [(), ..., None, True, False, np.array(True)]:
        a = Guarded(device, value)
        assert_same_bits(device.get(cupyops.getitem(a.array, put_key(device, key))), value[key])
        cupyops.setitem(a.array, put_key(device, key), 7)
        a.assert_holds(assigned(value, key, 7))


def test_many_dimensions(device, rng):
    a = random_bits(rng, (2,) * 10, np.float32).T
    key = (np.array([0, 1, 1]), s_[::-1]) * 5
    assert_result(device, cupyops.getitem(device.put(a), put_key(device, key)), a[key])


def test_offsets_are_not_computed_in_the_indices_dtype(device, rng):
    a = np.arange(422 * 422, dtype=np.float32).reshape(422, 422)
    key = tuple(rng.integers(-422, 422, (2, 5000), np.int16))
    assert_result(device, cupyops.getitem(device.put(a), put_key(device, key)), a[key])


@pytest.mark.parametrize(("read", "write"), [("wrap", "wrap"), ("clip", "clip"), ("fill", "drop")])
def test_the_mode_applies_to_each_index_array(device, rng, read, write):
    before = random_bits(rng, SHAPE, np.float32)
    key = s_[extreme_indices(np.int64, 4)[:, None], :, extreme_indices(np.uint64, 6)]
    a, on_device = Guarded(device, before), put_key(device, key)
    result = cupyops.getitem(a.array, on_device, mode=read, fill_value=-7)
    assert_result(device, result, gathered(before, key, read, -7))
    values = random_bits(rng, result.shape, np.float32)
    cupyops.setitem(a.array, on_device, device.put(values), mode=write, deterministic=True)
    a.assert_holds(assigned(before, key, values, write))


def test_a_mask_and_an_integer_on_the_last_axis(device):
    expected = np.arange(8, dtype=np.float32).reshape(2, 2, 2)
    a = Guarded(device, expected)
    cupyops.setitem(a.array, (device.put(np.eye(2, dtype=bool)), 1), -1)
    expected[np.eye(2, dtype=bool), 1] = -1
    a.assert_holds(expected)


@pytest.mark.parametrize("shape", [(), (6,), (5, 1), (2, 1, 6), (1, 1, 2, 5, 6)], ids=str)
def test_values_broadcast(device, rng, shape):
    expected, values = np.zeros(SHAPE, np.float32), random_bits(rng, shape, np.float32)
    a = Guarded(device, expected)
    cupyops.setitem(a.array, device.put(PAIR), device.put(values))
    expected[PAIR] = values
    a.assert_holds(expected)


def test_operands_that_overlap_the_target_are_read_first(device, rng):
    order = rng.permutation(20_000)
    for deterministic in (False, True):
        expected = rng.permutation(20_000)
        a = device.put(expected)
        cupyops.setitem(a, device.put(order), a, deterministic=deterministic)
        expected[order] = expected.copy()
        cupyops.setitem(a, a, device.put(order), deterministic=deterministic)
        expected[expected.copy()] = order
        cupyops.setitem(a, s_[1:], a[:-1], deterministic=deterministic)
        expected[1:] = expected[:-1].copy()
        assert_same_bits(device.get(a), expected)


def test_indices_that_are_a_view_of_the_target(device):
    a = device.put(np.arange(10))
    cupyops.setitem(a[2:], a[:-2], 3)
    assert_same_bits(device.get(a), [0, 1, *[3] * 8])


BAD_KEYS = [
    (IndexError, "integer", np.array([0.0])),
    (IndexError, "integer", [0.5]),
    (IndexError, "integer", 1.0),
    (IndexError, "integer", "name"),
    (IndexError, "too many", s_[0, 0, 0, 0]),
    (IndexError, "too many", s_[every_third(4, 5), PAIR, PAIR]),
    (IndexError, "(?i)ellipsis", s_[..., PAIR, ...]),
    (IndexError, "broadcast", s_[PAIR, np.arange(3)]),
    (IndexError, "broadcast", s_[every_third(4), np.arange(3)]),
    (IndexError, "boolean|mask", every_third(5)),
    (IndexError, "boolean|mask", s_[:, every_third(5, 5)]),
    (IndexError, "boolean|mask", every_third(5, 4, 6)),
    (IndexError, "index 4.*axis 0.*size 4", 4),
    (IndexError, "index -7.*axis 2.*size 6", s_[PAIR, None, :, -7]),
    (IndexError, "index|integer", s_[PAIR, 2**70]),
    (ValueError, "step", s_[PAIR, ::0]),
    (TypeError, "slice", s_[PAIR, 0.5:]),
]


@pytest.mark.parametrize(("error", "cause", "key"), BAD_KEYS)
def test_bad_keys_raise_what_numpy_raises(device, error, cause, key):
    before = np.zeros(SHAPE, np.float32)
    with pytest.raises((error, OverflowError)):
        before[key]
    a = Guarded(device, before)
    with pytest.raises(error, match=cause):
        cupyops.getitem(a.array, put_key(device, key))
    with pytest.raises(error, match=cause):
        cupyops.setitem(a.array, put_key(device, key), 1)
    with pytest.raises(error, match=cause):
        cupyops.scatter_add(a.array, put_key(device, key), 1)
    a.assert_unchanged()


def test_raise_checks_every_index_array_before_writing(device):
    a = Guarded(device, np.zeros(SHAPE, np.float32))
    key = put_key(device, s_[None, PAIR, :, np.array([0, 6])])
    with pytest.raises(IndexError, match=r"index 6\b.*axis 2\b.*size 6\b"):
        cupyops.getitem(a.array, key, mode="raise")
    with pytest.raises(IndexError, match=r"index 6\b.*axis 2\b.*size 6\b"):
        cupyops.setitem(a.array, key, 1, mode="raise")
    a.assert_unchanged()


def test_an_empty_axis_has_nothing_to_wrap_or_clip_to(device):
    a, key = device.put(np.zeros((3, 0), np.float32)), put_key(device, s_[:, PAIR])
    for mode in ("wrap", "clip", "raise"):
        with pytest.raises(IndexError, match=r"empty|size 0"):
            cupyops.getitem(a, key, mode=mode)
        with pytest.raises(IndexError, match=r"empty|size 0"):
            cupyops.setitem(a, key, 1, mode=mode)


def test_setitem_rejects_bad_values_and_modes(device):
    a = Guarded(device, np.zeros(SHAPE, np.float32))
    for key in (PAIR, s_[:2], every_third(4)):
        for shape in [(5,), (3, 5, 6), (2, 2, 5, 6), (0,)]:
            with pytest.raises(ValueError, match="broadcast"):
                cupyops.setitem(a.array, put_key(device, key), device.put(np.ones(shape)))
        with pytest.raises(ValueError, match="mode"):
            cupyops.setitem(a.array, put_key(device, key), 1, mode="fill")
        with pytest.raises(ValueError, match="mode"):
            cupyops.getitem(a.array, put_key(device, key), mode="drop")
    a.assert_unchanged()


def test_host_targets_must_be_writable_arrays():
    with pytest.raises(TypeError, match="in place"):
        cupyops.setitem([1, 2], [0], 1)
    with pytest.raises(ValueError, match="read-only"):
        cupyops.setitem(np.broadcast_to(1, 2), [0], 1)


def test_integer_keys_never_synchronise(sim):
    a = sim.put(np.zeros(SHAPE, np.float32))
    with synchronisations(sim, 0):
        for name in ("separated", "ix_", "0-d array", "lists", "True"):
            key = put_key(sim, ADVANCED_KEYS[name])
            cupyops.setitem(a, key, cupyops.getitem(a, key))


def check_getitem(device, draw):
    shape, mode = draw(strategies.shapes()), draw(strategies.read_modes)
    a = random_bits(draw(strategies.generators), shape, draw(strategies.dtypes))
    key = draw(strategies.keys(shape, mode))
    source = device.put(laid_out(a, draw(strategies.layouts)))
    result = cupyops.getitem(source, put_key(device, key), mode=mode, fill_value=1)
    assert_same_bits(device.get(result), gathered(a, key, mode, 1))


def check_setitem(device, draw):
    shape, mode = draw(strategies.shapes()), draw(strategies.write_modes)
    rng, dtype, last_wins = (
        draw(strategies.generators),
        draw(strategies.dtypes),
        draw(st.booleans()),
    )
    before, key = random_bits(rng, shape, dtype), draw(strategies.keys(shape, mode))
    value_shape = draw(strategies.broadcastable(positions_of(shape, key).shape))
    values = laid_out(random_bits(rng, value_shape, dtype), draw(strategies.layouts))
    a = Guarded(device, before, draw(strategies.layouts))
    on_device = put_key(device, key), device.put(values)
    cupyops.setitem(a.array, *on_device, mode=mode, deterministic=last_wins)
    a.assert_holds(assigned(before, key, values, mode, like=None if last_wins else a.get()))


@pytest.mark.parametrize("check", [check_getitem, check_setitem])
@settings(max_examples=2 * settings().max_examples)
@given(data=st.data())
def test_any_key_agrees_with_numpy(kernels, check, data):
    check(kernels, data.draw)


@pytest.mark.parametrize("check", [check_getitem, check_setitem])
@settings(max_examples=20 * settings().max_examples)  # nothing to compile
@given(data=st.data())
def test_any_key_agrees_with_numpy_on_the_host(check, data):
    check(Host(), data.draw)
