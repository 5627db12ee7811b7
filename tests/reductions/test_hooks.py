"""CuPy's spellings of the reductions, under `install`."""

import numpy as np
import pytest

import cupyops
from tests.reductions.test_reductions import NAMES, NAN_NAMES, OPS, assert_close, in_numpy, numbers
from tests.support.both_paths import assert_as_cupy

cupy = pytest.importorskip("cupy", exc_type=ImportError)

ON_A_GPU = pytest.mark.gpu
NORMS = [
    (None, None),
    (None, 1),
    (2, -1),
    (1, 0),
    (np.inf, 1),
    (-np.inf, (1,)),
    ("fro", (2, 0)),
]


def counted_as(name):
    return {"amax": "max", "amin": "min"}.get(name, name)


@pytest.mark.parametrize("name", NAMES + NAN_NAMES)
def test_each_function_is_served(place, name):
    a = numbers((5, 37), nans=name in NAN_NAMES)
    actual = getattr(cupy, name)(place.put(a), axis=1)
    assert_close(place.get(actual), in_numpy(getattr(np, name), a, axis=1))
    assert cupyops.report().served == {counted_as(name): 1}


@pytest.mark.parametrize("op", OPS)
def test_reduce_of_each_ufunc_is_served(place, op):
    a = numbers((9, 5), np.int16)
    assert_close(place.get(getattr(cupy, op).reduce(place.put(a))), getattr(np, op).reduce(a))


def test_the_spellings_of_numpy_and_of_the_array_api_are_served(place):
    a = numbers((5, 37))
    assert_close(place.get(np.sum(place.put(a), 1)), a.sum(1))
    actual = cupy.std(place.put(a), axis=(1,), ddof=1.0, keepdims=False)
    assert_close(place.get(actual), in_numpy(np.std, a, axis=1, ddof=1))
    assert cupyops.report().served == {"sum": 1, "std": 1}


@pytest.mark.parametrize(("order", "axis"), NORMS)
@pytest.mark.parametrize("dtype", ["f2", "i1", "c8"])
def test_norms_are_served(place, order, axis, dtype):
    a = numbers((3, 4, 5), dtype)
    a = a * 200 if dtype == "f2" else a  # whose squares need float32
    actual = cupy.linalg.norm(place.put(a), order, axis, keepdims=True)
    assert_close(place.get(actual), in_numpy(np.linalg.norm, a, order, axis, keepdims=True))
    assert cupyops.report().served == {"norm": 1}


def test_a_norm_may_be_the_first_call_on_a_subclass(place):
    class Vector(cupy.ndarray):
        pass

    with cupyops.options(deterministic=True):  # under which subclasses are served
        assert place.get(cupy.linalg.norm(place.put(np.float32([3, 4])).view(Vector))) == 5


@ON_A_GPU
@pytest.mark.parametrize("name", NAMES + NAN_NAMES)
@pytest.mark.parametrize("dtype", ["i2", "f2", "c8"])
def test_results_are_cupys(name, dtype):
    a = numbers((6, 9), dtype, nans=name in NAN_NAMES and dtype == "f2")
    assert_as_cupy(
        lambda a: getattr(cupy, name)(a, axis=0), a, served=counted_as(name), rtol=1e-2, atol=1e-3
    )


@ON_A_GPU
@pytest.mark.parametrize(
    ("call", "served"),
    [
        (lambda a: a.sum(1, np.float64, None, True), "sum"),
        (lambda a: a.mean(0, np.int32), "mean"),
        (lambda a: a.var(1, np.float64, ddof=0.5), "var"),
        (lambda a: a.std(ddof=54), "std"),
        (lambda a: a.max(1, cupy.empty(6, np.float64)), "max"),
        (lambda a: a[:0].mean(0), "mean"),
        (lambda a: a[:0].max(1), "max"),
        (lambda a: a[:0].max(0), None),
        (lambda a: a.sum((0, 0)), None),
        (lambda a: a.sum(2), None),
        (lambda a: a.sum(0, out=cupy.empty(2, np.float32)), None),
        (lambda a: cupy.nanargmax(cupy.full_like(a, np.nan), 1), "nanargmax"),
        (lambda a: cupy.average(a, 0, cupy.arange(6), True), "average"),
        (lambda a: cupy.linalg.norm(a), "norm"),
        (lambda a: cupy.linalg.norm(a, 1, 0), "norm"),
        (lambda a: cupy.linalg.norm(a, 3, 0), None),
        (lambda a: cupy.linalg.norm(a, 1), None),
    ],
)
def test_arguments_mean_what_they_do_in_cupy(call, served):
    if served is None:  # though the arithmetic inside CuPy's own function may be
        with cupyops.install():
            hooked = outcome(call)
        assert hooked == outcome(call)
    else:
        assert_as_cupy(call, numbers((6, 9)), served=served, rtol=1e-6)


def outcome(call):
    try:
        return call(cupy.asarray(numbers((6, 9)))).get().round(4).tolist()
    except Exception as error:
        return type(error)


@ON_A_GPU
@pytest.mark.parametrize("name", ["sum", "max", "mean", "var", "any", "nansum", "argmax"])
@pytest.mark.parametrize(("axis", "dtype"), [(0, "f4"), (0, "f2"), (0, "i4"), (0, "?"), (2, "f4")])
def test_the_memory_order_is_cupys(name, axis, dtype):
    a = cupy.asfortranarray(cupy.asarray(numbers((3, 4, 5), dtype)))
    with cupyops.install():
        ours = getattr(cupy, name)(a, axis)
    assert ours.strides == getattr(cupy, name)(a, axis).strides
