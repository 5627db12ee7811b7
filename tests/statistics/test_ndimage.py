"""`cupyops.ndimage` against SciPy on float64 copies, with the shapes and dtypes of CuPy."""

import warnings
from contextlib import nullcontext

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st

import cupyops
from cupyops import ndimage
from cupyops._planning.common.small import SmallTuning
from cupyops._planning.statistics.regions import RegionTuning
from tests.support import specs
from tests.support.arrays import bfloat16
from tests.support.devices import open_device
from tests.support.phantom import Call, array

SUMS = ["sum_labels", "mean", "variance", "standard_deviation"]
POSITIONS = ["minimum_position", "maximum_position"]

RNG = np.random.default_rng(0)
SHAPE = (23, 41)
IMAGE = RNG.permutation(np.prod(SHAPE)).reshape(SHAPE).astype(np.float32) / 4 - 20  # no ties
LABELS = RNG.integers(-2, 7, SHAPE).repeat(3, axis=1)[:, : SHAPE[1]].astype(np.int32)
INDEX = np.array([5, 1, 0, 5, -2, 3], np.int32)


BY_IDS = (RegionTuning(max_scanned=0), SmallTuning())


@pytest.fixture(
    params=[
        "host",
        *[pytest.param(name, marks=pytest.mark.sim) for name in ("sim32", "sim64 by ids")],
        *[pytest.param(n, marks=pytest.mark.gpu) for n in ("gpu", "gpu by ids", "gpu-cramped")],
    ]
)
def device(request):
    """Small images are scanned, unless that is turned off. Each simulator takes one method."""
    name, _, by_ids = request.param.partition(" ")
    with open_device(name) as opened, opened.tuned(*BY_IDS) if by_ids else nullcontext():
        yield opened


def fetched(device, result):
    if isinstance(result, tuple | list):
        return type(result)(fetched(device, each) for each in result)
    return result if isinstance(result, np.generic) else device.get(result)


def measured(device, name, *arguments):
    placed = [device.put(each) if isinstance(each, np.ndarray) else each for each in arguments]
    return fetched(device, getattr(ndimage, name)(*placed))


def reference(name, image, *arguments):
    with warnings.catch_warnings(action="ignore"):  # of the means of missing labels
        return getattr(scipy.ndimage, name)(image.astype(np.float64), *arguments)


def check(device, name, image, *arguments, rtol=1e-12):
    result, expected = measured(device, name, image, *arguments), reference(name, image, *arguments)
    assert isinstance(result, list) == isinstance(expected, list)
    for ours, theirs in (
        zip(result, expected, strict=True) if name == "extrema" else [(result, expected)]
    ):
        np.testing.assert_allclose(
            np.array(ours, float), np.array(theirs, float), rtol, strict=True
        )
    return result


@pytest.mark.parametrize("name", ndimage.__all__)
def test_an_index_may_be_unsorted_and_repeated(device, name):
    check(device, name, IMAGE, LABELS, INDEX)


def test_both_methods_at_both_warp_sizes(sim):
    check(sim, "extrema", IMAGE, LABELS, INDEX)
    with sim.tuned(*BY_IDS):
        check(sim, "extrema", IMAGE, LABELS, INDEX)


@pytest.mark.parametrize("name", ["sum_labels", "variance", "median", "extrema", "center_of_mass"])
def test_a_single_region_is_the_image_the_labels_above_zero_or_one_label(device, name):
    for arguments in [(), (None, 3), (LABELS,), (LABELS, -2), (LABELS, np.int64(0))]:
        check(device, name, IMAGE, *arguments)


@pytest.mark.parametrize("name", ndimage.__all__)
def test_a_missing_label_gives_what_scipy_does(device, name):
    index = np.array([9, 1, -7], np.int32)
    if name == "median":  # where SciPy gives a pixel of another region
        assert np.isnan(measured(device, name, IMAGE, LABELS, index)).tolist() == [1, 0, 1]
    else:
        check(device, name, IMAGE, LABELS + 2, index)


