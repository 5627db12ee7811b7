"""The test calls of the softmax family. tests/support/catalogue.py explains the tables."""

import numpy as np
from hypothesis import strategies as st

import cupyops
from cupyops._planning.softmax.tuning import SoftmaxTuning
from tests.support.arrays import FLOATS
from tests.support.inputs import WIDTH
from tests.support.phantom import (
    Call,
    G,
    K,
    M,
    array,
    b8,
    bf16,
    c64,
    c128,
    f16,
    f32,
    f64,
    i32,
    i64,
    u8,
)
from tests.support.problems import Problem, arrays, extents

_NEVER_SMALL = SoftmaxTuning(small_elements=0)

CAPTURABLE = {
    "softmax": lambda d: cupyops.softmax(d.x, axis=1),
    "softmax, long rows": lambda d: cupyops.softmax(d.long, axis=1),
    "softmax, columns": lambda d: cupyops.softmax(d.values, axis=0),
    "log_softmax": lambda d: cupyops.log_softmax(d.x, axis=1),
    "logsumexp": lambda d: cupyops.logsumexp(d.long),
    "softmax_backward": lambda d: cupyops.softmax_backward(d.x, d.y),
    "log_softmax_backward": lambda d: cupyops.log_softmax_backward(d.logs, d.y),
    "cross_entropy": lambda d: cupyops.cross_entropy(d.x, d.labels),
    "cross_entropy, smoothed": lambda d: cupyops.cross_entropy(
        d.x, d.labels, label_smoothing=0.1, weight=np.arange(1.0, WIDTH + 1)
    ),
    "softmax, a scale for each row": lambda d: cupyops.softmax(d.x, axis=1, scale=d.keep),
}

LARGE = {
    "softmax, staged": Call(cupyops.softmax, f32(16 * M, 10), -1),
    "softmax in a warp": Call(cupyops.softmax, f16(2 * M, 128), -1),
    "softmax in a block": Call(cupyops.softmax, f16(64 * K, 4 * K), -1),
    "softmax in shared memory": Call(cupyops.softmax, bf16(8 * K, 12 * K), -1),
    "softmax in a cluster": Call(cupyops.softmax, f32(2 * K, 128 * K), -1),
    "softmax, odd width": Call(cupyops.log_softmax, f16(4 * K, 50257), -1),
    "softmax, split": Call(cupyops.softmax, f32(128 * M)),
    "softmax of columns": Call(cupyops.softmax, f16(32, 21, 256 * K), 1),
    "softmax of odd columns": Call(cupyops.softmax, f16(1000, 128 * K - 1), 0),
    "softmax, fused": Call(cupyops.softmax, f64(G, 6), -1, scale=0.5, where=b8(6), dtype="f4"),
    "softmax, complex": Call(cupyops.log_softmax, c64(K, 2, layout="fortran"), -1).tuned(
        _NEVER_SMALL
    ),
    "logsumexp": Call(cupyops.logsumexp, f16(64 * K, 4 * K), -1),
    "logsumexp, weighted": Call(cupyops.logsumexp, i32(K, 8), -1, f64(8), return_sign=True).tuned(
        _NEVER_SMALL
    ),
    "backward": Call(cupyops.softmax_backward, bf16(K, K), bf16(K, K)),
    "log backward": Call(cupyops.log_softmax_backward, f32(K, 100), f32(K, 100)).tuned(
        _NEVER_SMALL
    ),
    "cross entropy": Call(cupyops.cross_entropy, f16(4 * K, 50257), i64(4 * K)),
    "cross entropy's gradient": Call(cupyops.cross_entropy, f32(K, K), u8(K), return_grad=True),
    "smoothed cross entropy": Call(
        cupyops.cross_entropy,
        bf16(K, 8 * K),
        i32(K),
        return_grad=True,
        label_smoothing=0.1,
        weight=f32(8 * K),
    ),
    "weighted cross entropy": Call(cupyops.cross_entropy, f64(9, 10), i64(9), weight=f16(10)),
    "softmax, a scale for each column": Call(cupyops.softmax, f16(100, M), 0, scale=f32(M)),
    "small softmax": Call(cupyops.softmax, f32(32, 4 * K), -1),
    "small logsumexp": Call(cupyops.logsumexp, c128(100, 7), 0, f32(7), return_sign=True),
    "small cross entropy": Call(cupyops.cross_entropy, f16(32, 1001), i64(32), return_grad=True),
}

CHANGING = {
    "softmax of more rows": lambda n: Call(cupyops.softmax, f32(n, 128), -1),
    "softmax of longer rows": lambda n: Call(cupyops.softmax, f32(32, 1, n), -1),
    "softmax of columns": lambda n: Call(cupyops.softmax, f32(n, 40), 0),
    "cross entropy": lambda n: Call(cupyops.cross_entropy, f16(n, 50257), i64(n)),
}

# Differences cancel; all else is within 1e-5 relative, on each side.
TOLERANCES = {name: {"rtol": 2e-5, "atol": 1e-5 * ("backward" in name)} for name in CAPTURABLE}


@st.composite
def softmaxes(draw):
    shape, dtype = draw(st.integers(1, 3).flatmap(extents)), draw(st.sampled_from(FLOATS))
    x, axis = draw(arrays(dtype, *shape)), draw(st.integers(0, len(shape) - 1))
    calls = [
        Call(cupyops.softmax, x, axis),
        Call(cupyops.log_softmax, x, axis, where=array(bool, shape[-1]), scale=2.0),
        Call(cupyops.logsumexp, x, axis),
        Call(cupyops.softmax_backward, x, array(dtype, *shape), axis),
    ]
    if axis == len(shape) - 1:
        labels = array(np.int64, *shape[:-1])
        calls.append(Call(cupyops.cross_entropy, x, labels, return_grad=draw(st.booleans())))
    return Problem(draw(st.sampled_from(calls)), shape, dtype, axis)


PROBLEMS = {"softmaxes": softmaxes()}
