"""CuPy's spellings of `searchsorted` and `digitize`, with and without the hooks."""

import numpy as np
import pytest

import cupyops
from tests.support.arrays import assert_same_bits
from tests.support.both_paths import assert_as_cupy

cp = pytest.importorskip("cupy", exc_type=ImportError)

TABLE, ORDER = np.float32([-1, 0, 2, 2, np.nan]), np.array([4, 3, 2, 1, 0])
VALUES = np.float32([[2, np.nan, -3], [0.5, -0.0, np.inf]])

# Each takes the module, `TABLE`, `VALUES` and `ORDER`.
SERVED = {
    "searchsorted": [
        lambda xp, a, v, i: xp.searchsorted(a, v),
        lambda xp, a, v, i: xp.searchsorted(a=a, v=v.T, side="right"),
        lambda xp, a, v, i: np.searchsorted(a[::-1], v, sorter=i),
        lambda xp, a, v, i: a.searchsorted(2, "right"),
        lambda xp, a, v, i: a.searchsorted(2 + 1j),
        lambda xp, a, v, i: a.searchsorted(i[0, ...]),
        lambda xp, a, v, i: a[:0].searchsorted(v),
        lambda xp, a, v, i: a.searchsorted(v[:0]),
    ],
    "digitize": [
        lambda xp, a, v, i: xp.digitize(v, a),
        lambda xp, a, v, i: xp.digitize(v.T, bins=i, right=True),
        lambda xp, a, v, i: np.digitize(v, a[::-1]),
        lambda xp, a, v, i: xp.digitize(v, a[:0]),
    ],
}
PASSED_ON = [
    lambda a, v, i: cp.searchsorted(TABLE, v),
    lambda a, v, i: cp.searchsorted(a, [1]),
    lambda a, v, i: cp.searchsorted(a, VALUES),
    lambda a, v, i: cp.searchsorted(a, np.float32(1)),
    lambda a, v, i: cp.searchsorted(v, a),
    lambda a, v, i: cp.searchsorted(a[0, ...], v),
    lambda a, v, i: cp.searchsorted(a, v, "l"),
    lambda a, v, i: cp.searchsorted(a, v, sorter=a),
    lambda a, v, i: cp.searchsorted(a, v, sorter=i[1:]),
    lambda a, v, i: cp.searchsorted(a, v, sorter=[0, 1, 2, 3, 4]),
    lambda a, v, i: cp.digitize(v, [1, 2]),
    lambda a, v, i: cp.digitize(v * 1j, a),
    lambda a, v, i: cp.digitize(a, v),
    lambda a, v, i: cp.digitize(1.0, a),
]
each_served = pytest.mark.parametrize(
    ("name", "call"), [(name, call) for name, calls in SERVED.items() for call in calls]
)


@each_served
def test_a_spelling_is_served_and_agrees_with_numpy(place, name, call):
    result = call(cp, *map(place.put, (TABLE, VALUES, ORDER)))
    assert (cupyops.report().served, cupyops.report().passed) == ({name: 1}, {})
    expected = call(np, TABLE, VALUES, ORDER)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    if result.size:
        assert_same_bits(place.get(result), expected)


@pytest.mark.gpu
@each_served
def test_a_served_call_gives_what_cupy_does(name, call):
    def with_layout(*arrays):
        result = call(cp, *arrays)
        return result, result.flags.c_contiguous, result.flags.f_contiguous

    assert_as_cupy(with_layout, TABLE, VALUES, ORDER, served=name)


@pytest.mark.gpu
@pytest.mark.parametrize("call", PASSED_ON)
def test_other_calls_are_left_to_cupy(call):
    assert_as_cupy(call, TABLE, VALUES, ORDER, served=None)


@pytest.mark.gpu
def test_digitize_does_not_look_at_the_order_of_its_bins():
    assert_as_cupy(cp.digitize, VALUES, np.float32([1, 3, 2]), served="digitize", values=False)
