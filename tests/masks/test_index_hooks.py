"""CuPy's spellings of `nonzero`, `repeat` and `delete`, with and without the hooks."""

import numpy as np
import pytest

import cupyops
from tests.support.arrays import assert_same_bits
from tests.support.both_paths import assert_as_cupy

cp = pytest.importorskip("cupy", exc_type=ImportError)

A = np.float32([[0, 1, np.nan, 0], [2, 0, 0, -0.0], [0, 3, 4, 0]])
ROWS, KEEP = np.array([2, 0, 1]), np.array([True, False, True])

# Each takes the module, `A`, `ROWS` and `KEEP`.
SERVED = {
    "nonzero": [
        lambda xp, a, i, m: xp.nonzero(a),
        lambda xp, a, i, m: np.nonzero(a[:, ::-1]),
        lambda xp, a, i, m: m.nonzero(),
        lambda xp, a, i, m: a[:0].nonzero(),
        lambda xp, a, i, m: xp.where(a),
    ],
    "flatnonzero": [
        lambda xp, a, i, m: xp.flatnonzero(a=a.T),
        lambda xp, a, i, m: xp.flatnonzero(a[0, 1, ...]),
    ],
    "argwhere": [
        lambda xp, a, i, m: xp.argwhere(a),
        lambda xp, a, i, m: xp.argwhere(a[:, :0]),
        lambda xp, a, i, m: xp.argwhere(a[0, 1, ...]),
    ],
    "repeat": [
        lambda xp, a, i, m: xp.repeat(a, 2),
        lambda xp, a, i, m: xp.repeat(a.T, 3, axis=0),
        lambda xp, a, i, m: a.repeat(0, 1),
        lambda xp, a, i, m: a.repeat(repeats=i, axis=-2),
        lambda xp, a, i, m: a.repeat(m, 0),
        lambda xp, a, i, m: a.repeat([1.5, 2, 0], 0),
        lambda xp, a, i, m: a.repeat(i[:1], 1),
        lambda xp, a, i, m: np.repeat(a, [1, 0, 2, 1], 1),
        lambda xp, a, i, m: a[0, 0, ...].repeat(np.int8(2)),
        lambda xp, a, i, m: a[:0].repeat(i[:0], 0),
    ],
    "delete": [
        lambda xp, a, i, m: xp.delete(a, -1, 0),
        lambda xp, a, i, m: xp.delete(a, np.int32(5)),
        lambda xp, a, i, m: xp.delete(a, np.s_[1:3], axis=1),
        lambda xp, a, i, m: xp.delete(a, np.s_[3:1], axis=1),
        lambda xp, a, i, m: xp.delete(a, np.s_[:], axis=1),
        lambda xp, a, i, m: xp.delete(a, np.s_[::-2], axis=-1),
        lambda xp, a, i, m: xp.delete(a.T, i),
        lambda xp, a, i, m: xp.delete(a, (0, -1, 0), 1),
        lambda xp, a, i, m: xp.delete(a, [], 1),
        lambda xp, a, i, m: xp.delete(a, m, 0),
        lambda xp, a, i, m: xp.delete(a[:, 1], [False, True, False]),
        lambda xp, a, i, m: xp.delete(a[0, 0, ...], 0),
    ],
}
PASSED_ON = [
    lambda a, i, m: a[0, 0, ...].nonzero(),
    lambda a, i, m: cp.nonzero([1]),
    lambda a, i, m: cp.argwhere(A),
    lambda a, i, m: cp.flatnonzero(a, size=2),
    lambda a, i, m: cp.where(a, a),
    lambda a, i, m: cp.where(a, a, 1),
    lambda a, i, m: a.repeat(-1),
    lambda a, i, m: a.repeat(i - 1, 0),
    lambda a, i, m: a.repeat(i, 1),
    lambda a, i, m: a.repeat(i[None], 0),
    lambda a, i, m: a.repeat(2, 2),
    lambda a, i, m: a.repeat(2.0),
    lambda a, i, m: a.repeat(ROWS, 0),
    lambda a, i, m: a.repeat(i.astype(np.uint64), 0),
    lambda a, i, m: a.repeat(i.astype(float), 0),
    lambda a, i, m: a[0, 0, ...].repeat(2, 0),
    lambda a, i, m: cp.delete(A, 0),
    lambda a, i, m: cp.delete(a, 3, 0),
    lambda a, i, m: cp.delete(a, 0, 2),
    lambda a, i, m: cp.delete(a, m, 1),
    lambda a, i, m: cp.delete(a, True),
    lambda a, i, m: cp.delete(a, None),
    lambda a, i, m: cp.delete(a, [1.0]),
]
each_served = pytest.mark.parametrize(
    ("name", "call"), [(name, call) for name, calls in SERVED.items() for call in calls]
)


def arrays_of(result):
    return result if isinstance(result, tuple) else (result,)


@each_served
def test_a_spelling_is_served_and_agrees_with_numpy(place, name, call):
    results = arrays_of(call(cp, *map(place.put, (A, ROWS, KEEP))))
    assert (cupyops.report().served, cupyops.report().passed) == ({name: 1}, {})
    for result, expected in zip(results, arrays_of(call(np, A, ROWS, KEEP)), strict=True):
        assert_same_bits(place.get(result) if result.size else np.empty_like(expected), expected)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)


@pytest.mark.gpu
@each_served
def test_a_served_call_gives_what_cupy_does(name, call):
    def with_layouts(*arrays):
        result = call(cp, *arrays)
        return result, [(x.flags.c_contiguous, x.flags.f_contiguous) for x in arrays_of(result)]

    assert_as_cupy(with_layouts, A, ROWS, KEEP, served=name)


@pytest.mark.gpu
@pytest.mark.parametrize("call", PASSED_ON)
def test_other_calls_are_left_to_cupy(call):
    assert_as_cupy(call, A, ROWS, KEEP, served=None)


@pytest.mark.gpu
def test_delete_wraps_indices_as_cupy_does():
    assert_as_cupy(lambda a, i: cp.delete(a, i + 7), A[0], ROWS, served="delete")
