"""The test calls of the order statistics. tests/support/catalogue.py explains the tables."""

from hypothesis import strategies as st

import cupyops
from tests.support.arrays import DTYPES
from tests.support.inputs import ROWS, WIDTH
from tests.support.phantom import Call, G, K, M, bf16, c128, f16, f32, f64, i16, u16
from tests.support.problems import Problem, arrays, extents

CAPTURABLE = {
    "top_k": lambda d: cupyops.top_k(d.long, 9).indices,
    "partition": lambda d: cupyops.partition(d.order, range(ROWS)),
    "argpartition": lambda d: cupyops.argpartition(d.along, range(WIDTH)),
    "median": lambda d: cupyops.median(d.long, axis=1),
    "percentile": lambda d: cupyops.percentile(d.x, [25, 50], axis=1),
}

LARGE = {
    "top_k of short rows": Call(cupyops.top_k, f32(M, 128), 8),
    "top_k of tiny rows": Call(cupyops.top_k, i16(M, 8), 2, mode="smallest"),
    "top_k by groups": Call(cupyops.top_k, f16(4 * K, 50257), 50),
    "top_k of a long row": Call(cupyops.top_k, bf16(8 * G), 1000, sorted=False),
    "argpartition, split": Call(cupyops.argpartition, f32(64 * M), 32 * M),
    "median of a stack": Call(cupyops.median, u16(31, 2 * K, 2 * K), 0),
    "median of long columns": Call(cupyops.median, f32(K, 64 * K), 0),
    "top_k, merged": Call(cupyops.top_k, f32(512, 128 * K), 8 * K),
    "top_k, merged in place": Call(cupyops.top_k, f16(512, 16 * K), 16 * K),
    "median, split": Call(cupyops.nanmedian, f64(64 * M)),
    "complex quantile": Call(cupyops.quantile, c128(10, 10 * K), 0.3, 1),
}

CHANGING = {
    "top_k of more rows": lambda n: Call(cupyops.top_k, f32(n, 5000), 10),
    "top_k of longer rows": lambda n: Call(cupyops.top_k, f16(8, n + 9), 10),
    "top_k of more": lambda n: Call(cupyops.top_k, f32(4, 2**33), n),
    "argpartition": lambda n: Call(cupyops.argpartition, f32(3, n), n // 2),
    "quantile": lambda n: Call(cupyops.quantile, f32(n), 1 / n),
}

SMALL = {
    "top_k": lambda rows, n, m: Call(cupyops.top_k, rows(n), min(n, m), axis=0),
    "argpartition": lambda rows, n, m: Call(cupyops.argpartition, rows(n), m % n, 0),
    "median": lambda rows, n, m: Call(cupyops.median, rows(n), 1),
}


@st.composite
def selections(draw):
    shape, dtype = draw(st.integers(1, 3).flatmap(extents)), draw(st.sampled_from(DTYPES))
    a, axis = draw(arrays(dtype, *shape)), draw(st.integers(0, len(shape) - 1))
    k = draw(st.sampled_from([1, 8, 50, 2048, shape[axis] // 2]).filter(lambda k: k <= shape[axis]))
    calls = [
        Call(cupyops.top_k, a, k, axis=axis),
        Call(cupyops.argpartition, a, k - 1, axis),
        Call(cupyops.median, a, axis),
    ]
    return Problem(draw(st.sampled_from(calls)), shape, dtype, axis)


PROBLEMS = {"selections": selections()}
