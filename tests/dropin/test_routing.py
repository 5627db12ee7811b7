"""CuPy's spellings under `install`: who gets each call, and what comes out.

With no GPU, the arrays are real `cupy.ndarray`s over host memory, and our kernels run on the
simulator. CuPy's own kernels cannot run then, so only the GPU checks what they give.
"""

import copy
import gc
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import numpy as np
import pytest
import scipy.special

import cupyops
from cupyops._core.errors import ScratchError, UnsupportedDeviceError
from cupyops._ops import indexing
from cupyops._runtime import devices
from cupyops._runtime.devices import backends
from tests.support.arrays import bfloat16
from tests.support.interrupts import interrupted_at

cp = pytest.importorskip("cupy", exc_type=ImportError)
cupyx = pytest.importorskip("cupyx")
special = pytest.importorskip("cupyx.scipy.special")
gpu_runtime = pytest.importorskip("cupyops._runtime.gpu")

softmax, bincount = special.softmax, cp.bincount  # as `from ... import` binds them, before install


def in_cupy(place):
    """Around a call that CuPy is to run."""
    return nullcontext() if place.is_gpu else pytest.raises(cp.cuda.runtime.CUDARuntimeError)


def counts():
    report = cupyops.report()
    return report.served, report.passed


def written(function, target, *args):
    function(target, *args)
    return target


def assign(a, key, value):
    a[key] = value


A = np.arange(12, dtype=np.float32).reshape(4, 3)
ROWS = np.array([2, 0, 3])
ALONG = np.array([[2], [0], [1], [1]])

