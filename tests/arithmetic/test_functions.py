"""Functions that CuPy builds from several calls or a kernel of its own, and that we serve whole."""

import numpy as np
import pytest

import cupyops
from tests.arithmetic.operands import mismatch, operands
from tests.copies.compare import assert_as_numpy, cupy
from tests.copies.test_as_cupy import VIEWS, A, assert_same

ODD = np.array([[np.nan, 1.5, np.inf], [-np.inf, -0.0, -2]])
SPELLINGS = {
    "diff": (lambda xp, a: xp.diff(a), A**2),
    "diff, of a view": (lambda xp, a: xp.diff(a.T[::-1], 1, axis=-3), (A**2).astype("i2")),
    "diff, of bools": (lambda xp, a: xp.diff(a, axis=0), A % 7 < 3),
    "diff, of one element": (lambda xp, a: xp.diff(a[:, :1], axis=1), A),
    "nan_to_num": (lambda xp, a: xp.nan_to_num(a), ODD.astype("f4")),
    "nan_to_num, values": (lambda xp, a: xp.nan_to_num(a.T, True, 3, 0.1, -7), ODD.astype("f2")),
    "nan_to_num, in place": (lambda xp, a: xp.nan_to_num(a[:, ::2], copy=False, neginf=0), ODD),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling(place, name):
    assert_as_numpy(place, *SPELLINGS[name], served=name.partition(",")[0])


def test_nan_to_num_without_a_copy_returns_its_argument(place):
    assert cupy.nan_to_num(a := place.put(ODD), copy=False) is a


def test_other_differences_are_served_step_by_step(gpu):
    with cupyops.install():
        assert_as_numpy(gpu, lambda xp, a: xp.diff(a, 2), A**2, served="subtract")
    assert "diff" not in {*cupyops.report().served, *cupyops.report().passed}


def test_angle(place):
    (z,) = operands([np.dtype("complex64")])
    assert mismatch(place.get(cupy.angle(place.put(z))), np.angle(z), [z], ulps=4) is None


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "float32", "float64", "F", "D"])
def test_values_are_cupys(dtype):
    a = cupy.asarray(operands([np.dtype(dtype)])[0])
    calls = {
        "diff": lambda: cupy.diff(a),
        "nan_to_num": lambda: cupy.nan_to_num(a),
        "given values": lambda: cupy.nan_to_num(a, nan=0.1, posinf=7, neginf=np.float32(-2)),
        "a large value": lambda: cupy.nan_to_num(a, nan=1e10),
        "in place": lambda: cupy.nan_to_num(a.copy(), False),
        "angle": lambda: cupy.angle(a),
        "degrees": lambda: cupy.angle(a, deg=True),
    }
    assert_same(calls)


@pytest.mark.gpu
@pytest.mark.parametrize("view", VIEWS)
def test_memory_order_and_errors_are_cupys(view):
    a, z = (VIEWS[view](cupy.asarray(each)) for each in (A, A + 1j))
    calls = {f"diff {axis}": lambda axis=axis: cupy.diff(a, axis=axis) for axis in (0, -1, 3, 0.5)}
    assert_same(calls | {"nan_to_num": lambda: cupy.nan_to_num(a), "angle": lambda: cupy.angle(z)})
