"""CuPy's histograms under `install`."""

from functools import partial

import numpy as np
import pytest

import cupyops
from tests.support.both_paths import assert_as_cupy

cp = pytest.importorskip("cupy", exc_type=ImportError)

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((2, 3000), np.float32)
W = RNG.integers(-3, 9, 3000).astype(np.float32)
AREA = ((-2.5, 2.5), (-np.pi, np.pi))

CALLS = {
    "found range": ("histogram", lambda xp, x, y, w: xp.histogram(x, 77)),
    "found range, float16": ("histogram", lambda xp, x, y, w: xp.histogram(x.astype("f2"), 77)),
    "found range, float64": ("histogram", lambda xp, x, y, w: xp.histogram(x.astype("f8"), 77)),
    "found range, integers": ("histogram", lambda xp, x, y, w: xp.histogram(w.astype("i2"), 7)),
    "no samples": ("histogram", lambda xp, x, y, w: xp.histogram(x[:0], weights=w[:0])),
    "range": ("histogram", lambda xp, x, y, w: xp.histogram(x, 77, (-4.1, 4.3), weights=w)),
    "range, float64": (
        "histogram",
        lambda xp, x, y, w: xp.histogram(x.astype("f8"), 77, (-4.1, 4.3)),
    ),
    "range of arrays": ("histogram", lambda xp, x, y, w: xp.histogram(x, 77, (y.min(), y.max()))),
    "range of both": ("histogram", lambda xp, x, y, w: xp.histogram(x, 77, (-0.1, y.max()))),
    "range of NumPy's": ("histogram", lambda xp, x, y, w: xp.histogram(x, 77, (Y.min(), Y.max()))),
    "integer weights": ("histogram", lambda xp, x, y, w: xp.histogram(x, weights=w.astype("i1"))),
    "edges": ("histogram", lambda xp, x, y, w: xp.histogram(x, np.sort(y[:50]), density=True)),
    "a list of edges": ("histogram", lambda xp, x, y, w: xp.histogram(x, [-1, 0, 2])),
    "falling edges": (None, lambda xp, x, y, w: xp.histogram(x, y[:50])),
    "a rule": (None, lambda xp, x, y, w: xp.histogram(x, "auto")),
    "2d": ("histogram2d", lambda xp, x, y, w: xp.histogram2d(x, y, (7, 33), AREA, w)),
    "2d, found range": ("histogram2d", lambda xp, x, y, w: xp.histogram2d(x, y.astype("f2"), 9)),
    "dd": ("histogramdd", lambda xp, x, y, w: xp.histogramdd(x.reshape(-1, 3), 5, density=True)),
    "dd of a list": (
        "histogramdd",
        lambda xp, x, y, w: xp.histogramdd([x, y], [3, np.sort(y[:9])]),
    ),
}


@pytest.mark.gpu
@pytest.mark.parametrize("name", CALLS)
def test_types_are_cupys_and_values_the_host_paths(name):
    """CuPy's own edges can differ from NumPy's in the last bit."""
    served, call = CALLS[name]
    hooked = assert_as_cupy(partial(call, cp), X, Y, W, served=served, values=False)
    if served:
        (totals, *edges), (expected, *expected_edges) = hooked, call(cupyops, X, Y, W)
        np.testing.assert_allclose(totals, expected, rtol=1e-14)
        np.testing.assert_equal(edges, expected_edges)


def test_edges_counts_and_errors_are_numpys(place):
    x = np.arange(-1.0, 2.0)
    on_device = place.put(x)
    for ours, theirs in [
        (cp.histogram(on_device, 10, (-1, 1)), np.histogram(x, 10, (-1, 1))),
        (cp.histogram2d(on_device, on_device, 10), np.histogram2d(x, x, 10)),
    ]:
        for result, expected in zip(ours, theirs, strict=True):
            np.testing.assert_array_equal(place.get(result), expected, strict=True)
    with pytest.warns(RuntimeWarning, match="bool to uint8"):
        counts, _ = cp.histogram(place.put(np.array([False])), 10, (-1, 1))
    assert place.get(counts).argmax() == 5
    with pytest.raises(ValueError, match="Too many bins"):
        cp.histogram(place.put(np.float32([1e8, 1e8])), 4, density=True)


def test_each_spelling_is_served(place):
    x, y = place.put(X), place.put(Y)
    counts, edges = map(place.get, np.histogram(x, 8, (-2, 2)))
    np.testing.assert_array_equal(counts, np.histogram(X, edges)[0], strict=True)
    totals, *edges = map(place.get, cp.histogram2d(x, y, 8, AREA))
    np.testing.assert_array_equal(totals, np.histogram2d(X, Y, edges)[0], strict=True)
    np.testing.assert_array_equal(place.get(cp.histogramdd((x, y), 8, AREA)[0]), totals)
    assert cupyops.report().served == {"histogram": 1, "histogram2d": 1, "histogramdd": 1}


def test_what_cupy_refuses_raises_its_own_error(place):
    with pytest.raises(NotImplementedError):
        cp.histogram(place.put(X.astype(np.complex64)))
    with pytest.raises(TypeError):
        cp.histogramdd([X, Y])
    x = place.put(X)
    for error, call in [
        (ValueError, lambda: cp.histogram(x, weights=W)),
        (ValueError, lambda: cp.histogram2d(x, x, [0, 1, 2])),
        (TypeError, lambda: cp.histogram2d(x, Y)),
        (TypeError, lambda: cp.histogramdd([x, Y])),
        (ValueError, lambda: cp.histogramdd(x, [np.array([0, 1])])),
    ]:
        with pytest.raises(error):
            call()
    assert not cupyops.report().served
