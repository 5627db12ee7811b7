"""CuPy's spellings of `unique` and `isin`, and the functions that it builds on them."""

import numpy as np
import pytest

import cupyops
from tests.support.both_paths import assert_as_cupy

cp = pytest.importorskip("cupy", exc_type=ImportError)

KEYS = np.random.default_rng(0).integers(-5, 9, (6, 7))
BITS = np.random.default_rng(0).integers(0, 2, (9, 2, 2))
FLOATS = np.array([np.nan, -0.0, 1.5, np.inf, 0.0, np.nan, -np.inf, 1.5])
EVERYTHING = (True, True, True)

SERVED = {
    "unique": ("unique", lambda a, b: cp.unique(a)),
    "by keyword": ("unique", lambda a, b: cp.unique(ar=a, return_counts=True)[1]),
    "NumPy's unique": ("unique", lambda a, b: np.unique(a, return_inverse=True)[1]),
    "unique_all": ("unique", lambda a, b: cp.unique_all(a).indices),
    "unique_counts": ("unique", lambda a, b: cp.unique_counts(a).counts),
    "unique_inverse": ("unique", lambda a, b: cp.unique_inverse(a).inverse_indices),
    "unique_values": ("unique", lambda a, b: cp.unique_values(a)),
    "isin": ("isin", lambda a, b: cp.isin(a, b, invert=True)),
    "in1d": ("isin", lambda a, b: cp.in1d(a, b)),
}
EXPECTED = {
    "unique": np.unique(KEYS),
    "by keyword": np.unique_counts(KEYS).counts,
    "NumPy's unique": np.unique(KEYS, return_inverse=True)[1],
    "unique_all": np.unique(KEYS, return_index=True)[1],
    "isin": np.isin(KEYS, KEYS[0], invert=True),
    "in1d": np.isin(KEYS, KEYS[0]).ravel(),
}
EXPECTED |= {
    "unique_counts": EXPECTED["by keyword"],
    "unique_inverse": EXPECTED["NumPy's unique"],
    "unique_values": EXPECTED["unique"],
}


@pytest.mark.parametrize("spelling", SERVED)
def test_a_spelling_is_served(place, spelling):
    name, call = SERVED[spelling]
    result = place.get(call(place.put(KEYS), place.put(KEYS[0])))
    np.testing.assert_array_equal(result, EXPECTED[spelling], strict=True)
    assert cupyops.report().served == {name: 1}


def test_a_keyword_only_argument_counts_in_any_mode(place):
    with cupyops.options(mode="raise"):
        assert cp.unique(place.put(FLOATS), equal_nan=False).shape == (6,)
        assert cp.unique(place.put(FLOATS)).shape == (5,)


@pytest.mark.parametrize(
    ("element", "tests"),
    [
        (np.int64([-(2**63), 5]), np.uint64([2**63, 5])),
        (np.int32([-1, 5]), np.uint32([2**32 - 1, 5])),
        (np.int32([2**24 + 1, 5]), np.float32([2**24, 5])),
    ],
)
def test_mixed_dtypes_are_compared_by_value(place, element, tests):
    for function in cp.isin, cp.in1d:
        assert place.get(function(place.put(element), place.put(tests))).tolist() == [False, True]


def test_nans_along_an_axis_stay_apart_as_in_cupy(place):
    assert cp.unique(place.put(FLOATS), axis=0).shape == (6,)


@pytest.mark.gpu
@pytest.mark.parametrize("equal_nan", [True, False])
@pytest.mark.parametrize(
    "a",
    [
        KEYS,
        KEYS.T > 0,
        KEYS[:0],
        np.array(3),
        FLOATS,
        FLOATS.astype(np.float16),
        np.array([complex(1, np.nan), 2 + 1j, 2, complex(np.nan, 0), 2 + 1j], np.complex64),
        np.arange(300_000) % 77,
    ],
    ids=lambda a: f"{a.dtype}{list(a.shape)}",
)
def test_unique_is_as_cupys(a, equal_nan):
    assert_as_cupy(lambda a: cp.unique(a, equal_nan=equal_nan), a, served="unique")
    assert_as_cupy(lambda a: cp.unique(a, *EVERYTHING, equal_nan=equal_nan), a, served="unique")


@pytest.mark.gpu
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("a", [BITS, BITS[:, 0], BITS[:3, :0]], ids=lambda a: str(a.shape))
def test_unique_along_an_axis_is_as_cupys(a, axis):
    assert_as_cupy(lambda a: cp.unique(a, *EVERYTHING, axis), a, served="unique")


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("element", "tests", "served"),
    [
        (KEYS, KEYS[:2, :2], "isin"),
        (KEYS, KEYS[:0], "isin"),
        (KEYS[:0], KEYS, "isin"),
        (np.array(3), np.array(3), "isin"),
        (FLOATS, FLOATS[:3], "isin"),
        (KEYS.astype("i1"), KEYS[0].astype("u1"), "isin"),
        (KEYS, FLOATS, "isin"),
    ],
)
def test_isin_is_as_cupys(element, tests, served):
    assert_as_cupy(cp.isin, element, tests, served=served)
    assert_as_cupy(lambda a, b: cp.in1d(a, b, True, True), element, tests, served=served)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["union1d", "intersect1d", "setdiff1d", "setxor1d"])
def test_the_set_routines_gain(name):
    assert_as_cupy(getattr(cp, name), KEYS[0], KEYS[1], served="unique")


@pytest.mark.gpu
@pytest.mark.parametrize(
    "call",
    [
        lambda a: cp.unique(a, axis=2),
        lambda a: cp.unique(a, axis=0.5),
        lambda a: cp.unique(a, sorted=False),
        lambda a: cp.unique([1, 2]),
        lambda a: cp.isin(a, [1, 2]),
        lambda a: cp.isin(a, 1),
        lambda a: cp.isin(a, a, kind="table"),
    ],
)
def test_errors_are_cupys(call):
    assert isinstance(assert_as_cupy(call, KEYS, served=None), Exception)
