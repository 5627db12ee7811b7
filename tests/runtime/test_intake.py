"""Arguments on their way in: what they mean is kept, or the call is refused with the cause."""

import asyncio
import collections
import contextvars
import threading
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import cupyops
from cupyops._core import scope
from tests.support import calls
from tests.support.arrays import assert_same_bits

WRITES = {
    "scatter_add": lambda a, v: cupyops.scatter_add(a, [0], v),
    "scatter_max": lambda a, v: cupyops.scatter_max(a, [0], v),
    "setitem": lambda a, v: cupyops.setitem(a, [0], v),
    "put": lambda a, v: cupyops.put(a, [0], v),
    "put_along_axis": lambda a, v: cupyops.put_along_axis(a, [0], v, 0),
    "place": lambda a, v: cupyops.place(a, [True, False], v),
    "putmask": lambda a, v: cupyops.putmask(a, [True, False], v),
}
NOT_NUMBERS = [None, "1", b"1", [None], ["1"], np.array(["1"]), np.datetime64(1, "s"), object()]


@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_values_that_are_not_numbers_are_refused(device, write, dtype):
    a = device.put(np.zeros(2, dtype))
    for value in NOT_NUMBERS:
        with pytest.raises(TypeError, match=r"^v\w* "):
            write(a, value)
    assert not device.get(a).any()


def test_a_list_that_holds_itself_is_refused(device):
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="indices cannot be made an array"):
        cupyops.take(device.put(np.zeros(2)), endless)


def test_a_jax_target_is_refused_before_it_is_asked_for_an_export():
    class ArrayImpl:
        __module__ = "jaxlib._jax"

        def __dlpack_device__(self):
            return 2, 0

        def __dlpack__(self, **options):
            pytest.fail("JAX would hand the stream to the driver")

    with pytest.raises(ValueError, match="read-only"):
        cupyops.scatter_add(ArrayImpl(), [0], 1)


def test_any_kind_of_number_is_a_value(device):
    a = device.put(np.zeros(2))
    cupyops.scatter_add(a, [0, 1], [Fraction(1, 2), 2**70])
    assert device.get(a).tolist() == [0.5, 2.0**70]
    cupyops.put(a, [0], np.array([2], ml_dtypes.float8_e4m3fn), deterministic=np.array(True))
    assert device.get(a)[0] == 2


def test_a_python_complex_meets_a_real_array_as_in_numpy(device):
    a = device.put(np.zeros(2, np.float32))
    for value in (1 + 2j, [1 + 2j]):
        with pytest.warns(np.exceptions.ComplexWarning):
            cupyops.scatter_add(a, [0], value)
        with pytest.raises(TypeError, match=r"value .*complex"):
            cupyops.setitem(a, [1], value)
    assert device.get(a).tolist() == [2, 0]


def test_a_mask_is_never_dropped(device):
    masked, a = np.ma.array([1, 0], mask=[False, True]), device.put(np.zeros(2))
    for call in (
        lambda: cupyops.take(masked, [1]),
        lambda: cupyops.take([masked, masked], [1]),
        lambda: cupyops.take(collections.deque([[masked]]), [1]),
        lambda: cupyops.take(a, masked),
        lambda: cupyops.scatter_add(masked, [1], 1),
        lambda: cupyops.scatter_add(a, [0, 1], masked),
        lambda: cupyops.setitem(a, [0], np.ma.masked),
        lambda: cupyops.softmax(masked),
    ):
        with pytest.raises(TypeError, match="masked array"):
            call()
    with pytest.raises(IndexError, match="masked array"):
        cupyops.getitem(a, masked)
    assert cupyops.take(np.ma.array([1, 2]), [1]).tolist() == [2]


def big_endian(array):
    return array.astype(array.dtype.newbyteorder(">"))


@pytest.mark.parametrize("name", calls.CALLS)
def test_every_call_takes_the_other_byte_order(name):
    result = calls.CALLS[name](calls.inputs(put=big_endian))
    calls.check(name, result.astype(result.dtype.newbyteorder("=")))


def test_the_other_byte_order_in_keys_values_views_and_outputs(device):
    a = device.put(np.zeros(3, np.float32))
    cupyops.setitem(a, big_endian(np.array([2, 0])), big_endian(np.array([1.0, 2.0])))
    assert device.get(a).tolist() == [2, 0, 1]
    source, out = big_endian(np.arange(4.0)), big_endian(np.zeros(2))
    assert cupyops.take(source, [3, 1], out=out) is out
    assert out.tolist() == [3, 1]
    assert np.shares_memory(cupyops.getitem(source, slice(2)), source)
    assert cupyops.softmax([0, 0], dtype=">f4").dtype == np.float32


