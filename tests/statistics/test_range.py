"""Statistics that fit their dtype, though the squares or the sums behind them do not."""

import ml_dtypes
import numpy as np
import pytest

import cupyops
from tests.segments.segmenting import segments
from tests.statistics.reference import assert_statistic, expected
from tests.support.arrays import bfloat16

NAMES = ("std", "var", "mean")
FORMS = ["offsets", "ids", "ids in order"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fuses(device):
    """Whether a mean shares a pass with the variance, as on a real card. Alone it may overflow."""
    backend = getattr(device, "backend", None)  # the host has none
    return not backend or backend.spec.shared_per_block >= 48 * 2**10


def reduced(device, rng, form, groups, dtype, **options):
    """The results for a segment of each group of rows."""
    ids, where = segments(device, rng, form.split()[0], [len(each) for each in groups])
    rows = np.concatenate(groups).astype(dtype)
    data = np.empty_like(rows)
    data[np.argsort(ids, kind="stable")] = rows
    results = cupyops.segment_reduce(
        device.put(data), reduce=NAMES, deterministic=form == "ids in order", **where, **options
    )
    return [device.get(each) for each in results]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, bfloat16, np.complex64, np.complex128])
def test_the_deviation_of_opposite_values_is_their_magnitude(device, rng, form, dtype):
    limits = ml_dtypes.finfo(dtype)
    middle = 1e200 if limits.bits == 64 else 1e20
    sizes = np.array([middle, 1 / middle, limits.max / 2, limits.max, limits.tiny, 1, 0], float)
    turn = 0.6 + 0.8j if np.dtype(dtype).kind == "c" else 1
    if turn != 1:
        sizes[3:5] *= [0.99, 2]
    groups = [np.tile([size, -size], pairs) * turn for pairs in (1, 150) for size in sizes]
    std, variance, mean = reduced(device, rng, form, groups, dtype)
    wanted = np.tile(sizes, 2).astype(limits.dtype)
    assert_statistic("std", std, wanted)
    assert np.isposinf(variance[[0, 2, 3]].astype(float)).all()
    assert 0 <= variance[1] < limits.tiny
    assert np.isfinite(mean if fuses(device) else mean[np.tile(sizes <= middle, 2)]).all()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scaling_the_data_scales_the_deviation(device, rng, form, dtype):
    """At every exponent, and far from zero, so that states cross from one form to another."""
    top = np.finfo(dtype).maxexp
    powers = np.arange(8 - top, top - 12, top // 64)
    values = (rng.standard_normal(64) + 1000).astype(dtype)
    std, _, mean = reduced(device, rng, form, [np.ldexp(values, each) for each in powers], dtype)
    rtol = 1e-5 if dtype is np.float32 else 1e-12
    np.testing.assert_allclose(np.ldexp(std, -powers), values.astype(float).std(), rtol)
    np.testing.assert_allclose(np.ldexp(mean, -powers), values.astype(float).mean(), rtol)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_magnitudes_may_mix_in_a_segment(device, rng, form, dtype):
    huge, edge = (1e30, 1e19) if dtype is np.float32 else (1e300, 1e154)
    groups = [
        [1 / huge, -1 / huge, 1, -1] * 50,
        [1 / huge, 1, huge, -huge] * 50,
        [0, 0, 2 / huge, 2 / huge] * 50,
        [edge, -edge] * 100,  # whose variance fits, though the sum of the squares does not
        [np.finfo(dtype).max] * 200,
        [huge, -huge, np.inf] * 50,
        [1 / huge, -1 / huge, np.nan] * 50,
    ]
    std, variance, mean = reduced(device, rng, form, groups, dtype)
    wanted = [0.5**0.5, huge * 0.5**0.5, 1 / huge, edge, 0, np.nan, np.nan]
    assert_statistic("std", std, np.array(wanted, dtype))
    assert_statistic("var", variance[3:5], np.array([edge**2, 0], dtype))
    assert np.isposinf(mean[5])
    if fuses(device):
        assert_statistic("mean", mean[4:5], np.array([np.finfo(dtype).max], dtype))


@pytest.mark.parametrize("form", ["offsets", "ids in order"])
def test_wide_rows_of_any_magnitude_with_nan_skipped(device, rng, form):
    rows = rng.standard_normal((300, 32)) * np.logspace(-35, 35, 32)
    rows[rng.random(rows.shape) < 0.3] = rows[:20] = np.nan
    rows = rows.astype(np.float32)
    std, *_ = reduced(device, rng, form, [rows], np.float32, skipna=True, ddof=1)
    assert_statistic("std", std, expected("std", rows, np.zeros(300, int), 1, skipna=True, ddof=1))


def test_a_constant_part_does_not_hide_the_other_part(device, rng):
    std, *_ = reduced(device, rng, "offsets", [[1e200 + 1e-200j, 1e200 - 1e-200j]], np.complex128)
    assert_statistic("std", std, np.array([1e-200]))


def test_the_deviation_of_a_region(device):
    image, labels = np.array([1e200, -1e200, 1e-200, -1e-200]), np.array([1, 1, 2, 2])
    result = cupyops.ndimage.standard_deviation(device.put(image), device.put(labels), [1, 2])
    assert_statistic("std", device.get(result), image[::2])


def test_a_median_between_huge_values(device):
    data = np.ldexp([1.0, 1.5], 1023)
    result = cupyops.segment_reduce(device.put(data), lengths=[2], reduce="median")
    assert device.get(result).tolist() == [np.ldexp(1.25, 1023)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_moderate_and_extreme_values_meet_in_compact_cells(kernels, rng, dtype):
    """Whole warps have only zeros and ones, and their segments have tiny or huge values too."""
    huge, ids = 1e30 if dtype is np.float32 else 1e300, np.tile(np.arange(300), 64)
    scale = np.resize([1 / huge, huge, 1], 300)
    data = rng.integers(0, 2, (64, 300)) * (scale >= 1) * 1.0
    data[0] = data[-1] = np.where(scale > 1, huge, 1 / huge)
    with kernels.changed(shared_per_block=9 * 2**10, multiprocessors=2):
        rows, where = kernels.put(data.ravel().astype(dtype)), kernels.put(ids)
        std = cupyops.segment_reduce(rows, ids=where, num_segments=300, reduce="std")
    assert_statistic("std", kernels.get(std), ((data / scale).std(0) * scale).astype(dtype))
