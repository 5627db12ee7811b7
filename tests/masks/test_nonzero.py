"""`nonzero`, `flatnonzero` and `argwhere`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cupyops
from cupyops._planning.common.small import SmallTuning
from cupyops._planning.masks.compaction import GROUP, mask_block
from tests.masks.test_masks import PATTERNS
from tests.support import specs, strategies
from tests.support.arrays import LAYOUTS, bfloat16, laid_out, random_bits
from tests.support.guards import assert_result, synchronisations
from tests.support.phantom import Call, K, M, b8, f32


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def resized(rows, size, fill):
    if size is None:
        return rows
    padding = np.full((max(size - len(rows), 0), *rows.shape[1:]), fill, np.int64)
    return np.concatenate([rows[:size], padding])


def check_flat(device, a, size=None, fill=0):
    result = cupyops.flatnonzero(device.put(a), size=size, fill_value=fill)
    assert_result(device, result, resized(np.flatnonzero(a), size, fill))


def check_by_axis(device, a, size=None, fill=0):
    on_device, expected = device.put(a), resized(np.argwhere(a), size, fill)
    assert_result(device, cupyops.argwhere(on_device, size=size, fill_value=fill), expected)
    columns = cupyops.nonzero(on_device, size=size, fill_value=fill)
    assert type(columns) is tuple
    for result, column in zip(columns, expected.T, strict=True):
        assert_result(device, result, column)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("length", [0, 1, 33, 16384, 70_001])
def test_masks_within_and_across_tiles(device, rng, pattern, length):
    check_by_axis(device, PATTERNS[pattern](rng, length))


@pytest.mark.parametrize("size", [0, 1, 4097, 20_000, 60_000])
@pytest.mark.parametrize("shape", [(0, 3), (201, 199)], ids=str)
def test_size_drops_or_pads(device, rng, shape, size):
    a = rng.random(shape) < 0.5
    check_flat(device, a, size, -(2**63))
    check_by_axis(device, a, size, (-1, 2**40))
    check_by_axis(device, a, size, np.array([7, 8]))


@pytest.mark.parametrize("dtype", ["i1", bfloat16, "f4", "u8", "c16"], ids=str)
def test_nan_and_subnormals_are_not_zero_but_minus_zero_is(device, rng, dtype):
    a = random_bits(rng, 20_001, dtype)
    a[rng.random(a.size) < 0.7] = 0
    a.view(np.uint8)[: a.itemsize * 5] = 0
    a.view(np.uint8)[0] = 1  # the least subnormal
    if a.dtype.kind not in "iu":
        a[1:3] = -0.0, np.nan
    with np.errstate(invalid="ignore"):
        expected = np.flatnonzero(a != 0)
    assert expected[0] == 0
    assert_result(device, cupyops.flatnonzero(device.put(a)), expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_indices_are_in_c_order_whatever_the_layout(device, rng, layout):
    check_flat(device, laid_out(rng.random((67, 131)) < 0.5, layout))


def test_a_broadcast_array(device, rng):
    check_flat(device, np.broadcast_to(rng.random(131) < 0.5, (67, 131)))


def test_small_masks_take_the_general_kernels(kernels, rng):
    with kernels.tuned(SmallTuning()):
        check_flat(kernels, rng.random(20_001) < 0.5)


@pytest.mark.parametrize("value", [0, 3])
def test_no_dimensions(device, value):
    a = np.array(value, np.int8)
    check_flat(device, a)
    assert_result(device, cupyops.argwhere(device.put(a)), np.argwhere(a))
    with pytest.raises(ValueError, match="0-d array"):
        cupyops.nonzero(device.put(a))


@settings(max_examples=settings().max_examples // 2)
@given(
    shape=strategies.shapes(1, 3),
    rng=strategies.generators,
    size=st.none() | st.integers(0, 300),
    fill=st.integers(-(2**63), 2**63 - 1),
)
def test_any_shape_agrees_with_numpy(device, shape, rng, size, fill):
    check_by_axis(device, rng.random(shape) < rng.random(), size, fill)


def test_many_dimensions():
    a = np.ones((1,) * 62 + (2, 2), bool)
    assert cupyops.argwhere(a).tolist() == np.argwhere(a).tolist()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"size": -1}, ValueError, "size must be non-negative"),
        ({"size": 2.0}, TypeError, "size must be an integer"),
        ({"size": 2**61}, ValueError, "too big"),
        ({"fill_value": 0.5}, TypeError, "fill_value must be an integer"),
        ({"fill_value": 2**63}, OverflowError, "does not fit int64"),
        ({"fill_value": (1, 2, 3)}, ValueError, "fill_value has 3 values"),
    ],
)
@pytest.mark.parametrize("function", [cupyops.nonzero, cupyops.flatnonzero, cupyops.argwhere])
def test_bad_arguments(device, function, arguments, error, message):
    with pytest.raises(error, match=message):
        function(device.put(np.ones((2, 2), bool)), **arguments)


def test_only_a_call_without_size_synchronises(sim):
    a = sim.put(np.ones(100, bool))
    with synchronisations(sim, 1):
        cupyops.nonzero(a)
    with synchronisations(sim, 0):
        cupyops.nonzero(a, size=7)


@pytest.mark.parametrize("mask", [b8(64 * K), b8(128 * M), f32(16 * K, K, layout="fortran")])
@pytest.mark.parametrize("spec", [specs.H100, specs.MI300X], ids=["nvidia", "amd"])
def test_scratch_is_under_2_percent_of_the_mask(spec, mask):
    assert 0 < Call(cupyops.nonzero, mask).on(spec).scratch < 0.02 * mask.size


@pytest.mark.sanitized
def test_groups_on_either_side_of_the_positions_that_are_kept(kernels, rng):
    group = GROUP * mask_block(kernels.backend.spec) * 16
    capacity = 3 * mask_block(kernels.backend.spec) // 4
    mask = np.zeros((6, group), bool)
    for row, count in zip(mask[:4], (capacity, capacity + 1, 1, 0), strict=True):
        row[rng.choice(group, count, replace=False)] = True
    mask[4, -capacity:] = mask[5, :capacity] = True  # all in one segment
    mask = mask.ravel()[:-77]
    assert_result(kernels, cupyops.flatnonzero(kernels.put(mask)), np.flatnonzero(mask))