def test_a_single_region_without_pixels_has_no_extremes(device):
    assert measured(device, "sum_labels", IMAGE, LABELS, 9) == 0
    assert np.isnan(
        [measured(device, name, IMAGE, LABELS, 9) for name in ("variance", "median")]
    ).all()
    for arguments in [(IMAGE, LABELS, 9), (IMAGE, -np.abs(LABELS)), (IMAGE[:0],)]:
        with pytest.raises(ValueError, match="no pixels"):
            measured(device, "extrema", *arguments)


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("labels", "index"),
    [
        (np.array([2**62, -(2**63), 0, 2**40]), np.array([2**40, 5, -(2**63), 2**40, 0])),
        (np.array([2**64 - 1, 2**53 + 1, 2**53, 3], np.uint64), np.array([-1, 2**53 + 1, 3, -1])),
        (np.array([255, 0, 1, 44], np.uint8), np.array([-1, 255, 300, 1])),
        (
            np.array([0.5, np.nan, -0.0, 1e-42], np.float32),
            np.array([np.nan, 0, 0.5, 1], np.float32),
        ),
        (np.array([True, False, True, True]), np.array([1, 2, 0])),
    ],
    ids=lambda each: each.dtype.name,
)
def test_labels_are_compared_exactly(device, labels, index):
    labels = labels[RNG.integers(0, 4, IMAGE.size)].reshape(SHAPE)
    expected = [IMAGE[labels.astype(object) == each].sum(dtype=float) for each in index.tolist()]
    assert measured(device, "sum_labels", IMAGE, labels, index).tolist() == expected
    assert measured(device, "sum_labels", IMAGE, labels) == IMAGE[labels > 0].sum(dtype=float)
    assert measured(device, "sum_labels", IMAGE, labels, index[0]) == expected[0]


def test_a_python_float_names_a_float32_label():
    assert ndimage.sum_labels([1, 2], np.float32([0.1, 0.2]), 0.1) == 1


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_narrow_images_do_not_overflow(device, dtype):
    image = (np.iinfo(dtype).max - RNG.integers(0, 9, SHAPE)).astype(dtype)
    for name in ("sum_labels", "standard_deviation", "maximum", "median"):
        check(device, name, image, LABELS, INDEX)
    assert measured(device, "sum_labels", image, LABELS) == image[LABELS > 0].sum()


@pytest.mark.parametrize(
    ("dtype", "total", "middle"),
    [
        (bool, np.int64, float),
        (np.int16, np.int64, float),
        (np.uint8, np.uint64, float),
        (np.float16, np.float16, np.float16),
        (bfloat16, bfloat16, bfloat16),
        (np.float32, np.float32, np.float32),
    ],
)
def test_results_have_cupys_dtypes(dtype, total, middle):
    image = np.ones(SHAPE, dtype)
    for index, shape in [(None, ()), (1, ()), (np.array(1), ()), (INDEX.reshape(2, 3), (2, 3))]:
        dtypes = dict.fromkeys(SUMS, float) | {"minimum": dtype, "maximum": dtype, "median": middle}
        if not isinstance(index, np.ndarray):
            dtypes["sum_labels"] = total
        for name, expected in dtypes.items():
            result = getattr(ndimage, name)(image, LABELS, index)
            assert (result.shape, result.dtype) == (shape, expected), name


def test_positions_are_tuples_of_integers_and_the_first_of_equals(device):
    image, labels = (
        np.ones((2, 3, 4), np.float32),
        np.arange(24, dtype=np.int32).reshape(2, 3, 4) // 9,
    )
    _, _, lows, highs = measured(device, "extrema", image, labels, np.int32([2, 1]))
    assert lows == highs == [(1, 1, 2), (0, 2, 1)]
    assert {type(each) for each in lows[0]} == {np.int64}
    check(device, "center_of_mass", image, labels, np.int32([2, 1]))


@pytest.mark.parametrize("name", ["mean", "minimum", "maximum", "median", "extrema"])
def test_nan_is_the_greatest_value_for_an_array_index_as_in_scipy(device, name):
    image, labels = IMAGE.copy(), LABELS + 2
    labels[0, 0] = 20
    image[0, 0] = image.flat[np.flatnonzero(labels == 3)[1]] = np.nan
    check(device, name, image, labels, np.int32([20, 3, 4]))
    if name in ("minimum", "median"):
        check(device, name, image, labels, 3)


def test_input_and_labels_broadcast_and_may_be_strided(device):
    check(device, "mean", IMAGE, LABELS[:, :1], INDEX)
    check(device, "mean", IMAGE[:1], LABELS, INDEX[::-2])
    check(device, "maximum_position", IMAGE.T, LABELS[::-1].T, INDEX)
    check(device, "center_of_mass", IMAGE, LABELS[0], INDEX)


