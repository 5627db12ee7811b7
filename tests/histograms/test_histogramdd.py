"""`histogram2d` and `histogramdd`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupyops
from cupyops._planning.scatter.problem import ScatterTuning
from tests.histograms.binning import SKEWS, around, skewed, widened
from tests.support.arrays import assert_same_bits, laid_out
from tests.support.guards import assert_result, dense_result
from tests.support.updates import small_integers


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def plain(device):
    with device.tuned(ScatterTuning(method="atomic")):
        yield device


def expected(device, columns, edges, weights=None, density=False):
    edges = [widened(device.get(each)) for each in edges]
    columns = [widened(each) for each in columns]
    return np.histogramdd(columns, edges, weights=weights, density=density)[0]


@given(bins=st.tuples(st.integers(1, 40), st.integers(1, 40)), seed=st.integers(0, 99))
def test_points_at_and_next_to_the_edges(plain, bins, seed):
    rng, area = np.random.default_rng(seed), ((-2.5, 2.5), (-np.pi, 0.1))
    grids = [np.linspace(*ends, n + 1) for ends, n in zip(area, bins, strict=True)]
    x, y = (rng.choice(around(each, np.float32), 600) for each in grids)
    totals, *edges = cupyops.histogram2d(plain.put(x), plain.put(y), bins, area)
    assert_result(plain, totals, expected(plain, (x, y), edges))
    for each, grid in zip(edges, grids, strict=True):
        assert_same_bits(plain.get(each), grid)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_edges_that_the_dtype_cannot_tell_apart_are_numpys(plain, dtype):
    tiny = np.finfo(dtype).smallest_subnormal
    x, y = np.array([[0, tiny, 3 * tiny], [6e4, 6e4, 6e4]], dtype)
    results = cupyops.histogram2d(plain.put(x), plain.put(y), 300)
    for result, wanted in zip(results, np.histogram2d(x, y, 300), strict=True):
        assert_same_bits(plain.get(result), wanted)


@pytest.mark.parametrize("skew", SKEWS)
def test_many_points_in_private_copies(kernels, rng, skew):
    x, y = (skewed(rng, skew, 20_001) for _ in range(2))
    with kernels.tuned(ScatterTuning(method="privatized")):
        totals, *edges = cupyops.histogram2d(*map(kernels.put, (x, y)), 20, [(-4, 4)] * 2)
        assert_result(kernels, totals, expected(kernels, (x, y), edges))


@pytest.mark.parametrize(
    ("bins", "shape"),
    [
        (3, (3, 3)),
        ([3, 4], (3, 4)),
        (np.array([3, 4]), (3, 4)),
        ([-1.0, 0.0, 0.5, 2.0], (3, 3)),
        (([-1.0, 0.0, 2.0], 5), (2, 5)),
    ],
    ids=str,
)
def test_the_ways_to_give_bins(plain, rng, bins, shape):
    x, y = (skewed(rng, "normal", 300) for _ in range(2))
    totals, *edges = cupyops.histogram2d(plain.put(x), y, bins, [None, (-3, 3)])
    assert totals.shape == shape
    assert_result(plain, totals, expected(plain, (x, y), edges))


@pytest.mark.parametrize("layout", ["dense", "fortran"])
@pytest.mark.parametrize("deterministic", [False, True])
def test_rows_of_points_with_weights(plain, rng, layout, deterministic):
    points = laid_out(skewed(rng, "normal", 1500).reshape(500, 3), layout)
    weights = small_integers(rng, (500,), np.int16)
    with cupyops.options(deterministic=deterministic):
        totals, edges = cupyops.histogramdd(
            plain.put(points), (2, 5, 3), [None, (0, 1), None], weights
        )
    assert isinstance(edges, list)
    assert [each.dtype for each in edges] == [np.float32, np.float64, np.float32]
    assert_result(plain, totals, expected(plain, points.T, edges, weights))


def test_coordinates_of_different_dtypes_and_density(plain, rng):
    columns = [rng.integers(0, 9, 400).astype(np.uint8), rng.standard_normal(400)]
    bins = ([0, 1, 4, 8], 300)
    totals, edges = cupyops.histogramdd([*map(plain.put, columns)], bins, density=True)
    wanted = expected(plain, columns, edges, density=True)
    np.testing.assert_allclose(dense_result(plain, totals), wanted, rtol=1e-14, strict=True)


def test_one_dimension_and_no_points(plain):
    totals, (edges,) = cupyops.histogramdd(plain.put(np.float32([0, 1, 1, 4])), 2)
    assert (plain.get(totals).tolist(), plain.get(edges).tolist()) == ([3, 1], [0, 2, 4])
    totals, edges = cupyops.histogramdd(plain.put(np.zeros((0, 2), np.float32)), 2)
    assert_result(plain, totals, np.zeros((2, 2)))
    assert_result(plain, edges[1], np.array([0, 0.5, 1]))


@pytest.mark.parametrize(
    ("error", "message", "shapes", "arguments"),
    [
        (ValueError, "one length", [(3,), (4,)], {}),
        (ValueError, "vectors", [(3, 2), (3, 2)], {}),
        (ValueError, "a row of coordinates", (2, 2, 2), {}),
        (ValueError, "a row of coordinates", (2, 0), {}),
        (ValueError, "bins must have an entry for each of the 2", (5, 2), {"bins": (1, 2, 3)}),
        (ValueError, "range must have an entry", (5, 2), {"range": [(0, 1)]}),
        (ValueError, r"range\[0\] must be a lower and an upper", (5, 2), {"range": (0, 1)}),
        (ValueError, r"range\[1\] .* not finite", (5, 2), {"range": [None, (0, np.inf)]}),
        (ValueError, r"bins\[1\] must increase", (5, 2), {"bins": (2, [1, 0])}),
        (ValueError, "weights has shape", (5, 2), {"weights": np.ones((5, 2))}),
        (TypeError, "weights must be real", (5, 2), {"weights": np.ones(5, complex)}),
        (ValueError, "too big", (5, 9), {"bins": 1000, "range": [(0, 1)] * 9}),
    ],
)
def test_bad_input(device, error, message, shapes, arguments):
    def ones(shape):
        return device.put(np.ones(shape, np.float32))

    sample = [*map(ones, shapes)] if isinstance(shapes, list) else ones(shapes)
    with pytest.raises(error, match=message):
        cupyops.histogramdd(sample, **arguments)
