"""The test calls of `sample`. tests/support/catalogue.py explains the tables."""

import numpy as np
from hypothesis import strategies as st

import cupyops
from tests.support.arrays import FLOATS
from tests.support.phantom import Call, G, K, M, array, bf16, f16, f32, f64, i32, u64
from tests.support.problems import Problem, arrays, extents

CAPTURABLE = {
    "sample": lambda d: cupyops.sample(d.x, top_p=0.9, seed=1),
    "sample, split": lambda d: cupyops.sample(d.long, top_k=50, seed=1),
}

LARGE = {
    "sample": Call(cupyops.sample, f16(4 * K, 50257), seed=0),
    "sample, filtered": Call(cupyops.sample, f32(64, 128256), top_k=i32(64), top_p=0.9, seed=0),
    "sample, short rows": Call(cupyops.sample, f64(M, 10), top_p=0.9, min_p=f16(M), seed=u64(2)),
    "sample, split": Call(cupyops.sample, bf16(8 * G), top_k=50, seed=0, return_logprobs=True),
}

CHANGING = {
    "sample more rows": lambda n: Call(cupyops.sample, f16(n, 50257), temperature=n / 7, seed=n),
    "sample longer rows": lambda n: Call(
        cupyops.sample, f32(8, n), top_k=n // 9, top_p=9 / n, seed=0
    ),
}


@st.composite
def choices(draw):
    shape, dtype = draw(st.integers(1, 3).flatmap(extents)), draw(st.sampled_from(FLOATS))
    x, axis = draw(arrays(dtype, *shape)), draw(st.integers(0, len(shape) - 1))
    calls = [
        Call(cupyops.argmax, x, axis),
        Call(cupyops.argmin, x),
        Call(cupyops.sample, x, seed=0),
        Call(cupyops.sample, x, top_k=array(np.int32, *shape[:-1]), top_p=0.5, seed=0),
    ]
    return Problem(draw(st.sampled_from(calls)), shape, dtype, axis)


PROBLEMS = {"choices": choices()}
