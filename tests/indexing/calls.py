"""The test calls of gathers and assignments by index.

tests/support/catalogue.py explains the tables.
"""

import numpy as np
from hypothesis import strategies as st

import cupyops
from cupyops._planning.indexing.move import MoveTuning
from tests.support.inputs import ROWS, written
from tests.support.phantom import (
    Call,
    G,
    K,
    M,
    bf16,
    c64,
    f16,
    f32,
    f64,
    i8,
    i32,
    i64,
    u16,
    u32,
    u64,
)
from tests.support.problems import Problem, arrays, index_arrays, indexed, sized_write, writes

CAPTURABLE = {
    "take": lambda d: cupyops.take(d.x, d.rows, axis=0),
    "take, a list": lambda d: cupyops.take(d.x, [5, -1, 7], axis=0),
    "take, NumPy indices": lambda d: cupyops.take(d.x, np.arange(1001) % ROWS, axis=0),
    "take, overlapping out": lambda d: cupyops.take(d.x, d.order, axis=0, out=d.x),
    "take_along_axis": lambda d: cupyops.take_along_axis(d.x, d.along, axis=1),
    "put": lambda d: written(cupyops.put, d.x, d.order, [1, 2, 3]),
    "put_along_axis": lambda d: written(cupyops.put_along_axis, d.x, d.along, d.y, 1),
    "getitem": lambda d: cupyops.getitem(d.x, (d.order, d.labels)),
    "setitem, overlapping": lambda d: written(cupyops.setitem, d.x, d.order, d.x),
    "setitem, last wins": lambda d: written(
        cupyops.setitem, d.x, d.rows, d.values, deterministic=True
    ),
    "choose": lambda d: cupyops.choose(d.along, d.x, mode="wrap"),
}

SYNCHRONISING = {
    "take, raise": lambda d: cupyops.take(d.x, d.rows, axis=0, mode="raise"),
}

LARGE = {
    "take rows": Call(cupyops.take, f16(4 * M, 128), i64(2 * M), 0),
    "take bytes, checked": Call(cupyops.take, i8(8 * G), u16(M, layout="stepped"), mode="raise"),
    "take swept": Call(cupyops.take, f32(64 * M), i64(64 * M)).tuned(
        MoveTuning(sweep_bytes=32 * K, sweep_l2_sizes=(0, K))
    ),
    "take odd rows": Call(cupyops.take, f16(4 * M, 77), i32(M), 0),
    "take staged": Call(cupyops.take_along_axis, f32(16 * K, 4 * K), i64(16 * K, 4 * K), 1),
    "put staged": Call(cupyops.put_along_axis, f32(K, 4 * K), i32(K, 4 * K), f32(K, 4 * K), 1),
    "put rows": Call(cupyops.setitem, f16(2 * M, 128), i64(2 * M), f16(2 * M, 128)),
    "put odd rows": Call(cupyops.setitem, f16(2 * M, 101), i64(2 * M), f16(2 * M, 101)),
    "put by bins": Call(cupyops.setitem, f32(4 * M), i32(16 * M), f32(16 * M)),
    "put with a cast": Call(cupyops.setitem, c64(K, K), (i8(M), u64(M)), bf16(M)),
    "put the last": Call(cupyops.put, f64(200), u32(M), f64(M), deterministic=True),
}

CHANGING = {
    "take rows": lambda n: Call(cupyops.take, f32(5000, 64), i64(n), 0),
    "take from a changing table": lambda n: Call(cupyops.take, f16(n, 8), i32(100), 0),
    "take changing rows": lambda n: Call(cupyops.take, f32(100, n), i32(50), 0),
    "a[i, n]": lambda n: Call(cupyops.getitem, f32(64, 2**33), (i64(64), n)),
    "a[:n, i]": lambda n: Call(cupyops.getitem, f32(2**33, 8), (slice(n), i64(4))),
    "a[i, j]": lambda n: Call(cupyops.getitem, f32(257, 257), (i32(n), i32(n))),
    "fill": lambda n: Call(cupyops.take, f32(9), i64(9), mode="fill", fill_value=n / 7),
    "checked": lambda n: Call(cupyops.take, f32(n), i64(n), mode="raise"),
    "a[i] = float": lambda n: Call(cupyops.setitem, f32(10**6), i64(n), n / 7),
    "ordered put": lambda n: Call(cupyops.put, f32(10**6), i64(n), f32(n), deterministic=True),
}

SMALL = {
    "take": lambda rows, n, m: Call(cupyops.take, rows(m), i64(n), 0),
    "setitem": sized_write(cupyops.setitem),
    "setitem, deterministic": sized_write(cupyops.setitem, deterministic=True),
}


@st.composite
def gathers(draw):
    shape, result, dtype = draw(indexed())
    along = draw(st.booleans())
    indices = draw(index_arrays(*result) if along else index_arrays(result[1]))
    function = cupyops.take_along_axis if along else cupyops.take
    mode = draw(st.sampled_from(["check", "wrap", "raise", "fill"]))
    call = Call(function, draw(arrays(dtype, *shape)), indices, 1, mode=mode)
    return Problem(call, result, dtype, 1, indices.size)


def puts():
    return writes(cupyops.setitem, deterministic=st.booleans())


PROBLEMS = {"gathers": gathers(), "puts": puts()}
