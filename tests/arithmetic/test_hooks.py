"""Which calls the hooks of arithmetic serve, and that the others are as they are without them."""

import logging
import operator
import pickle
from contextlib import suppress

import numpy as np
import pytest

import cupyops
from cupyops._core.ufuncs import BINARY_OPERATORS, COMPARISONS, UNARY_OPERATORS
from tests.support.arrays import assert_same_bits

cp = pytest.importorskip("cupy", exc_type=ImportError)

A, B = np.array([[7, -3, 12], [1, 5, -8]], np.int32), np.array([2, 3, 1], np.int32)


def by_cupy(call, *arguments):
    """With no GPU, CuPy fails once it has the call."""
    with suppress(cp.cuda.runtime.CUDARuntimeError):
        return call(*arguments)


@pytest.mark.parametrize("method", [*BINARY_OPERATORS, *COMPARISONS, *UNARY_OPERATORS])
def test_an_operator_is_served_as_its_ufunc(place, method):
    function = getattr(operator, f"__{method}__")
    arguments = (A,) if method in UNARY_OPERATORS else (A, B)
    for _ in range(3):  # by the operation, then by its front
        assert_same_bits(place.get(function(*map(place.put, arguments))), function(*arguments))
    name = (BINARY_OPERATORS | COMPARISONS | UNARY_OPERATORS)[method]
    assert cupyops.report().served == {name: 3}


