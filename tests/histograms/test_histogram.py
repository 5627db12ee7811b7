"""`histogram`."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupyops
from cupyops._planning.histograms.samples import HistogramTuning
from cupyops._planning.scatter.problem import ScatterTuning
from tests.histograms.binning import SKEWS, around, counted, skewed
from tests.support.arrays import LAYOUTS, assert_same_bits, bfloat16, laid_out
from tests.support.guards import (
    assert_result,
    dense_result,
    kernel_names,
    scratch_limit,
    synchronisations,
)
from tests.support.updates import small_integers

# One method for tests of what comes before the scatter, so that they compile few kernels.
ATOMIC = ScatterTuning(method="atomic")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def plain(device):
    with device.tuned(ATOMIC):
        yield device


def check(device, x, bins, range=None, weights=None):
    """The edges, once the totals are seen to agree with them."""
    on_device = None if weights is None else device.put(weights)
    totals, edges = cupyops.histogram(device.put(x), bins, range, weights=on_device)
    edges = device.get(edges)
    assert_result(device, totals, counted(x, edges, weights))
    return edges


ends = st.floats(-1e6, 1e6) | st.sampled_from([0.0, 0.1, 1e-39, -1e-42, 1e30, 1.0000001])


@given(bins=st.integers(1, 300), range=st.tuples(ends, ends).map(sorted), alone=st.booleans())
def test_values_at_and_next_to_every_edge(plain, bins, range, alone):
    if (edges := check_as_numpy(plain, np.zeros(1, np.float32), bins, range)) is None:
        return
    x = around(edges, np.float32)
    if alone:  # so that no neighbour in its thread makes a value take the search
        x = np.append(x, np.full(8192, np.float32(edges[0] * 0.7 + edges[1] * 0.3)))
    assert_same_bits(check(plain, x, bins, range), edges)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float64], ids=str)
@pytest.mark.parametrize("bins", [7, 100])
def test_other_floats(plain, dtype, bins):
    x = around(np.linspace(-1.1, 3.3, bins + 1), dtype)
    for range in (-1.1, 3.3), None:
        edges = check(plain, x if range else x[:-8], bins, range)
        assert edges.dtype == np.result_type(dtype, *range or ())  # for bfloat16, by version
        assert (edges[:-1] <= edges[1:]).all()


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32])
def test_integers(plain, rng, dtype):
    x = rng.integers(0, 256, 900).astype(dtype)
    for bins, range in (256, (0, 256)), (7, (0.5, 99.9)), (10, None):
        expected = np.histogram_bin_edges(x.astype(int), bins, range)
        assert_same_bits(check(plain, x, bins, range), expected)


def test_64_bit_integers_are_not_rounded(plain):
    edges = np.array([0, 1, 2, 4, 7]) + 2**62
    x = np.arange(-1, 9) + 2**62
    assert_result(plain, cupyops.histogram(plain.put(x), edges)[0], np.array([1, 1, 2, 4]))


def test_more_bins_than_float32_can_number(plain, rng):
    x = np.append(rng.random(500, np.float32), [0, 1, 0.5]).astype(np.float32)
    check(plain, x, 2**20 + 3, (0, 1))


@pytest.mark.parametrize(
    "edges",
    [
        np.linspace(-3, 3, 41),
        np.logspace(-9, 1, 77),
        np.array([-np.inf, -1, 0, 0, 1e-50, 0.1, 2, np.inf]),
        np.array([-1.0, 1.0, 1.0, 1.0]),
        np.array([0.1, 0.1 + 1e-12]),  # with no float32 between them
        np.array([-1e300, 1e300]),
        np.array([1.0, 1.0]),
    ],
    ids=lambda edges: f"{edges.size} from {edges[0]:g}",
)
def test_given_edges(plain, rng, edges):
    x = np.append(around(edges, np.float32), skewed(rng, "normal", 300))
    for given_edges in edges.tolist(), plain.put(laid_out(edges, "reversed")):
        assert_same_bits(check(plain, x, given_edges, range=(0, 1)), edges)


def check_as_numpy(device, x, bins, range):
    """The edges, or None if both refuse to make them."""
    try:
        with np.errstate(all="ignore"):
            expected = np.histogram_bin_edges(x, bins, range)
    except ValueError:
        with pytest.raises(ValueError, match="Too many bins"):
            cupyops.histogram(device.put(x), bins, range)
        return None
    assert_same_bits(check(device, x, bins, range), expected)
    return expected


def test_whole_numbers_fall_in_numpys_bins(plain):
    assert plain.get(cupyops.histogram(plain.put(np.zeros(1)), 10, (-1, 1))[0]).argmax() == 5
    for low, high, bins in product((-7, -1, 0), (1, 3, 29), (10, 14, 30, 100)):
        x = np.arange(low, high + 1.0)
        totals, edges = np.histogram(x, bins, (low, high))
        assert_same_bits(check(plain, x, bins, (low, high)), edges)
        assert_result(plain, cupyops.histogram(plain.put(x), bins)[0], totals)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_edges_and_too_narrow_bins_are_numpys(plain, dtype):
    info = np.finfo(dtype)
    narrow = [(1, 1 + 77 * float(info.eps)), (0, 77 * float(info.smallest_subnormal))]
    for ends, bins in product([(-4.1, 4.3), (3000, 3000), *narrow], (1, 30, 77, 78, 200)):
        x = np.array(ends, dtype)
        for range in None, ends, tuple(x), (ends[0] - 1, x[1]), tuple(np.float64(ends)):
            check_as_numpy(plain, x, bins, range)


def test_too_narrow_bins_are_refused_by_a_program_that_took_wider_ones(plain):
    for top in 3e8, 2e8, 1e8:
        check_as_numpy(plain, np.float32([1e8, top]), 40, None)
    with pytest.raises(ValueError, match=r"Too many bins .* 4 bins .* float32"):
        cupyops.histogram(plain.put(np.float32([1e8, 1e8])), 4, density=True)


def test_ranges_of_no_width_and_of_more_than_the_dtype_holds(plain):
    assert check(plain, np.full(5, 3, np.float32), 2).tolist() == [2.5, 3, 3.5]
    assert check(plain, np.zeros(0, np.float32), 2).tolist() == [0, 0.5, 1]
    assert check(plain, np.array(1, np.float32), 1, (1, 1)).tolist() == [0.5, 1.5]
    assert check(plain, np.float32([-(2**127), 2**127]), 2).tolist() == [-(2**127), 0, 2**127]
    totals, edges = cupyops.histogram(plain.put(np.ones(2, np.float32)), [1.0])
    assert (totals.shape, edges.shape) == ((0,), (1,))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float16, np.complex64])
def test_weights(plain, rng, dtype):
    check(plain, skewed(rng, "normal", 700), 9, (-4, 4), small_integers(rng, (700,), dtype))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("deterministic", [False, True])
def test_layouts(plain, rng, layout, deterministic):
    x, weights = skewed(rng, "normal", 900).reshape(30, 30), small_integers(rng, (30, 30), "f4")
    with cupyops.options(deterministic=deterministic):
        check(plain, laid_out(x, layout), 9, None, laid_out(weights, "padded"))


@pytest.mark.parametrize("weights", [None, np.float32, np.complex64])
def test_density(plain, rng, weights):
    x, edges = skewed(rng, "normal", 700), np.sort(rng.standard_normal(600))
    weights = weights and (small_integers(rng, (700,), weights) + 9)
    totals = counted(x, edges, weights)
    result, _ = cupyops.histogram(plain.put(x), edges, density=True, weights=weights)
    expected = totals / np.diff(edges) / totals.sum()
    np.testing.assert_allclose(dense_result(plain, result), expected, rtol=1e-14, strict=True)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("method", "bins", "kernel"),
    [
        ("hot_key", 3000, "scatter_hot_key"),
        ("privatized", 50, "scatter_privatized"),
        ("privatized", 2100, "scatter_privatized"),
        ("binned", 3000, "fill_bins"),
    ],
)
def test_every_scatter_method(kernels, rng, method, bins, kernel, weighted):
    weights = small_integers(rng, (20_001,), np.float32) if weighted else None
    with kernels.tuned(ScatterTuning(method=method)):
        for skew in SKEWS:
            check(kernels, x := skewed(rng, skew, 20_001), bins, (-4, 4), weights)
        assert kernel in kernel_names(cupyops.histogram, kernels.put(x), bins, (-4, 4), 0, weights)


@pytest.mark.sanitized
@pytest.mark.parametrize("parts", [1, 2])
def test_counters_of_one_byte_carry_into_their_neighbours(kernels, rng, parts):
    with kernels.tuned(HistogramTuning(byte_samples=0, byte_hot_bytes=64)):
        bins = kernels.backend.spec.shared_per_block * (2 * parts - 1) // 2 + 1
        hot = np.r_[0:24, bins // 2 - 4 : bins // 2 + 4, bins - 3 : bins]
        cells = np.concatenate([rng.choice(hot, 40_000), np.full(9000, 2), rng.choice(bins, 999)])
        x = (cells + 0.5).astype(np.float32)
        check(kernels, x, bins, (0, bins))
        assert "count_in_bytes" in kernel_names(cupyops.histogram, kernels.put(x), bins, (0, bins))


def test_deterministic_sums_use_no_atomics_and_repeat(kernels, rng):
    x, weights = (kernels.put(skewed(rng, "normal", 9000)) for _ in range(2))
    with cupyops.options(deterministic=True):
        names = kernel_names(cupyops.histogram, x, 9, (-4, 4), weights=weights)
        first, second = (cupyops.histogram(x, 9, (-4, 4), weights=weights)[0] for _ in range(2))
    assert "reduce_runs" in names
    assert not [name for name in names if name.startswith("scatter")]
    assert_same_bits(kernels.get(first), kernels.get(second))


def test_only_a_missing_range_and_edges_on_the_device_synchronise(sim):
    with sim.tuned(ATOMIC):
        x, edges = sim.put(np.float32([1, 2, 3])), np.array([0.0, 2.0, 4.0])
        for count, arguments in (0, (2, (0, 4))), (0, (edges,)), (1, (2,)), (1, (sim.put(edges),)):
            with synchronisations(sim, count):
                cupyops.histogram(x, *arguments)


def test_without_memory_for_private_copies(sim, rng):
    with sim.tuned(ScatterTuning(method="privatized")), scratch_limit(sim, 5000):
        check(sim, skewed(rng, "normal", 20_000), 1000, (-4, 4), np.ones(20_000, np.float32))


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, "bins must be positive, not 0", {"bins": 0}),
        (TypeError, "bins must be an integer", {"bins": 2.5}),
        (TypeError, "no rule 'auto'", {"bins": "auto"}),
        (ValueError, "edge 1 is 3.0 and the next is 2.0", {"bins": np.array([0.0, 3, 2])}),
        (ValueError, "must increase", {"bins": np.array([0, np.nan, 2])}),
        (ValueError, "must increase", {"bins": [1, 0]}),
        (ValueError, "vector of edges", {"bins": [[0, 1]]}),
        (ValueError, "vector of edges", {"bins": []}),
        (TypeError, "bins must be real", {"bins": [0, 1j]}),
        (ValueError, "is not finite", {"range": (0, np.inf)}),
        (ValueError, "is not finite", {"range": (np.nan, 1)}),
        (ValueError, "not finite as edges of float32", {"range": (-1e39, 0)}),
        (ValueError, "below its start", {"range": (1, 0)}),
        (ValueError, "wider than float64", {"range": (-1e308, 1e308)}),
        (ValueError, "a lower and an upper end", {"range": (0, 1, 2)}),
        (TypeError, "real numbers", {"range": ("0", "1")}),
        (ValueError, "samples' range .* is not finite", {"x": np.float32([1, np.nan])}),
        (ValueError, "samples' range .* is not finite", {"x": np.float32([1, -np.inf])}),
        (TypeError, "samples must be real", {"x": np.complex64([1])}),
        (ValueError, "weights has shape", {"weights": np.ones(3)}),
        (ValueError, "Too many bins", {"bins": 2**40}),
        (ValueError, "too big", {"bins": 2**62}),
    ],
)
def test_bad_input(device, error, message, arguments):
    arguments = {"x": np.float32([1, 2]), **arguments}
    placed = {k: device.put(v) if isinstance(v, np.ndarray) else v for k, v in arguments.items()}
    with pytest.raises(error, match=message):
        cupyops.histogram(**placed)
