"""CuPy's spellings of `compress`, `extract`, `place`, `putmask` and `choose`, under `install`."""

import numpy as np
import pytest

import cupyops
from tests.support.both_paths import assert_as_cupy

cp = pytest.importorskip("cupy", exc_type=ImportError)

A = np.arange(12, dtype=np.float32).reshape(4, 3)
MASK = A % 5 < 2
PICKS = np.array([3, 0, 2])

# The call on copies of A, MASK and PICKS, by the name in the report and the spelling.
SPELLINGS = {
    "compress function": lambda xp, a, mask, picks: xp.compress(picks, a, axis=1),
    "compress method": lambda xp, a, mask, picks: a.compress([True, False, True], 0),
    "compress numpy": lambda xp, a, mask, picks: np.compress(picks, a),
    "extract function": lambda xp, a, mask, picks: xp.extract(mask, a),
    "extract list": lambda xp, a, mask, picks: xp.extract([0, 0.5, 1], a),
    "place function": lambda xp, a, mask, picks: (xp.place(a, mask, picks), a)[1],
    "place keywords": lambda xp, a, mask, picks: (xp.place(arr=a, mask=mask, vals=[7]), a)[1],
    "putmask array": lambda xp, a, mask, picks: (xp.putmask(a, mask, a[0]), a)[1],
    "putmask scalar": lambda xp, a, mask, picks: (xp.putmask(a, mask, values=-1), a)[1],
    "choose function": lambda xp, a, mask, picks: xp.choose(picks, a),
    "choose method": lambda xp, a, mask, picks: picks.choose([a[0], a[1]], mode="wrap"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_call_is_served_once(place, spelling):
    call = SPELLINGS[spelling]
    if spelling == "place function":  # NumPy's takes only safe casts
        expected = call(np, A.copy(), MASK, PICKS.astype(A.dtype))
    else:
        expected = call(np, A.copy(), MASK, PICKS)
    result = call(cp, *map(place.put, (A, MASK, PICKS)))
    assert (cupyops.report().served, cupyops.report().passed) == ({spelling.split()[0]: 1}, {})
    np.testing.assert_array_equal(place.get(result), expected, strict=True)


def test_what_cupy_refuses_gets_its_exception_and_nothing_is_written(place):
    a, mask = place.put(A), place.put(MASK)
    for error, call in [
        (TypeError, lambda: cp.extract(mask, A)),
        (TypeError, lambda: cp.putmask(a, MASK, 1)),
        (TypeError, lambda: cp.putmask(a, mask, [1.0])),
        (ValueError, lambda: cp.putmask(a, place.put(MASK.T), 1)),
        (ValueError, lambda: a.compress(True)),
    ]:
        with pytest.raises(error):
            call()
    np.testing.assert_array_equal(place.get(a), A)
    assert cupyops.report().served == {}


def ints(*values):
    return np.array(values, int)


BOTH_PATHS = [
    ("compress", lambda a, c: cp.compress(c, a, axis=0), A, MASK[:, 0]),
    ("compress", lambda a, c: cp.compress(c, a, axis=-1), A.T, np.array([0.0, 0.5])),
    ("compress", lambda a, c: a.compress(c), A.astype(np.int8), ints(0, 2, 1)),
    ("compress", lambda a, c: a.compress(c, 1), A, np.zeros(0, bool)),
    ("compress", lambda a: a.compress([0.5, 1.5, 0], 1), A),
    ("compress", lambda a: a.compress([1], 0), np.array(3.0)),
    ("compress", lambda a, out: cp.compress([1, 0, 1], a, 0, out) is out, A, A[:2] * 0),
    (None, lambda a, c: a.compress(c, 1), A, ints(0, 0, 0, 0, 1)),
    (None, lambda a, c: a.compress(c), A, MASK),
    (None, lambda a: a.compress([[1]]), A),
    (None, lambda a: a.compress([1], 2), A),
    (None, lambda a, out: a.compress([1], 0, out), A, A),
    (None, lambda a, out: a.compress([1], 0, out), A, A[:1].astype(float)),
    ("extract", cp.extract, MASK, A.astype(complex)),
    ("extract", cp.extract, A.T % 2, A.T),
    ("extract", cp.extract, MASK[:2], A),
    ("extract", cp.extract, np.array(True), np.array(4)),
    ("extract", cp.extract, MASK[:0], A[:0]),
    (None, cp.extract, MASK, A[:2]),
    ("place", cp.place, A, MASK.T, ints(-1, -2)),
    ("place", cp.place, A.astype(np.int16).T, A % 2, -A / 2),
    ("place", cp.place, A, MASK & False, ints()),
    ("place", lambda a: cp.place(a, MASK.tolist(), [1.5, 2.5]), A.astype(int)),
    (None, cp.place, A, MASK, ints()),
    (None, cp.place, A, MASK[0], ints(1)),
    ("putmask", cp.putmask, A, MASK, -A),
    ("putmask", cp.putmask, A.T, A.T % 2, np.int8([[1, 2], [3, 4]])),
    ("putmask", cp.putmask, A, MASK, np.array(9, np.float16)),
    ("putmask", lambda a, mask: cp.putmask(a, mask, 2.7), A.astype(np.uint8), MASK),
    ("putmask", lambda a, mask: cp.putmask(a, mask, np.float64(0.1)), A, MASK),
    (None, cp.putmask, A, MASK, A.astype(float)),
    (None, cp.putmask, A, MASK.ravel(), A),
    ("choose", cp.choose, PICKS, A),
    ("choose", cp.choose, ints([0], [3]), A.astype(np.uint8)),
    ("choose", cp.choose, MASK, ints(5, 7)),
    ("choose", cp.choose, np.array(1), A),
    ("choose", lambda a, c: a.choose(c, mode="wrap"), ints(-1, 4, 9), A),
    ("choose", lambda a, c: a.choose(c, mode="clip"), ints(-1, 4, 2), A),
    ("choose", lambda a, c, out: cp.choose(a, c, out) is out, PICKS, A, A[0]),
    (None, cp.choose, ints(0, 4, 1), A),
    (None, cp.choose, ints(0, -1, 1), A),
    (None, cp.choose, ints(0, 1), A),
    (None, lambda a, c: a.choose(c, mode="drop"), PICKS, A),
]


@pytest.mark.gpu
@pytest.mark.parametrize("case", BOTH_PATHS, ids=lambda case: case[0])
def test_both_paths_agree(case):
    served, call, *arrays = case
    assert_as_cupy(call, *arrays, served=served)