FORMS = {
    "number": lambda xp, a, b: a - 2,
    "reflected": lambda xp, a, b: 2.5 - a,
    "NumPy's scalar": lambda xp, a, b: a - np.int64(2),
    "NumPy's scalar first": lambda xp, a, b: np.int64(2) - a,
    "in place": lambda xp, a, b: operator.isub(a, b),
    "in place, overlapping": lambda xp, a, b: operator.isub(a, a[::-1]),
    "ufunc, number first": lambda xp, a, b: xp.subtract(2.5, a),
    "NumPy's ufunc": lambda xp, a, b: np.subtract(a, b),
    "alias": lambda xp, a, b: xp.abs(a),
    "out": lambda xp, a, b: xp.subtract(b, 1, out=a),
    "out by position": lambda xp, a, b: xp.subtract(a, b, a),
    "out, number first": lambda xp, a, b: xp.subtract(1, b, out=a),
    "unary, out": lambda xp, a, b: xp.negative(b, out=a),
    "dtype": lambda xp, a, b: xp.subtract(a, b, dtype="float32"),
    "where": lambda xp, a, b: xp.where(a, b, 0.5),
    "clip": lambda xp, a, b: xp.clip(a, 0, b),
    "clip above": lambda xp, a, b: a.clip(max=2, out=a),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_call_is_served_once(place, form):
    a, expected_a = place.put(A), A.copy()
    result, expected = FORMS[form](cp, a, place.put(B)), FORMS[form](np, expected_a, B)
    assert_same_bits(place.get(result), expected)
    assert_same_bits(place.get(a), expected_a)
    assert (result is a) == (expected is expected_a)
    assert ([*cupyops.report().served.values()], cupyops.report().passed) == ([1], {})


def test_a_result_is_in_c_order(place):
    result = -place.put(A).T
    assert result.flags.c_contiguous
    assert_same_bits(place.get(result), -A.T)


@pytest.mark.parametrize(
    ("call", "error", "reason"),
    [
        (lambda a: a + 2**40, OverflowError, "a scalar that the dtype may not hold"),
        (lambda a: a + 2**70, OverflowError, "input that cupyops rejects (OverflowError)"),
        (lambda a: a + a[:, :2], ValueError, "shapes that do not broadcast"),
        (lambda a: operator.iadd(a[0], a), ValueError, "shapes that do not broadcast"),
        (lambda a: operator.iadd(a, 0.5), TypeError, "a cast that cupyops leaves to CuPy"),
        (lambda a: a & 0.5, TypeError, "dtypes that cupyops has no loop for"),
        (lambda a: a + np.array(1), TypeError, "not a CuPy array"),
        (lambda a: cp.add(a, 1, order="C"), TypeError, "arguments that cupyops does not take"),
        (lambda a: cp.add(a, out=a), TypeError, "arguments that cupyops does not take"),
        (lambda a: cp.add(a), TypeError, "arguments that cupyops does not take"),
        (lambda a: cp.add(a, a, 3), TypeError, "arguments that cupyops does not take"),
    ],
)
def test_an_error_is_cupys_own_and_counted_once(place, call, error, reason):
    a = place.put(A)
    with pytest.raises((error, cp.cuda.runtime.CUDARuntimeError)):
        call(a)
    assert [*cupyops.report().passed.values()] == [{reason: 1}]
    assert_same_bits(place.get(a), A)


def test_a_call_that_is_passed_on_is_traced_once(place, caplog):
    z = place.put(np.ones(3, np.complex64))
    by_cupy(cp.arctanh, z)
    with caplog.at_level(logging.DEBUG, "cupyops.programs"):
        by_cupy(cp.arctanh, z)
        assert not caplog.records
        by_cupy(cp.arctanh, z.reshape(1, 1, 1, 1, 3))
        assert caplog.records
    assert cupyops.report().passed == {"arctanh": {"dtypes that cupyops has no loop for": 3}}


def test_other_types_keep_their_overrides(place):
    class Declines:
        __array_ufunc__ = None

        def __radd__(self, other):
            return "reflected"

    class Outranks:
        __array_priority__ = 1000
        __radd__ = Declines.__radd__

    class Overrides:
        def __array_ufunc__(self, ufunc, method, *inputs):
            return ufunc.__name__

    a = place.put(A)
    assert [a + Declines(), a + Outranks(), a + Overrides()] == ["reflected", "reflected", "add"]
    assert not cupyops.report().served


def test_a_subclass_is_cupys(place):
    class Sub(cp.ndarray):
        def __radd__(self, other):
            return "reflected"

    a = place.put(A)
    sub = a.view(Sub)
    assert a + sub == "reflected"
    for call in (lambda: sub * 2, lambda: a * sub, lambda: cp.multiply(a, a, out=sub)):
        result = by_cupy(call)
        assert result is None or type(result) is Sub
    assert cupyops.report().passed == {"multiply": {"ndarray subclass": 3}}


def test_dasks_tasks_are_served(place):
    da = pytest.importorskip("dask.array")
    a = place.put(A)
    lazy = da.Array({("a", 0, 0): a}, "a", ((2,), (3,)), meta=a[:0, :0])
    (chunk,) = (lazy * 3 - lazy).to_delayed().ravel()
    assert_same_bits(place.get(chunk.compute(scheduler="sync")), 2 * A)
    assert cupyops.report().served["subtract"]


def test_arithmetic_false_leaves_it_all_to_cupy():
    exp = cp.exp
    with cupyops.install(arithmetic=False):
        assert cp.exp is exp
        assert {"__add__", "__eq__", "clip"}.isdisjoint(vars(cp.ndarray))
        assert "__getitem__" in vars(cp.ndarray)


def test_ufuncs_keep_their_aliases_equality_and_pickles():
    original = cp.divide
    with cupyops.install():
        assert cp.divide is cp.true_divide is pickle.loads(pickle.dumps(cp.divide))
        assert isinstance(cp.divide, cp.ufunc)
        assert {original: 1}[cp.divide] == 1
    assert cp.divide is cp.true_divide is original


def test_a_ufunc_that_outlasts_the_hooks_is_cupys(place):
    negative, a = cp.negative, place.put(A)
    cupyops.uninstall()
    by_cupy(negative, a)
    assert not cupyops.report().served


def test_explain_writes_no_argument_but_computes_a_mask(place):
    a = place.put(A)
    assert len(cupyops.explain(operator.iadd, a, 1).launches) == 1
    assert_same_bits(place.get(a), A)
    shapes = []
    cupyops.explain(lambda: shapes.append(a[a > 0].shape))
    assert shapes == [(4,)]


def test_the_profile_has_a_row_for_each_ufunc(place):
    a = place.put(A)
    with cupyops.profile() as profile:
        cp.abs(a) + 1
    assert [(row.call, row.served) for row in profile.rows] == [("absolute", 1), ("add", 1)]


def test_a_graph_replays_arithmetic_with_the_numbers_it_captured(gpu):
    a = gpu.put(A)
    with cupyops.install(), cp.cuda.Stream(non_blocking=True) as stream:
        cp.cuda.Device().synchronize()
        a += 0
        stream.begin_capture()
        a += 1
        a += 10
        graph = stream.end_capture()
        for _ in range(2):
            graph.launch(stream)
        stream.synchronize()
    assert_same_bits(gpu.get(a), A + 22)
    assert cupyops.report().served == {"add": 3}