# What the report calls each, and the call on `a` and `i`, copies of A and ROWS.
SPELLINGS = {
    "a[i]": ("getitem", lambda xp, a, i, put: a[i]),
    "a[i, j]": ("getitem", lambda xp, a, i, put: a[i, [0, 1, 2]]),
    "a[mask]": ("getitem", lambda xp, a, i, put: a[put(A > 4)]),
    "a[i] = v": ("setitem", lambda xp, a, i, put: written(assign, a, i, -1)),
    "a[mask] = v": ("setitem", lambda xp, a, i, put: written(assign, a, put(A > 4), -1)),
    "take": ("take", lambda xp, a, i, put: xp.take(a, indices=i, axis=0)),
    "a.take": ("take", lambda xp, a, i, put: a.take(i, axis=0)),
    "np.take": ("take", lambda xp, a, i, put: np.take(a, i, axis=0)),
    "put": ("put", lambda xp, a, i, put: written(xp.put, a, i, -1)),
    "a.put": ("put", lambda xp, a, i, put: written(type(a).put, a, i, -1)),
    "take_along": ("take_along_axis", lambda xp, a, i, put: xp.take_along_axis(a, put(ALONG), 1)),
    "put_along": (
        "put_along_axis",
        lambda xp, a, i, put: written(xp.put_along_axis, a, put(ALONG), -1, 1),
    ),
    "add.at": ("ufunc.at", lambda xp, a, i, put: written(xp.add.at, a, i, 1)),
    "np.add.at": ("ufunc.at", lambda xp, a, i, put: written(np.add.at, a, i, 1)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_call_is_served_once(place, spelling):
    name, call = SPELLINGS[spelling]
    result = call(cp, place.put(A), place.put(ROWS), place.put)
    assert counts() == ({name: 1}, {})
    assert type(result) is cp.ndarray
    np.testing.assert_array_equal(
        place.get(result), call(np, A.copy(), ROWS, np.array), strict=True
    )


@pytest.mark.parametrize("error", [TypeError, ValueError, IndexError, OverflowError])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_fault_of_ours_is_not_hidden_by_passing_the_call_on(place, monkeypatch, spelling, error):
    def faulty():
        raise error("a fault in cupyops")

    arguments = (cp, place.put(A), place.put(ROWS), place.put)
    monkeypatch.setitem(backends, 0, copy.copy(backends[0]))  # which has no programs yet
    backends[0].stream = faulty
    with pytest.raises(error, match="a fault in cupyops"):
        SPELLINGS[spelling][1](*arguments)
    assert counts() == ({}, {})


def test_an_unsupported_gpu_is_left_to_cupy_and_read_once(place, monkeypatch):
    def refuse(device):
        readings.append(device)
        raise UnsupportedDeviceError("too old")

    a, rows, readings = place.put(A), place.put(ROWS), []
    monkeypatch.delitem(backends, 0, raising=False)
    monkeypatch.setattr(devices, "_refusals", {})
    monkeypatch.setattr(gpu_runtime, "read_spec", refuse)
    with pytest.raises(RuntimeError, match="too old"):
        cupyops.take(a, rows)
    with in_cupy(place):
        assert a[rows].shape == (3, 3)
    assert (counts(), readings) == (({}, {"getitem": {"unsupported GPU": 1}}), [0])


def test_a_call_that_is_passed_on_keeps_nothing_alive(place):
    def caller():
        local = np.zeros(2)
        with suppress(Exception):
            cp.take_along_axis(local, local, 0)
        return weakref.ref(local)

    gc.disable()
    try:
        assert caller()() is None
    finally:
        gc.enable()
    assert counts() == ({}, {"take_along_axis": {"not a CuPy array": 1}})


def test_a_size_that_overflows_never_reaches_cupy(place):
    with pytest.raises(ValueError, match="too big"):
        cp.bincount(place.put([1]), minlength=2**61)
    assert counts() == ({}, {})


@pytest.mark.parametrize("key", [ROWS, [0.5]], ids=["served", "passed on"])
def test_the_call_after_an_interrupted_one_is_served(place, key):
    def index():
        with suppress(IndexError):
            a[key]

    a, rows, key = place.put(A), place.put(ROWS), place.put(key)
    index()
    for point in itertools.count():
        if not interrupted_at(point, index):
            break
        before = counts()[0].get("take", 0)
        a.take(rows, 0)
        assert counts()[0]["take"] == before + 1
    assert point > 20


def test_views_go_straight_through(place):
    a = place.put(A)
    for key in (1, np.int32(1), slice(1, None), (1, ...), (slice(1, 2), None, np.uint8(0))):
        assert a[key].data.ptr == a.data.ptr + A.strides[0]
    assert len(list(a)) == len(A)
    assert counts() == ({}, {})


@pytest.mark.parametrize(
    ("name", "target", "indices", "values", "expected"),
    [
        ("maximum", np.zeros(2), [0, 1], [0.1, 1e300], [0.1, 1e300]),
        ("maximum", np.zeros(1, np.float32), [0], [np.nan], [np.nan]),
        ("add", np.zeros(2, complex), [0, 0, 1], [1j, 2, 3], [2 + 1j, 3]),
        ("add", np.zeros(3, bfloat16), [2, 2], 1, [0, 0, 2]),
        ("add", np.zeros(3, np.float16), [2, 2], 1, [0, 0, 2]),
        ("subtract", np.zeros(2), [1, 1], 1, [0, -2]),
        ("multiply", np.ones(2), [0, 0, 1], [2, 3, 4], [6, 4]),
        ("bitwise_xor", np.ones(2, np.uint8), [0, 0, 1], [2, 3, 4], [0, 5]),
    ],
)
def test_scatters_that_cupy_gets_wrong_are_ours(place, name, target, indices, values, expected):
    a = place.put(target)
    getattr(cp, name).at(a, indices, values)
    np.testing.assert_array_equal(place.get(a), np.array(expected, target.dtype))
    assert counts() == ({"ufunc.at": 1}, {})


def test_reductions_that_cupy_gets_wrong_are_ours(place):
    sums = cp.add.reduceat(place.put(np.array([1e8, 1, 1, 1], np.float32)), [0, 1])
    assert place.get(sums).tolist() == [1e8, 3]
    assert place.get(cp.maximum.reduceat(place.put([1, 5, 2, 4]), [0, 2])).tolist() == [5, 4]
    assert place.get(bincount(place.put([1, 1]), minlength=3)).tolist() == [0, 2, 0]
    assert counts() == ({"ufunc.reduceat": 2, "bincount": 1}, {})


def test_the_softmax_family_is_ours(place):
    x = np.array([0.0, -40])
    for ours, name in [(softmax, "softmax"), (special.log_softmax, "log_softmax")]:
        expected = getattr(scipy.special, name)(x)
        np.testing.assert_allclose(place.get(ours(x=place.put(x))), expected, 1e-13, 1e-17)
    np.testing.assert_allclose(place.get(special.logsumexp(place.put(x))), np.exp(-40), 1e-13)
    assert counts() == ({"softmax": 1, "log_softmax": 1, "logsumexp": 1}, {})


def test_overlapping_assignment_is_ours(place):
    a, order = place.put(A), [3, 0, 1, 2]
    a[order] = a
    np.testing.assert_array_equal(place.get(a)[order], A)
    b = place.put(np.arange(10))
    b[2:][b[:-2]] = 3
    assert place.get(b).tolist() == [0, 1, *[3] * 8]
    assert counts() == ({"setitem": 2}, {})


def test_cupyx_scatters_are_served_and_still_warn(place):
    a = place.put(np.zeros(2, np.float32))
    with pytest.warns(DeprecationWarning, match="maximum.at"):
        cupyx.scatter_max(a, [1, 1], [4, 3])
    with pytest.warns(DeprecationWarning, match="add.at"):
        a.scatter_add([0], 2)
    assert (place.get(a).tolist(), counts()) == ([2, 4], ({"ufunc.at": 2}, {}))


def test_an_index_error_that_was_asked_for_is_not_handed_to_cupy(place):
    a, indices = place.put(np.zeros(5, np.float32)), place.put([0, 99])
    with pytest.raises(IndexError, match="99"):
        cp.put(a, indices, 1, mode="raise")
    with cupyops.options(mode="raise"):
        for call in (
            lambda: a[indices],
            lambda: cp.take(a, indices),
            lambda: cp.put(a, indices, 1),
            lambda: cp.add.at(a, indices, 1),
        ):
            with pytest.raises(IndexError, match="99"):
                call()
        assert not place.get(a).any()
        cp.put(a, indices, 1, mode="wrap")
    assert place.get(a).tolist() == [1, 0, 0, 0, 1]


def test_a_mode_applies_to_the_callers_indexing_and_not_to_cupys(place):
    a, last = place.put(np.arange(5, dtype=np.float32)), place.put([-1])
    inside_cupy = eval("lambda a, i: a[i]", {"__name__": "cupyx.scipy.some_algorithm"})
    with cupyops.options(mode="clip"):
        assert place.get(a[last]).tolist() == [0]
        assert place.get(inside_cupy(a, last)).tolist() == [4]


def test_explain_sees_a_hooked_call_and_nothing_is_written(place):
    a = place.put(A)
    assert cupyops.explain(cp.add.at, a, place.put(ROWS), 1).launches
    np.testing.assert_array_equal(place.get(a), A)


def test_bad_input_gets_cupys_exception_and_writes_nothing(place):
    a, indices = place.put(A), place.put(ROWS)
    for error, call in [
        (IndexError, lambda: a[indices, indices, indices]),
        (IndexError, lambda: a[place.put([0.5])]),
        (np.exceptions.AxisError, lambda: a.take(indices, axis=2)),
        (TypeError, lambda: a.take(indices, out=place.put(np.zeros(3, int)))),
        (TypeError, lambda: cp.take_along_axis(a, indices)),
        (ValueError, lambda: assign(a, indices, place.put(A))),
        (ValueError, lambda: a.put(indices, 1, mode="drop")),
        (ValueError, lambda: cp.bincount(place.put([[1]]))),
        (ValueError, lambda: cp.multiply.at(a, indices, place.put(A))),
    ]:
        with pytest.raises(error) as caught:
            call()
        assert caught.type is error
    np.testing.assert_array_equal(place.get(a), A)
    assert counts()[0] == {}


# CuPy refuses these before 14.3.
NEWLY_ACCEPTED = {
    "take": lambda a, put: a.take(put(ROWS), out=put(np.zeros(3, np.float64))),
    "repeat": lambda a, put: a.repeat(put(ROWS.astype(np.uint64)), axis=1),
}


@pytest.mark.parametrize("name", NEWLY_ACCEPTED)
def test_input_that_only_some_versions_accept_is_left_to_cupy(place, name):
    with suppress(TypeError, ValueError, cp.cuda.runtime.CUDARuntimeError):
        NEWLY_ACCEPTED[name](place.put(A), place.put)
    served, passed = counts()
    assert (served, list(passed)) == ({}, [name])


def test_without_scratch_cupy_gets_only_the_calls_that_it_does_right(place, monkeypatch):
    def starved(*arguments):
        raise ScratchError("out of memory")

    monkeypatch.setattr(indexing, "_setitem", starved)
    a = place.put(A)
    with pytest.raises(MemoryError):
        a[[3, 0, 1, 2]] = a
    with in_cupy(place):
        a[[0]] = -1
        assert place.get(a)[0].tolist() == [-1] * 3
    assert counts() == ({}, {"setitem": {"no memory for scratch": 1}})


def test_subclasses_behave_as_in_cupy(place):
    class Tagged(cp.ndarray):
        pass

    class Overriding(cp.ndarray):
        def take(self, indices, axis=None, out=None):
            return self

    a = place.put(A).view(type=Overriding)
    assert type(a[place.put(ROWS)]) is type(a[1:]) is Overriding
    tagged = place.put(A).view(type=Tagged)
    with in_cupy(place):
        assert type(softmax(tagged, axis=1)) is Tagged
    assert counts() == ({}, {name: {"ndarray subclass": 1} for name in ("getitem", "softmax")})
    with cupyops.options(mode="raise"), pytest.raises(IndexError):
        tagged[[7]]


def test_counts_add_up_over_threads_and_outlast_uninstall(place):
    a, indices = place.put(A), place.put([0.5])

    def work(_):
        for _ in range(200):
            with pytest.raises(IndexError):
                a[indices]

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))
    cupyops.uninstall()
    assert counts() == ({}, {"getitem": {"input that cupyops rejects (IndexError)": 1600}})
    assert "getitem: 0 served, 1600 passed on" in str(cupyops.report())
    cupyops.install()
    assert counts() == ({}, {})


@pytest.mark.gpu
def test_cupys_own_functions_still_work():
    x = np.random.default_rng(0).integers(0, 9, 200).astype(np.float32)
    jobs = [
        lambda xp, x: xp.setdiff1d(x, x[:3]),
        lambda xp, x: xp.unique(x),
        lambda xp, x: xp.histogram2d(x, x[::-1], 4)[0],
        lambda xp, x: xp.maximum(xp.multiply(x, 2), 7),
        lambda xp, x: x[xp.argsort(x)],
    ]
    with cupyops.install(), cupyops.options(mode="clip"):
        for job in jobs:
            np.testing.assert_array_equal(job(cp, cp.array(x)).get(), job(np, x))

        @cp.fuse()
        def square(a):
            return cp.multiply(a, a)

        np.testing.assert_array_equal(square(cp.array(x)).get(), x * x)
    assert {"getitem", "histogram2d", "unique"} <= set(cupyops.report().served)