def test_a_target_in_the_other_byte_order_keeps_its_aliasing():
    one = big_endian(np.zeros(1))
    cupyops.scatter_add(np.lib.stride_tricks.as_strided(one, (3,), (0,)), [0, 1, 2], 1)
    assert one.tolist() == [3]


ONES = (1,) * 62
IN_64_DIMENSIONS = {
    "take": lambda a: cupyops.take(a, [1, 0], axis=0),
    "take flat": lambda a: cupyops.take(a, [5, 0]),
    "take_along_axis": lambda a: cupyops.take_along_axis(a, np.ones((1,) * a.ndim, int), -1),
    "getitem": lambda a: cupyops.getitem(a, ([1, 0], ..., [2, 1])),
    "mask": lambda a: cupyops.getitem(a, np.arange(6).reshape(a.shape) > 2),
    "setitem": lambda a: cupyops.setitem(a, [1], 9) or a,
    "put": lambda a: cupyops.put(a, [1, 4], [8, 9]) or a,
    "scatter_add": lambda a: cupyops.scatter_add(a, [1, 1], 1) or a,
    "scatter_max": lambda a: cupyops.scatter_max(a, (..., [1]), 3) or a,
    "compress": lambda a: cupyops.compress([False, True], a, 0),
    "place": lambda a: cupyops.place(a, np.arange(6) > 2, [7, 8]) or a,
    "putmask": lambda a: cupyops.putmask(a, np.arange(6) > 2, a) or a,
    "reduceat": lambda a: cupyops.maximum.reduceat(a, [0, 2], -1),
    "segment_reduce": lambda a: cupyops.segment_reduce(a, ids=[0, 0], reduce="mean"),
    "segment_softmax": lambda a: cupyops.segment_softmax(a, lengths=[2]),
    "gather_reduce": lambda a: cupyops.gather_reduce(a, [1, 1], [0, 2], weights=[1.0, 2.0]),
    "gather_scatter": lambda a: cupyops.gather_scatter(a, [1, 1], a, [0, 1], weights=[1, 2]) or a,
    "histogram": lambda a: cupyops.histogram(a, 4, weights=a)[0],
    "softmax": lambda a: cupyops.softmax(a, -1, where=[True, True, False]),
    "logsumexp": lambda a: cupyops.logsumexp(a, 0, b=[1.0, 2.0, 3.0]),
    "cross_entropy": lambda a: cupyops.cross_entropy(a, np.ones(a.shape[:-1], int)),
}


@pytest.mark.parametrize("call", IN_64_DIMENSIONS.values(), ids=IN_64_DIMENSIONS)
def test_64_dimensions_give_what_two_do(device, call):
    result = device.get(call(device.put(np.arange(6.0).reshape(2, *ONES, 3))))
    expected = device.get(call(device.put(np.arange(6.0).reshape(2, 3))))
    assert_same_bits(result.squeeze(), expected.squeeze())


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "axis must be an integer, not 1.0", lambda a: cupyops.take(a, [0], 1.0)),
        (TypeError, "axis must be", lambda a: cupyops.compress([True], a, 0.0)),
        (TypeError, "axis must be", lambda a: cupyops.add.reduceat(a, [0], 0.0)),
        (TypeError, "axis must be", lambda a: cupyops.segment_reduce(a, lengths=[2], axis=0.0)),
        (TypeError, "^length must be", lambda a: cupyops.bincount(a, length=2.0)),
        (TypeError, "minlength must be", lambda a: cupyops.bincount(a, minlength=2.7)),
        (TypeError, "size must be", lambda a: cupyops.plan_scatter(a, 2.0)),
        (TypeError, "num_segments", lambda a: cupyops.segment_reduce(a, ids=a, num_segments="2")),
        (TypeError, "slice's bound", lambda a: cupyops.getitem(a, slice(1.0))),
        (TypeError, "deterministic", lambda a: cupyops.scatter_add(a, [0], 1, deterministic="no")),
        (TypeError, "deterministic", lambda a: cupyops.options(deterministic="no").__enter__()),
        (TypeError, "keepdims", lambda a: cupyops.logsumexp(a, keepdims="no")),
        (TypeError, "return_grad", lambda a: cupyops.cross_entropy(a, 0, return_grad="no")),
        (TypeError, "indexing", lambda a: cupyops.install("no")),
        (TypeError, "accumulate", lambda a: cupyops.scatter_add(a, [0], 1, accumulate="wide")),
        (TypeError, "fill_value", lambda a: cupyops.take(a, [0], mode="fill", fill_value="1")),
        (OverflowError, "indices holds 1844.* 64 bits", lambda a: cupyops.take(a, [2**64])),
        (IndexError, "an index holds 1844.* 64 bits", lambda a: cupyops.getitem(a, [2**64])),
        (OverflowError, "value holds .* int64", lambda a: cupyops.setitem(a, [0], 2**63)),
        (ValueError, "indices cannot be made an array", lambda a: cupyops.take(a, [[0], [0, 1]])),
        (ValueError, "give offsets, not None", lambda a: cupyops.gather_reduce(a, [0], None)),
        (IndexError, "65 dimensions", lambda a: cupyops.getitem(a, (None,) * 64 + ([0],))),
    ],
)
def test_an_error_names_the_argument_and_the_cause(device, error, message, call):
    a = device.put(np.array([1, 0]))
    with pytest.raises(error, match=message):
        call(a)
    assert device.get(a).tolist() == [1, 0]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(("name", "winner"), [("maximum", 0.0), ("minimum", -0.0)])
