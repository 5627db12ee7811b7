"""The test calls of the functions over segments. tests/support/catalogue.py explains the tables."""

from hypothesis import strategies as st

import cupyops
from tests.support.arrays import FLOATS
from tests.support.inputs import ROWS
from tests.support.phantom import Call, K, M, bf16, c128, f16, f32, i16, i32, i64
from tests.support.problems import (
    MOST_BITS,
    Problem,
    arrays,
    extents,
    index_arrays,
    reduction_by_ids,
    sized_by_ids,
    sized_by_offsets,
)

CAPTURABLE = {
    "add.reduceat": lambda d: cupyops.add.reduceat(d.values, d.starts),
    "segment_reduce, offsets": lambda d: cupyops.segment_reduce(d.values, offsets=d.offsets),
    "segment_reduce, lengths": lambda d: cupyops.segment_reduce(d.values, lengths=d.lengths),
    "segment_reduce, ids": lambda d: cupyops.segment_reduce(
        d.values, ids=d.rows, num_segments=ROWS
    ),
    "gather_reduce": lambda d: cupyops.gather_reduce(d.x, d.rows, d.offsets),
    "gather_reduce, no offsets": lambda d: cupyops.gather_reduce(d.x, d.along),
    "segment_softmax": lambda d: cupyops.segment_softmax(d.values, offsets=d.offsets),
}

LARGE = {
    "segment sum": Call(cupyops.segment_reduce, f32(2 * M, 128), offsets=i64(100 * K)),
    "segment maximum": Call(cupyops.segment_reduce, f16(M, 64), lengths=i32(K), reduce="max"),
    "segment mean": reduction_by_ids(i16(M, 16), i32(M), M, "mean"),
    "reduceat": Call(cupyops.multiply.reduceat, c128(100), i64(10)),
    "bags": Call(cupyops.gather_reduce, f16(4 * M, 128), i64(2 * M), i64(64 * K)),
    "bags of one length": Call(cupyops.gather_reduce, f32(M, 64), i32(64 * K, 20)),
    "weighted bags": Call(cupyops.gather_reduce, bf16(M, 3), i32(8), i32(4), weights=f32(8)),
    "statistics of bags": Call(
        cupyops.gather_reduce, f16(M, 128), i64(M), i64(K), weights=f32(M), reduce=("std", "last")
    ),
    "segment softmax": Call(cupyops.segment_softmax, f32(M, 8), offsets=i64(100 * K)),
    "softmax by ids": Call(cupyops.segment_softmax, f16(M, 4), ids=i32(M), num_segments=K),
}

CHANGING = {
    "segments": lambda n: Call(cupyops.segment_reduce, f32(n, 16), offsets=i64(n // 7 + 2)),
    "bags": lambda n: Call(cupyops.gather_reduce, f16(999, 64), i64(n), i64(65)),
    "bags of one length": lambda n: Call(cupyops.gather_reduce, f16(999, 64), i64(n, 20)),
}

SMALL = {
    "segment_reduce": sized_by_offsets(cupyops.segment_reduce),
    "segment_reduce by ids": sized_by_ids(cupyops.segment_reduce, reduce="mean"),
    "gather_reduce": lambda rows, n, m: Call(cupyops.gather_reduce, rows(K), i64(n), i64(m + 1)),
    "segment_softmax": sized_by_offsets(cupyops.segment_softmax),
    "segment_softmax by ids": sized_by_ids(cupyops.segment_softmax),
    "reduceat": lambda rows, n, m: Call(cupyops.add.reduceat, rows(n), i64(m)),
}

TOLERANCES = {"segment_softmax": {"rtol": 2e-5}}


@st.composite
def segments(draw):
    (rows, width), dtype = draw(extents(2)), draw(st.sampled_from(FLOATS))
    count = min(draw(extents(1))[0], 2**MOST_BITS // width)
    count = min(count, 2**61 // (rows * width))  # each of `reduceat`'s segments may be every row
    data, bounds = draw(arrays(dtype, rows, width)), draw(index_arrays(count))
    ids, reduce = draw(index_arrays(rows)), draw(st.sampled_from(["sum", "mean", "max"]))
    calls = [
        Call(cupyops.segment_reduce, data, offsets=bounds, reduce=reduce),
        Call(cupyops.segment_reduce, data, lengths=bounds, reduce=reduce),
        Call(cupyops.segment_reduce, data, ids=ids, num_segments=count, reduce=reduce),
        Call(cupyops.segment_softmax, data, lengths=bounds),
        Call(cupyops.segment_softmax, data, ids=ids, num_segments=count),
        Call(cupyops.gather_reduce, data, ids, bounds, reduce=reduce),
        Call(cupyops.add.reduceat, data, bounds),
        Call(cupyops.bincount, ids, length=count),
    ]
    return Problem(draw(st.sampled_from(calls)), (rows, width), dtype)


PROBLEMS = {"segments": segments()}
