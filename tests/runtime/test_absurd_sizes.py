"""A size beyond 64 bits is refused before anything is allocated or launched for it."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupyops
from cupyops._core.layout import Layout
from tests.support import specs
from tests.support.phantom import Call, phantom_backend


def repeated(dtype, *shape):
    """One element, broadcast: any shape costs no memory."""
    return Layout(shape, (0,) * len(shape), np.dtype(dtype))


def f(*shape):
    return repeated("f8", *shape)


def i(*shape):
    return repeated("i8", *shape)


def planned(a, indices, size):
    cupyops.scatter_add(a, cupyops.plan_scatter(indices, size), 1)


# Each takes two sizes, and makes something of their product or more.
CALLS = {
    "take": lambda n, m: Call(cupyops.take, f(2, m), i(n), 0),
    "take_along_axis": lambda n, m: Call(cupyops.take_along_axis, f(n, 2), i(1, m), 1),
    "getitem": lambda n, m: Call(cupyops.getitem, f(2, 2), (i(n, 1), i(m))),
    "setitem": lambda n, m: Call(cupyops.setitem, f(2, 2), (i(n, 1), i(m)), 1),
    "put": lambda n, m: Call(cupyops.put, f(2), i(n, m), f(3)),
    "put_along_axis": lambda n, m: Call(cupyops.put_along_axis, f(n, 2), i(1, m), 1, 1),
    "choose": lambda n, m: Call(cupyops.choose, i(n, 1), (f(m), f(m)), mode="wrap"),
    "compress": lambda n, m: Call(cupyops.compress, repeated("?", n), f(n, m), 0),
    "extract": lambda n, m: Call(cupyops.extract, repeated("?", n, m), f(n, m)),
    "place": lambda n, m: Call(cupyops.place, f(n, m), repeated("?", n, m), f(2)),
    "putmask": lambda n, m: Call(cupyops.putmask, f(n, m), repeated("?", n, m), f(2)),
    "scatter_add": lambda n, m: Call(cupyops.scatter_add, f(2, m), i(n), 1, deterministic=True),
    "scatter_max": lambda n, m: Call(cupyops.scatter_max, f(2, 2), (i(n, 1), i(m)), 1),
    "scatter_min": lambda n, m: Call(cupyops.scatter_min, f(2, m), i(n), 1),
    "plan_scatter": lambda n, m: Call(planned, f(5), i(n, m), 5),
    "plan_scatter's size": lambda n, m: Call(cupyops.plan_scatter, i(5), n * m),
    "reduceat": lambda n, m: Call(cupyops.add.reduceat, f(2, m), i(n)),
    "bincount's length": lambda n, m: Call(cupyops.bincount, i(3), length=n * m),
    "bincount's minlength": lambda n, m: Call(cupyops.bincount, i(3), minlength=n * m),
    "segment_reduce": lambda n, m: Call(cupyops.segment_reduce, f(3, m), ids=i(3), num_segments=n),
    "segment_softmax": lambda n, m: Call(cupyops.segment_softmax, f(3, m), lengths=i(n)),
    "gather_reduce": lambda n, m: Call(cupyops.gather_reduce, f(2, m), i(3), i(n + 1)),
    "gather_reduce's bags": lambda n, m: Call(cupyops.gather_reduce, f(2), i(n, m)),
    "gather_scatter": lambda n, m: Call(cupyops.gather_scatter, f(1), i(n, m), f(2), i(n, m)),
    "histogram": lambda n, m: Call(cupyops.histogram, f(n, m), 3, (0, 1)),
    "histogram2d": lambda n, m: Call(cupyops.histogram2d, f(3), f(3), (n, m), [(0, 1)] * 2),
    "softmax": lambda n, m: Call(cupyops.softmax, f(n, m), 1),
    "log_softmax": lambda n, m: Call(cupyops.log_softmax, f(n, m), 0),
    "logsumexp": lambda n, m: Call(cupyops.logsumexp, f(n, 1, 2), 2, f(m, 1)),
    "softmax_backward": lambda n, m: Call(cupyops.softmax_backward, f(n, m), f(n, m)),
    "log_softmax_backward": lambda n, m: Call(cupyops.log_softmax_backward, f(n, m), f(n, m)),
    "cross_entropy": lambda n, m: Call(cupyops.cross_entropy, f(n, m), i(n), return_grad=True),
}


@st.composite
def factors(draw):
    """Two sizes whose product lies about where counts of bytes and of elements overflow."""
    bits = draw(st.integers(58, 66) | st.integers(40, 100))
    first = draw(st.integers(max(1, bits - 61), min(61, bits - 1)))
    return [2**each + draw(st.integers(-1, 1)) for each in (first, bits - first)]


@pytest.mark.parametrize("name", CALLS)
@given(factors())
def test_no_size_wraps_round(name, sizes):
    backend = phantom_backend(specs.H100)
    backend.restart(answer=lambda shape: 0 if shape else sizes[0])
    try:
        CALLS[name](*sizes).run(backend)
    except ValueError as error:
        assert "too big" in str(error)  # noqa: PT017 (only some sizes are refused)
    else:
        assert math.prod(sizes) < 2**63
    for kind, *details in backend.log:
        if kind == "result":
            assert math.prod(details[0]) * details[1].itemsize < 2**63
        elif kind == "scratch":
            assert details[0] < 2**63


@pytest.mark.parametrize("length", [2**61, 2**61 + 1, 2**63, 2**64, 10**30])
def test_the_refusal_is_clear_and_the_device_goes_on(device, length):
    x = device.put(np.array([1, 1]))
    for arguments in ({"length": length}, {"minlength": length}):
        with pytest.raises(ValueError, match="too big"):
            cupyops.bincount(x, **arguments)
    with pytest.raises(ValueError, match="too big"):
        cupyops.bincount(device.put(np.array([2**61])))
    assert device.get(cupyops.bincount(x)).tolist() == [0, 2]
