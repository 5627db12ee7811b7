"""`isin` and `positions_in` against a comparison of every pair."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupyops
from cupyops._ops.sets.membership import positions_in
from cupyops._ops.steps.copying import copy_into, empty
from cupyops._planning.sets.tuning import MembershipTuning
from cupyops._runtime.dispatch import operation
from tests.sets.references import each_of, usual_dtype, widened, with_repeats
from tests.support.arrays import DTYPES, LAYOUTS, assert_same_bits, bfloat16, laid_out

SWAPPING = MembershipTuning(min_swapped=1, swap_ratio=0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def equalities(element, tests):
    with np.errstate(invalid="ignore"):
        return widened(element)[..., None] == widened(tests).ravel()


def check_isin(device, element, tests, invert=False):
    result = cupyops.isin(device.put(element), device.put(tests), invert=invert)
    assert_same_bits(device.get(result), equalities(element, tests).any(-1) != invert)


@each_of(DTYPES)
def test_every_dtype(device, rng, dtype):
    a = with_repeats(rng, 3400, dtype, 500)
    check_isin(device, a[:3000], a[3000:])
    check_isin(device, a[:3000], a[3000:3001], invert=True)


@pytest.mark.sanitized
@given(
    size=st.integers(0, 9) | st.integers(0, 3000),
    tests=st.integers(0, 9) | st.integers(0, 3000),
    distinct=st.sampled_from([0, 100, 5000]),
    invert=st.booleans(),
    tuning=st.sampled_from([MembershipTuning(), SWAPPING, MembershipTuning(slots_per_key=(1, 1))]),
)
def test_any_sizes(device, size, tests, distinct, invert, tuning):
    dtype = usual_dtype(device)
    a = with_repeats(np.random.default_rng(size), size + tests, dtype, distinct)
    with device.tuned(tuning):
        check_isin(device, a[:size], a[size:], invert)


@pytest.mark.parametrize(
    ("element", "tests"),
    [
        (np.int64([-1, 0, 2**53, 2**53 + 1, -(2**63)]), np.uint64([2**64 - 1, 2**53 + 1, 2**63])),
        (np.int8([-1, 44, 1]), np.int64([300, 255, 1])),
        (np.int32([2**24, 2**24 + 1, 0, 3]), np.float32([2**24, -0.0, 3.5, np.nan])),
        (np.array([0.5, 3e38, 1], bfloat16), np.float16([0.5, np.inf])),
        (np.float32([0.1, 2, 3]), np.complex128([0.1, 2, 3 + 1j])),
    ],
    ids=lambda a: str(a.dtype),
)
def test_mixed_dtypes_compare_as_numpys_equality_does(device, element, tests):
    check_isin(device, element, tests)
    check_isin(device, tests, element)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(device, rng, layout):
    element, tests = (laid_out(rng.integers(0, 99, shape), layout) for shape in [(30, 41), (5, 6)])
    check_isin(device, element, tests)


def test_lists_and_scalars(device):
    a = device.put(np.arange(4))
    assert device.get(cupyops.isin(a, [[3], [1]])).tolist() == [False, True, False, True]
    assert device.get(cupyops.isin(a, 2, assume_unique=True)).tolist() == [0, 0, 1, 0]
    assert device.get(cupyops.isin(a, [], invert=1)).all()
    check_isin(device, np.array(3), np.arange(5))


def test_bad_arguments(device):
    a = device.put(np.arange(4))
    with pytest.raises(TypeError, match="test_elements must hold numbers"):
        cupyops.isin(a, {1, 2})
    with pytest.raises(TypeError, match="invert must be True or False"):
        cupyops.isin(a, a, invert="no")


@operation
def _positions(values, index):
    (positions,) = positions_in(index, values)
    return copy_into(empty(values, values.shape, positions.dtype), positions)


@pytest.mark.parametrize("count", [0, 1, 1500])
def test_positions_are_those_of_the_first_equal_element(device, rng, count):
    a = with_repeats(rng, 2000 + count, "i8", 900)
    values, index = a[:2000].reshape(40, 50), a[2000:]
    matches = equalities(values, index)
    expected = np.where(matches.any(-1), matches.argmax(-1) if count else 0, -1)
    result = device.get(_positions(device.put(values), device.put(index)))
    np.testing.assert_array_equal(result, expected)
