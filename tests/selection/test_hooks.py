"""CuPy's spellings of the partitions, the medians and the quantiles."""

import numpy as np
import pytest

import cupyops
from tests.selection.ranking import patterned
from tests.support.both_paths import assert_as_cupy

cp = pytest.importorskip("cupy", exc_type=ImportError)


def test_each_spelling_is_served(place):
    a = patterned("normal", (3, 200), np.float32)
    on_device, in_order = place.put(a), np.sort(a)
    assert (place.get(cp.argpartition(on_device, 7))[:, 7] == np.argsort(a)[:, 7]).all()
    assert (place.get(cp.partition(on_device, -1))[:, -1] == in_order[:, -1]).all()
    assert (place.get(cp.median(on_device, 1)) == np.median(a, 1)).all()
    assert (place.get(cp.nanmedian(on_device, axis=1)) == np.median(a, 1)).all()
    assert (place.get(cp.quantile(on_device, 1.0, 1)) == in_order[:, -1]).all()
    assert (place.get(cp.percentile(on_device, 0, 1)) == in_order[:, 0]).all()
    assert on_device.partition(100) is None
    assert (place.get(on_device)[:, 100] == in_order[:, 100]).all()
    once = dict.fromkeys(["argpartition", "median", "nanmedian", "quantile", "percentile"], 1)
    assert cupyops.report().served == once | {"partition": 2}


def test_quantiles_that_cupy_gets_wrong_are_served(place):
    a = np.arange(3001, dtype=np.float32)
    assert place.get(cp.quantile(place.put(a[:3000]), np.float16(0.75))) == 2249.25
    a[0] = np.nan
    assert np.isnan(place.get(cp.quantile(place.put(a), 0.5, method="inverted_cdf")))
    with pytest.warns(DeprecationWarning, match="interpolation") as caught:
        assert np.isnan(place.get(cp.quantile(place.put(a), 0.5, interpolation="linear")))
    assert caught[0].filename == __file__
    with pytest.raises(ValueError, match="range"):
        cp.quantile(place.put(a), [0.5, 50])
    assert cupyops.report().passed == {}


@pytest.mark.gpu
def test_many_quantiles_go_to_cupys_sort_only_without_nan():
    a, q = cp.arange(2**22, dtype=np.float32), np.linspace(0, 1, 17).tolist()
    with cupyops.install():
        np.testing.assert_allclose(cp.quantile(a, q).get(), np.multiply(q, a.size - 1))
        assert "quantile" not in cupyops.report().served
        a[5] = np.nan
        assert np.isnan(cp.quantile(a, q).get()).all()


# Each has the name under which it is served, if it is.
CALLS = {
    "partition": (lambda a: cp.partition(a, 3)[..., 3], "partition"),
    "flat partition": (lambda a: cp.partition(a, (1, -2), None)[-2], "partition"),
    "in place": (lambda a: (b := a.copy()).partition(2, 1) or b[:, 2], "partition"),
    "kth out of range": (lambda a: cp.argpartition(a, 99), None),
    "axis out of range": (lambda a: cp.median(a, 3), None),
    "median": (lambda a: cp.median(a), "median"),
    "median of two axes": (lambda a: cp.median(a, (0, 2), keepdims=True), "median"),
    "flat median, kept": (lambda a: cp.median(a, keepdims=True), "median"),
    "nanmedian": (lambda a: cp.nanmedian(a, 1, keepdims=True), "nanmedian"),
    "empty median": (lambda a: cp.median(a[:0], 1), None),
    "quantile": (lambda a: cp.quantile(a, 0.3, -1), "quantile"),
    "an integer quantile": (lambda a: cp.quantile(a, 1), "quantile"),
    "quantiles, kept": (lambda a: cp.quantile(a, (0.3, 1), 1, keepdims=True), "quantile"),
    "one quantile, kept": (lambda a: cp.quantile(a, [0.3], 1, keepdims=True), "quantile"),
    "q on the device": (lambda a: cp.quantile(a, cp.array([0.25, 0.5], "f4")), "quantile"),
    "0-d q on the device": (lambda a: cp.percentile(a, cp.array(25)), "percentile"),
    "q out of range": (lambda a: cp.quantile(a, cp.array(1.5)), None),
    "q of two dimensions": (lambda a: cp.quantile(a, [[0.5]]), None),
    "percentile": (lambda a: cp.percentile(a, 50), "percentile"),
    "nearest": (lambda a: cp.percentile(a, [10, 50], 0, method="nearest"), "percentile"),
    "midpoint": (lambda a: cp.percentile(a, 12.5, 2, method="midpoint"), "percentile"),
}


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [np.int16, np.float32])
@pytest.mark.parametrize("name", CALLS)
def test_both_paths_agree(name, dtype):
    call, served = CALLS[name]
    a = patterned("normal", (4, 6, 40), np.int16).astype(dtype)  # CuPy subtracts in `dtype`
    assert_as_cupy(call, a, served=served, rtol=1e-6)


@pytest.mark.gpu
def test_the_nearest_few_come_in_cupys_order():
    a = patterned("normal", (5, 5000), np.float32)
    assert_as_cupy(lambda a: a.argpartition(9, axis=1)[:, :10], a, served="argpartition")