def test_negative_zero_is_below_zero(device, name, winner, dtype):
    ufunc, zeros = getattr(cupyops, name), np.array([0.0, -0.0, -0.0, 0.0], dtype)
    expected = np.full(2, winner, dtype)
    target = device.put(zeros[:2])
    ufunc.at(target, [0, 1], zeros[2:])
    assert_same_bits(device.get(target), expected)
    assert_same_bits(device.get(ufunc.reduceat(device.put(zeros), [0, 2])), expected)
    totals = cupyops.segment_reduce(device.put(zeros), ids=[0, 0, 1, 1], reduce=name[:3])
    assert_same_bits(device.get(totals), expected)


def test_a_thread_that_inherits_a_context_inherits_no_options(sim, monkeypatch):
    """On free-threaded Python, every thread starts in a copy of its parent's context."""
    monkeypatch.setattr(scope, "THREADS_INHERIT", True)
    a, results = sim.put(np.arange(3.0)), []

    def in_a_child_thread():
        run = contextvars.copy_context().run
        thread = threading.Thread(target=run, args=[lambda: results.append(cupyops.take(a, [-1]))])
        thread.start()
        thread.join()

    with cupyops.options(mode="clip"):
        in_a_child_thread()
    assert not cupyops.explain(in_a_child_thread).launches
    assert [sim.get(each).tolist() for each in results] == [[2], [2]]  # clipping would give 0


@pytest.mark.skipif(scope.THREADS_INHERIT, reason="here it cannot be told from inheriting")
def test_options_go_with_a_context_that_is_handed_to_a_thread():
    with cupyops.options(mode="clip"):
        assert asyncio.run(asyncio.to_thread(cupyops.take, [10, 20, 30], [7])).tolist() == [30]


def test_cpu_tensors_in_keys_are_arrays(device):
    torch = pytest.importorskip("torch")
    a = device.put(np.array([3]))
    cupyops.setitem(a, torch.tensor([False]), 8)
    cupyops.setitem(a, torch.tensor(False), 8)
    assert device.get(a).tolist() == [3]
    b = device.put(np.arange(6).reshape(2, 3))
    assert cupyops.getitem(b, torch.tensor([1])).shape == (1, 3)
    assert cupyops.getitem(b, (slice(None), torch.tensor([[1]]))).shape == (2, 1, 1)
    assert cupyops.getitem(b, torch.tensor(True)).shape == (1, 2, 3)
    row = cupyops.getitem(b, torch.tensor(1))
    assert device.get(row).tolist() == [3, 4, 5]
    assert device.address(row) != device.address(b[1])  # a copy, as in CuPy


def test_a_cpu_tensor_with_a_lazy_sign_gives_the_values_that_it_shows():
    torch = pytest.importorskip("torch")
    conjugate = torch.tensor([1 + 2j]).conj()
    assert cupyops.take(conjugate, [0]).tolist() == [1 - 2j]
    assert cupyops.take(conjugate.imag, [0]).tolist() == [-2]
