"""Long lines against float64: far from zero, at the ends of the range, and with infinities."""

import numpy as np
import pytest

import cupyops
from cupyops._core.dtypes import BFLOAT16
from tests.support.arrays import assert_same_bits

LENGTH = 70_001  # which is no small problem, and leaves a partial row when columns are wrapped


def columns(device, dtype, centre, spread):
    length = LENGTH * (60 if device.is_gpu else 1)
    return np.random.default_rng(1).normal(centre, spread, (length, 3)).astype(dtype)


def assert_within(actual, exact, units):
    """Of the last place of the result."""
    np.testing.assert_array_less(np.abs(actual - exact), units * np.spacing(np.abs(actual)))


def in_float64(function, a):
    return function(np.ascontiguousarray(a.T, np.float64), axis=1)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("name", "dtype", "centre", "spread", "units"),
    [
        ("sum", np.float16, 0.01, 0.001, 0.51),
        ("mean", np.float16, 1000, 30, 0.51),
        ("var", np.float16, 1000, 3, 0.51),
        ("sum", np.float32, 1e4, 1, 1),
        ("nanmean", np.float32, 1e4, 1, 2),
        ("var", np.float32, 1e6, 1, 32),
        ("std", np.float32, 1e30, 1e25, 32),
        ("std", np.float32, 0, 1e-25, 32),
        ("var", np.float64, 1e9, 1, 1e3),  # where NumPy's own mean is the less accurate
    ],
)
def test_long_columns(device, name, dtype, centre, spread, units, order):
    a = columns(device, dtype, centre, spread)
    actual = getattr(cupyops, name)(device.put(np.asarray(a, order=order)), axis=0)
    exact = in_float64(getattr(np, name), a - centre if dtype is np.float64 else a)
    assert_within(device.get(actual), exact, units)


def test_bfloat16_is_summed_in_float32(device):
    assert float(device.get(cupyops.sum(device.put(np.ones(1024, BFLOAT16))))) == 1024


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_infinities_stay_in_their_lines(device, dtype):
    a = np.zeros((LENGTH, 3), dtype)
    a[5, 0] = a[LENGTH - 1, 1] = np.inf
    a[9, 1], a[7, 2] = -np.inf, 1
    on_device = device.put(a)
    np.testing.assert_array_equal(device.get(cupyops.sum(on_device, 0)), [np.inf, np.nan, 1])
    assert np.isnan(device.get(cupyops.var(on_device, 0))).tolist() == [True, True, False]


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2"])
@pytest.mark.parametrize(("shape", "axis"), [((LENGTH, 3), 0), ((301, 255), 1), ((LENGTH,), 0)])
def test_narrow_integers_do_not_wrap(kernels, dtype, shape, axis):
    a = np.random.default_rng(2).integers(0, 2**16, shape)
    a = a % 3 == 0 if dtype == "?" else a.astype(dtype)
    assert_same_bits(kernels.get(cupyops.sum(kernels.put(a), axis)), a.sum(axis))


@pytest.mark.gpu
def test_results_repeat_bit_for_bit(gpu):
    a = gpu.put(columns(gpu, np.float32, 0, 1))
    for function in cupyops.sum, cupyops.var:
        assert len({gpu.get(function(a, 0)).tobytes() for _ in range(5)}) == 1
