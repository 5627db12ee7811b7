"""The test calls of `gather_scatter`. tests/support/catalogue.py explains the tables."""

from hypothesis import strategies as st

import cupyops
from tests.support.arrays import DTYPES
from tests.support.inputs import plan_of_rows, written
from tests.support.phantom import Call, K, M, array, bf16, f16, f32, i32, i64, u16
from tests.support.problems import MOST_BITS, Problem, arrays, extents, index_arrays

CAPTURABLE = {
    "gather_scatter": lambda d: written(cupyops.gather_scatter, d.x, d.rows, d.y, d.sources),
    "gather_scatter, plan": lambda d: written(
        cupyops.gather_scatter, d.x, plan_of_rows(d), d.x, d.rows
    ),
}

LARGE = {
    "edges, partitioned": Call(
        cupyops.gather_scatter, f32(M, 64), i64(8 * M), f32(M, 64), i64(8 * M), weights=f32(8 * M)
    ),
    "edges, sorted": Call(
        cupyops.gather_scatter, f16(M, 128), i64(M), f16(M, 128), i64(M), weights=f16(M)
    ),
    "edges, packed": Call(
        cupyops.gather_scatter, f16(M, 128), i64(8 * M), f16(M, 128), i64(8 * M), weights=f16(8 * M)
    ),
    "edges, maximum": Call(cupyops.gather_scatter, f32(K), i32(M), bf16(M), u16(M), reduce="max"),
}

CHANGING = {
    "edges": lambda n: Call(cupyops.gather_scatter, f32(n // 9, 64), i64(n), f32(n, 64), i64(n)),
}

SMALL = {
    "gather_scatter": lambda rows, n, m: Call(
        cupyops.gather_scatter, rows(m), i64(n), rows(K), i64(n)
    ),
}


@st.composite
def graphs(draw):
    (rows, width), dtype = draw(extents(2)), draw(st.sampled_from(DTYPES))
    edges = min(draw(extents(1))[0], 2**MOST_BITS // width)
    a, ends = draw(arrays(dtype, rows, width)), draw(index_arrays(edges))
    options = {
        "weights": draw(st.none() | arrays(dtype, edges)),
        "deterministic": draw(st.booleans()),
    }
    call = Call(cupyops.gather_scatter, a, ends, array(dtype, rows, width), ends, **options)
    return Problem(call, (rows, width), dtype, indices=edges)


PROBLEMS = {"graphs": graphs()}
