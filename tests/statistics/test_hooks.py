"""The measurements of cupyx.scipy.ndimage, under `install`."""

import numpy as np
import pytest

import cupyops
from tests.statistics.test_ndimage import IMAGE, INDEX, LABELS, fetched, reference
from tests.support.both_paths import assert_as_cupy

cp = pytest.importorskip("cupy", exc_type=ImportError)
theirs = pytest.importorskip("cupyx.scipy.ndimage")

NAMES = [*cupyops.ndimage.__all__, "sum"]
# CuPy gives NaN or 0 for a label's second entry, and mixes up negative labels.
POSITIVE, DISTINCT = LABELS + 2, np.int32([5, 1, 8, 3])


def in_report(name):
    return f"ndimage.{'sum_labels' if name == 'sum' else name}"


@pytest.mark.parametrize("name", NAMES)
def test_a_call_is_served_once(place, name):
    result = getattr(theirs, name)(place.put(IMAGE), place.put(LABELS), index=place.put(INDEX))
    assert (cupyops.report().served, cupyops.report().passed) == ({in_report(name): 1}, {})
    expected = reference(name, IMAGE, LABELS, INDEX)
    for pair in zip(fetched(place, result), expected, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-12)


def test_what_cupy_refuses_gets_its_exception(place):
    image, labels = place.put(IMAGE), place.put(LABELS)
    for arguments in [(IMAGE,), (place.put(IMAGE * 1j),), (image, LABELS), (image, labels, [1])]:
        with pytest.raises(TypeError):
            theirs.mean(*arguments)
    for name, index in [("mean", INDEX), ("sum", np.int64(1)), ("center_of_mass", 1.0)]:
        with pytest.raises(TypeError):
            getattr(theirs, name)(image, labels, index)
    assert cupyops.report().served == {}
    assert place.get(theirs.mean(image, labels, np.int64(1))) == IMAGE[LABELS == 1].mean(
        dtype=float
    )


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.filterwarnings("ignore:Using the slower implementation")
@pytest.mark.parametrize("dtype", [np.float32, np.uint16])
def test_both_paths_agree(name, dtype):
    function, image = getattr(theirs, name), (4 * (IMAGE + 20)).astype(dtype)
    options = {"served": in_report(name), "rtol": 1e-5}
    plain = {"sum": "sum", "sum_labels": "sum", "minimum": "min", "maximum": "max"}
    assert_as_cupy(function, image, served=plain.get(name) or in_report(name), rtol=1e-5)
    assert_as_cupy(function, image, POSITIVE, **options)
    assert_as_cupy(function, image, POSITIVE, DISTINCT, **options)
    assert_as_cupy(lambda *arrays: function(*arrays, 3), image, POSITIVE, **options)
    assert_as_cupy(function, image, POSITIVE[:-1], DISTINCT, served=None)


@pytest.mark.gpu
def test_both_paths_agree_on_odd_indices():
    for name, index in [
        ("sum_labels", DISTINCT[:0]),
        ("mean", DISTINCT[:0]),
        ("mean", np.array(3)),
        ("sum_labels", DISTINCT.reshape(2, 2)),
        ("center_of_mass", np.array(3)),
        ("center_of_mass", DISTINCT.reshape(2, 2)),
        ("variance", np.int32([3, 99])),
        ("extrema", np.int32([3, 99])),
    ]:
        options = {"served": in_report(name), "rtol": 1e-6}
        assert_as_cupy(getattr(theirs, name), IMAGE, POSITIVE, index, **options)
    pair = IMAGE, POSITIVE
    assert_as_cupy(lambda *arrays: theirs.median(*arrays, [3, 1]), *pair, served="ndimage.median")
    assert_as_cupy(lambda *arrays: theirs.maximum(*arrays, 99), *pair, served=None)
