"""`scatter_add`, its siblings and `ufunc.at`, by whichever method the planner chooses."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy import s_

import cupyops
from tests.support import strategies
from tests.support.arrays import INTEGERS, assert_same_bits, bfloat16, laid_out
from tests.support.devices import Host
from tests.support.guards import Guarded, put_key, synchronisations
from tests.support.references import positions_of, scattered
from tests.support.updates import (
    BITWISE,
    METHODS,
    OPS,
    assert_exact,
    check_scatter,
    dtypes_of,
    exact_values,
    extreme_indices,
    forced,
    small_integers,
    starting_values,
)

PAIR, GRID = np.array([3, -1]), np.array([[0, 1], [-2, 2], [0, 1]])
KEYS = {
    "last axis": s_[..., GRID],
    "separated": s_[GRID, ::-1, PAIR],
    "every axis": s_[PAIR, GRID, PAIR],
    "integer and list": s_[1, [0, 0, 2]],
    "integers": s_[1, 2, 3],
    "slices": s_[1:, None, ::2],
    "mask": np.arange(120).reshape(4, 5, 6) % 3 == 0,
    "mask and array": s_[GRID, np.arange(5) % 3 == 0],
    "empty list": s_[:, []],
    "empty slice": s_[PAIR, :0],
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
def test_any_key_that_getitem_takes(device, key):
    check_scatter(device, "add", (4, 5, 6), key, np.float32)


@pytest.mark.parametrize(
    ("name", "op"), [("scatter_add", "add"), ("scatter_max", "maximum"), ("scatter_min", "minimum")]
)
def test_scatter_functions_take_cupys_keywords(device, rng, name, op):
    before, indices = small_integers(rng, 9, np.float32), rng.integers(0, 9, 30)
    values = small_integers(rng, 30, np.float32)
    a = Guarded(device, before)
    assert getattr(cupyops, name)(a=a.array, slices=indices, value=values) is None
    a.assert_holds(scattered(op, before, indices, values))


@pytest.mark.parametrize("op", OPS)
def test_calling_a_ufunc_calls_the_plain_one(op):
    x, y, out = np.array([6, 3]), np.array([5, 9]), np.zeros(2, int)
    assert getattr(cupyops, op)(x, y, out=out) is out
    assert_same_bits(out, getattr(np, op)(x, y))


@pytest.mark.parametrize("op", OPS)
def test_every_dtype_on_the_host(rng, op):
    for dtype in dtypes_of(op):
        check_scatter(Host(), op, (37, 3), rng.integers(0, 37, 400), dtype, "stepped")


@pytest.mark.parametrize("shape", [(), (8,), (30, 1), (1, 1, 30, 8)], ids=str)
def test_values_broadcast(device, rng, shape):
    before, indices = small_integers(rng, (9, 8), np.float32), rng.integers(0, 9, 30)
    values = small_integers(rng, shape, np.float32)
    a = Guarded(device, before)
    cupyops.scatter_add(a.array, device.put(indices), device.put(values))
    a.assert_holds(scattered("add", before, indices, values.reshape(shape[-2:])))


def test_targets_with_no_dimensions_or_no_elements(device):
    check_scatter(device, "add", (), (), np.float32)
    check_scatter(device, "add", (), True, np.float32)
    check_scatter(device, "add", (3, 0), np.array([0, 2]), np.float32)
    cupyops.scatter_add(device.put(np.zeros(0, np.float32)), [], 1)
    with pytest.raises(IndexError, match=r"empty|size 0"):
        cupyops.scatter_add(device.put(np.zeros(0, np.float32)), [0], 1)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("mode", ["wrap", "clip", "drop"])
def test_extreme_indices(device, dtype, mode):
    for size in (7, 300):
        check_scatter(device, "add", (size,), extreme_indices(dtype, size), np.float32, mode=mode)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (np.float16, np.float32),
        (bfloat16, np.float64),
        (np.float64, np.float16),
        (np.int8, np.int64),
        (bool, np.int32),
        (np.int64, np.uint8),
        (np.int16, bfloat16),
        (np.float32, np.complex64),
    ],
)
def test_values_of_another_dtype_are_converted_without_a_copy(device, rng, source, target):
    before, indices = small_integers(rng, (40, 8), target), rng.integers(0, 40, 300)
    values = small_integers(rng, (300, 8), source)
    a = Guarded(device, before)
    arguments = a.array, device.put(indices), device.put(values)
    assert cupyops.explain(cupyops.scatter_add, *arguments).scratch <= 24 * indices.size
    cupyops.scatter_add(*arguments)
    a.assert_holds(scattered("add", before, indices, values))


def test_each_fraction_is_truncated_before_it_is_added_to_an_integer(device):
    a = Guarded(device, np.zeros(2, np.int32))
    cupyops.scatter_add(a.array, [0, 0, 1, 1], device.put([0.75, 0.75, -1.5, -1.5]))
    a.assert_holds(np.array([0, -2], np.int32))


@pytest.mark.parametrize(
    ("op", "before", "indices", "values", "expected"),
    [
        ("add", np.zeros(15, bfloat16), [14, 14], 1, [0] * 14 + [2]),
        ("add", np.zeros(15, np.float16), [14, 14], 1, [0] * 14 + [2]),
        ("add", np.zeros(2, complex), [0, 0, 1], [1j, 2, 3], [2 + 1j, 3]),
        ("multiply", np.ones(2), [0, 0, 1], [2, 3, 4], [6, 4]),
        ("maximum", np.zeros(2), [0, 1], [0.1, 1e300], [0.1, 1e300]),
        ("maximum", np.zeros(1, np.float32), [0], [np.nan], [np.nan]),
        ("subtract", np.zeros(1, np.uint32), [0, 0], 1, [2**32 - 2]),
        ("maximum", np.ones(1, np.uint64), [0], 2**64 - 1, [2**64 - 1]),
    ],
)
def test_known_results(device, op, before, indices, values, expected):
    a = device.put(before)
    getattr(cupyops, op).at(a, indices, values)
    np.testing.assert_array_equal(device.get(a), np.array(expected, before.dtype), strict=True)


@pytest.mark.parametrize("deterministic", [False, True])
def test_operands_that_overlap_the_target_are_read_first(device, rng, deterministic):
    before = rng.integers(0, 10_000, 10_000)
    a = device.put(before)
    cupyops.scatter_add(a, a, a[::-1], deterministic=deterministic)
    assert_same_bits(device.get(a), scattered("add", before, before, before[::-1]))


def test_bad_input_leaves_the_target_unchanged(device):
    a = Guarded(device, np.zeros((5, 3), np.float32))
    for error, cause, changes in [
        (ValueError, "broadcast", {"value": [1, 2]}),
        (ValueError, "broadcast", {"value": device.put(np.ones((3, 3), np.float32))}),
        (ValueError, "mode", {"mode": "fill"}),
        (IndexError, "integer", {"slices": device.put([0.0, 1.0])}),
        (IndexError, r"index 5\b.*axis 0\b.*size 5\b", {"slices": [0, 5], "mode": "raise"}),
        (IndexError, "index -6", {"slices": device.put([0, -6]), "mode": "raise"}),
        (TypeError, "accumulate", {"accumulate": np.float16}),
        (TypeError, "accumulate", {"accumulate": np.int64}),
    ]:
        with pytest.raises(error, match=cause):
            cupyops.scatter_add(**{"a": a.array, "slices": [0, 1], "value": 1, **changes})
        a.assert_unchanged()


@pytest.mark.parametrize(
    ("op", "dtype", "options"),
    [
        *[(op, dtype, {}) for op in BITWISE for dtype in (np.float32, bfloat16, np.complex64)],
        ("subtract", bool, {}),
        ("add", np.int32, {"accumulate": np.float64}),
        ("add", np.float64, {"accumulate": np.float32}),
    ],
)
def test_unsupported_dtypes_are_named(device, op, dtype, options):
    a = Guarded(device, np.zeros(3, dtype))
    with pytest.raises(TypeError, match=np.dtype(dtype).name):
        getattr(cupyops, op).at(a.array, [0], 1, **options)
    a.assert_unchanged()


@pytest.mark.parametrize(("mode", "waits"), [(None, 0), ("clip", 0), ("drop", 0), ("raise", 1)])
def test_only_raise_synchronises(sim, mode, waits):
    a, indices = sim.put(np.zeros(9, np.float32)), sim.put(np.array([0, 1]))
    values = sim.put(np.ones(2, np.float32))
    for options in ({}, {"deterministic": True}, {"accumulate": np.float64}):
        with synchronisations(sim, waits):
            cupyops.scatter_add(a, indices, values, mode=mode, **options)


def check_any_scatter(device, draw):
    shape, mode = draw(strategies.shapes(1)), draw(strategies.write_modes)
    rng, op = draw(strategies.generators), draw(st.sampled_from(OPS))
    dtype, key = draw(st.sampled_from(dtypes_of(op))), draw(strategies.keys(shape, mode))
    before = starting_values(rng, shape, dtype)
    values = exact_values(rng, op, positions_of(shape, key, mode), dtype)
    a = Guarded(device, before, draw(strategies.layouts))
    on_device = put_key(device, key), device.put(laid_out(values, draw(strategies.layouts)))
    getattr(cupyops, op).at(a.array, *on_device, mode=mode, deterministic=draw(st.booleans()))
    assert_exact(a.get(), scattered(op, before, key, values, mode))


@settings(max_examples=2 * settings().max_examples)
@given(data=st.data())
def test_any_scatter_agrees_with_numpy(kernels, data):
    with forced(kernels, data.draw(st.sampled_from(METHODS))):
        check_any_scatter(kernels, data.draw)


@settings(max_examples=20 * settings().max_examples)  # nothing to compile
@given(data=st.data())
def test_any_scatter_agrees_with_numpy_on_the_host(data):
    check_any_scatter(Host(), data.draw)


@pytest.mark.parametrize(
    ("steps", "expected"), [((1, 0), [6, 3, 0, 0]), ((1, 1), [2, 3, 3, 1])], ids=str
)
def test_every_update_of_a_16_bit_target_whose_rows_share_memory_counts(device, steps, expected):
    rows = np.ndarray((2, 3), np.float16, np.zeros(4, np.float16), 0, [2 * s for s in steps])
    a = device.put(rows)
    cupyops.scatter_add(a, [0, 1, 0], 1)
    rows.base[:] = expected
    assert_same_bits(device.get(a), rows)


@pytest.mark.parametrize("key", [[0], [True]], ids=["index", "mask"])
def test_accumulate_holds_for_any_key(device, key):
    a = device.put(np.array([-1], np.float32))
    cupyops.scatter_add(a, key, device.put([1 + 2**-40]), accumulate=np.float64)
    assert_same_bits(device.get(a), np.float32([2**-40]))


@pytest.mark.parametrize(
    ("op", "dtype", "values"),
    [
        ("add", np.uint32, -1),
        ("subtract", np.int8, 128),
        ("bitwise_and", np.uint8, ~2),
        ("maximum", np.uint32, [-1, 9, -(2**40)]),
        ("maximum", np.int8, [-129.0, 7.5, -np.inf]),
        ("minimum", np.int32, [2**62, -3, 2**31]),
        ("minimum", np.uint64, [np.inf, 2.0, 2.0**64]),
        ("multiply", np.int32, [0.5, 1.5, -0.25]),
        ("multiply", np.uint8, 0.5),
    ],
    ids=str,
)
def test_values_that_an_integer_target_cannot_hold_act_as_in_numpy(device, op, dtype, values):
    expected = np.array([4, 6, 7], dtype)
    getattr(np, op).at(expected, [0, 1, 2], values)
    for key, operand in [([0, 1, 2], values), ([True] * 3, device.put(values))]:
        a = Guarded(device, np.array([4, 6, 7], dtype))
        getattr(cupyops, op).at(a.array, key, operand)
        a.assert_holds(expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint32, np.uint64])
def test_a_negative_float_counts_an_unsigned_target_down(kernels, dtype):
    a = kernels.put(np.array([5, 5], dtype))
    cupyops.scatter_add(a, [0, 0, 1], kernels.put([-1.0, -2.0, 3.0]))
    assert_same_bits(kernels.get(a), np.array([2, 8], dtype))
