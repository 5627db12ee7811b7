"""`segment_softmax`, against SciPy in float64."""

import ml_dtypes
import numpy as np
import pytest
import scipy.special

import cupyops
from tests.segments.segmenting import FORMS, LENGTHS, malformed_offsets, segments
from tests.support.arrays import FLOATS, assert_same_bits, laid_out
from tests.support.guards import dense_result, error_on, synchronisations
from tests.support.references import ids_of

SMALL = [0, 3, 1, 0, 0, 70, 2, 0]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_softmax(device, result, data, ids, count):
    expected = np.zeros(data.shape)
    for segment in np.unique(ids[(ids >= 0) & (ids < count)]):
        with np.errstate(all="ignore"):
            expected[ids == segment] = scipy.special.softmax(data[ids == segment].astype(float), 0)
    actual, info = dense_result(device, result), ml_dtypes.finfo(data.dtype)
    assert (actual.shape, actual.dtype) == (data.shape, data.dtype)
    rtol = {2: float(info.eps), 4: 1e-5, 8: 1e-13}[data.itemsize]
    np.testing.assert_allclose(actual.astype(float), expected, rtol, float(info.smallest_subnormal))


def check(device, rng, form, lengths, row=(), dtype=np.float32, layout="dense"):
    ids, arguments = segments(device, rng, form, lengths)
    data = rng.uniform(-20, 20, (ids.size, *row)).astype(dtype)
    result = cupyops.segment_softmax(device.put(laid_out(data, layout)), **arguments)
    assert_softmax(device, result, data, ids, len(lengths))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["none", "all empty", "short", "one holds most", "mostly empty"])
def test_even_and_skewed_segments(device, rng, form, name):
    check(device, rng, form, LENGTHS[name])


@pytest.mark.parametrize(
    ("dtype", "form", "row", "layout"),
    [
        (FLOATS[0], "offsets", (8,), "dense"),
        (FLOATS[1], "ids", (3,), "offset"),
        (FLOATS[2], "lengths", (2, 5), "fortran"),
        (FLOATS[3], "ids", (33,), "reversed"),
    ],
)
def test_each_column_in_every_dtype(device, rng, dtype, form, row, layout):
    check(device, rng, form, SMALL, row, dtype, layout)


@pytest.mark.parametrize("form", ["offsets", "ids"])
def test_long_float16_segments_are_summed_in_float32(device, rng, form):
    ids, arguments = segments(device, rng, form, [9001])
    data = np.zeros(ids.size, np.float16)
    assert_softmax(device, cupyops.segment_softmax(device.put(data), **arguments), data, ids, 1)


@pytest.mark.parametrize("form", ["offsets", "ids"])
def test_special_values_stay_in_their_own_segments(device, form):
    inf = np.inf
    pairs = [[0, -inf], [-inf, -inf], [1, 2], [0, inf], [np.nan, 0], [-1e7, -1e7], [3e38, -3e38]]
    data, ids = np.array(pairs, np.float32).reshape(-1), np.arange(14) // 2
    argument = ids if form == "ids" else np.arange(0, 15, 2)
    result = cupyops.segment_softmax(device.put(data), **{form: device.put(argument)})
    assert_softmax(device, result, data, ids, 7)


def test_rows_in_no_segment_give_zero(device):
    data = np.array([np.nan, 1, 2, 3, 4, np.inf], np.float32)
    offsets, ids = np.array([1, 3, 5]), np.array([-1, 1, 0, 1, 0, 2])
    result = cupyops.segment_softmax(device.put(data), offsets=device.put(offsets))
    assert_softmax(device, result, data, ids_of(offsets, 6), 2)
    result = cupyops.segment_softmax(device.put(data), ids=device.put(ids), num_segments=2)
    assert_softmax(device, result, data, ids, 2)


def test_a_plan_stands_for_ids(device, rng):
    ids, data = rng.integers(-3, 40, 3000), rng.uniform(-20, 20, 3000).astype(np.float32)
    plan = cupyops.plan_scatter(device.put(ids), 37)
    assert_softmax(device, cupyops.segment_softmax(device.put(data), ids=plan), data, ids, 37)


@pytest.mark.parametrize("form", ["offsets", "ids"])
def test_results_repeat_bit_for_bit(kernels, rng, form):
    ids, arguments = segments(kernels, rng, form, LENGTHS["one holds most"])
    data = kernels.put(rng.standard_normal(ids.size, np.float32))
    with cupyops.options(deterministic=form == "ids"):
        runs = [kernels.get(cupyops.segment_softmax(data, **arguments)) for _ in range(2)]
    assert_same_bits(*runs)


def test_malformed_offsets_are_an_error(device):
    data = device.put(np.ones(9, np.float32))
    for offsets in map(device.put, malformed_offsets(9)):
        with error_on(device, ValueError, "offsets"):
            assert cupyops.segment_softmax(data, offsets=offsets).shape == (9,)
        with cupyops.options(mode="raise"), pytest.raises(ValueError, match="offsets"):
            cupyops.segment_softmax(data, offsets=offsets)


def test_bad_input(device):
    data = device.put(np.ones(4, np.float32))
    with pytest.raises(ValueError, match="offsets"):
        cupyops.segment_softmax(data)
    with pytest.raises(ValueError, match="ids"):
        cupyops.segment_softmax(data, ids=[0, 1])
    with pytest.raises(ValueError, match=r"data|axis"):
        cupyops.segment_softmax(device.put(np.float32(1)), offsets=[0, 1])


@pytest.mark.parametrize("form", FORMS)
def test_no_synchronisation(sim, rng, form):
    with synchronisations(sim, 0):
        check(sim, rng, form, SMALL)