def test_empty_and_0d_arguments(device):
    check(device, "mean", IMAGE, LABELS, INDEX[:0])
    assert measured(device, "sum_labels", IMAGE, LABELS, []).dtype == np.int64
    assert measured(device, "maximum_position", IMAGE, LABELS, INDEX[:0]) == []
    assert measured(device, "center_of_mass", IMAGE, LABELS, INDEX[:0]) == []
    assert measured(device, "sum_labels", IMAGE[:0], LABELS[:0], INDEX).tolist() == [0] * 6
    assert measured(device, "sum_labels", IMAGE[0, :1].reshape(()), 4, [4]) == IMAGE[0, 0]


def test_variance_is_stable_far_from_zero(device):
    image = (1e6 + RNG.standard_normal(SHAPE)).astype(np.float32)
    check(device, "variance", image, LABELS, INDEX, rtol=1e-9)


def test_deterministic_sums_are_right_and_repeat(device):
    image = RNG.lognormal(0, 9, SHAPE).astype(np.float32)
    with cupyops.options(deterministic=True):
        first, second = (check(device, "mean", image, LABELS, INDEX) for _ in range(2))
    assert first.tobytes() == second.tobytes()


@given(st.integers(0, 2**32), st.sampled_from([1, 4, 40, 900]), st.sampled_from([1, 10**6]))
def test_random_label_images(device, seed, count, spacing):
    rng = np.random.default_rng(seed)
    shape, run = rng.integers(2, 50, 2), rng.integers(1, 9)
    image = rng.permutation(shape.prod()).reshape(shape).astype(np.float32)
    labels = np.resize(rng.integers(0, count, image.size).repeat(run), shape) * spacing
    index = rng.choice(labels.ravel(), count + 1)
    for name in ("mean", "variance", "extrema", "center_of_mass"):
        check(device, name, image, labels.astype(np.int32), index.astype(np.int32), rtol=1e-10)


@pytest.mark.parametrize(
    ("error", "message", "name", "arguments"),
    [
        (ValueError, r"\(23,\) do not broadcast", "mean", (IMAGE, LABELS[:, 0], INDEX)),
        (ValueError, "must broadcast to", "maximum_position", (IMAGE[0], LABELS, INDEX)),
        (ValueError, "must broadcast to", "center_of_mass", (IMAGE[0], LABELS, INDEX)),
        (ValueError, "no coordinates", "center_of_mass", (np.array(1.0),)),
        (TypeError, "input must be real", "sum_labels", (IMAGE * 1j,)),
        (TypeError, "labels must be real", "sum_labels", (IMAGE, LABELS * 1j)),
        (TypeError, "index", "mean", (IMAGE, LABELS, "one")),
        (OverflowError, "index", "mean", (IMAGE, LABELS, 2**70)),
    ],
)
def test_bad_input_is_named(device, error, message, name, arguments):
    with pytest.raises(error, match=message):
        measured(device, name, *arguments)


@pytest.mark.parametrize("count", [2**15 - 1, 2**15, 2**15 + 1])
def test_the_last_entry_of_an_index_near_the_limit_of_16_bit_ids(kernels, count):
    labels = np.int32([count - 1, 0, count - 1, count] * 200)
    sums = measured(
        kernels, "sum_labels", np.ones(800, np.float32), labels, np.arange(count, dtype="i4")
    )
    assert (sums[0], sums[-1], sums.sum()) == (200, 400, 600)


@pytest.mark.parametrize("name", [*SUMS, "minimum", "maximum"])
def test_a_small_problem_is_one_launch(name):
    call = Call(
        getattr(ndimage, name), array("f4", 256, 256), array("i4", 256, 256), array("i8", 99)
    )
    assert len(call.on(specs.H100).launches) == 1


@pytest.mark.parametrize("name", [*SUMS, "minimum", "maximum"])
def test_launches_do_not_grow_with_the_index_and_nothing_is_read_back(name):
    image, labels = array("f4", 4096, 4096), array("i4", 4096, 4096)
    few, many = (
        Call(getattr(ndimage, name), image, labels, array("i8", count)).on(specs.H100)
        for count in (100, 2**18)
    )
    assert len(few.programs) == len(many.programs) == 1
    assert len(many.launches) <= len(few.launches)
    assert few.scratch < 5 * image.size
