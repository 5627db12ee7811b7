"""The test calls of masks, `nonzero` and `repeat`.

tests/support/catalogue.py explains the tables.
"""

from hypothesis import strategies as st

import cupyops
from tests.support.arrays import DTYPES
from tests.support.inputs import COUNT, written
from tests.support.phantom import Call, G, K, M, array, b8, bf16, f16, f32, i32, i64, u8
from tests.support.problems import Problem, arrays, extents

CAPTURABLE = {
    "setitem, mask": lambda d: written(cupyops.setitem, d.x, d.mask, 9),
    "place": lambda d: written(cupyops.place, d.x, d.mask, [1, 2]),
    "putmask": lambda d: written(cupyops.putmask, d.x, d.mask, d.y),
    "nonzero, size": lambda d: cupyops.nonzero(d.mask, size=COUNT)[1],
    "repeat, size": lambda d: cupyops.repeat(d.x, d.labels, axis=0, size=COUNT),
    "repeat, evenly": lambda d: cupyops.repeat(d.x, 3, axis=1),
}

SYNCHRONISING = {
    "getitem, mask": lambda d: cupyops.getitem(d.x, d.mask),
    "compress": lambda d: cupyops.compress(d.keep, d.x, axis=0),
    "extract": lambda d: cupyops.extract(d.mask, d.x),
    "flatnonzero": lambda d: cupyops.flatnonzero(d.x),
    "argwhere": lambda d: cupyops.argwhere(d.mask),
    "repeat": lambda d: cupyops.repeat(d.x, d.labels, axis=0),
}

LARGE = {
    "mask select": Call(cupyops.getitem, f32(128 * M), b8(128 * M)),
    "mask select, small": Call(cupyops.getitem, f32(64, 64), b8(64, 64)),
    "mask fill": Call(cupyops.setitem, u8(8 * G), b8(8 * G), 3),
    "mask rows, added": Call(cupyops.scatter_add, bf16(M, 64), b8(M, layout="offset"), f32(64)),
    "nonzero": Call(cupyops.nonzero, b8(16 * K, 8 * K)),
    "argwhere, padded": Call(cupyops.argwhere, f16(8, K, M, layout="stepped"), size=K),
    "repeat": Call(cupyops.repeat, f32(4 * M), i64(4 * M), size=64 * M),
    "repeat rows": Call(cupyops.repeat, f16(8, M, 64), u8(M), 1, size=8 * M),
}

CHANGING = {
    "a[mask]": lambda n: Call(cupyops.getitem, f32(n, 3), b8(n)),
    "nonzero": lambda n: Call(cupyops.nonzero, b8(n, 3)),
    "argwhere, padded": lambda n: Call(cupyops.argwhere, f32(7, n), size=n // 2, fill_value=n),
    "repeat": lambda n: Call(cupyops.repeat, f32(n), i64(n)),
    "repeat to a size": lambda n: Call(cupyops.repeat, f32(n, 3), i32(n), 0, size=5 * n),
    "repeat changing rows": lambda n: Call(cupyops.repeat, f32(50, n), i32(50), 0, size=99),
    "repeat evenly": lambda n: Call(cupyops.repeat, f32(100), n),
}

SMALL = {
    "mask select": lambda rows, n, m: Call(cupyops.getitem, rows(n), b8(n)),
    "mask fill": lambda rows, n, m: Call(cupyops.setitem, rows(n), b8(n), 1),
    "nonzero": lambda rows, n, m: Call(cupyops.nonzero, rows(n)),
    "repeat": lambda rows, n, m: Call(cupyops.repeat, rows(m), i64(m), 0, size=n),
}


@st.composite
def masks(draw):
    rows, inner = draw(extents(2))
    shape, dtype = draw(st.sampled_from([(rows,), (rows, inner)])), draw(st.sampled_from(DTYPES))
    operands = (draw(arrays(dtype, *shape)), draw(arrays(bool, rows)))
    calls = [
        Call(cupyops.getitem, *operands),
        Call(cupyops.setitem, *operands, 1),
        Call(cupyops.setitem, *operands, array(dtype, *shape)),
    ]
    return Problem(draw(st.sampled_from(calls)), shape, dtype)


PROBLEMS = {"masks": masks()}
