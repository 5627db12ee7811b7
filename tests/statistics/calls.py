"""The test calls of the grouped statistics. tests/support/catalogue.py explains the tables."""

from hypothesis import strategies as st

import cupyops
from tests.support.arrays import FLOATS
from tests.support.inputs import ROWS
from tests.support.phantom import Call, K, M, bf16, f16, f32, f64, i8, i32, i64, u16, u64
from tests.support.problems import (
    MOST_BITS,
    Problem,
    arrays,
    extents,
    index_arrays,
    reduction_by_ids,
    sized_by_ids,
)

CAPTURABLE = {
    "segment_reduce, argmax": lambda d: cupyops.segment_reduce(
        d.values, ids=d.rows, num_segments=ROWS, reduce="argmax"
    ),
    "segment_reduce, median": lambda d: cupyops.segment_reduce(
        d.values, ids=d.rows, num_segments=ROWS, reduce="median"
    ),
    "ndimage.sum_labels": lambda d: cupyops.ndimage.sum_labels(d.x, d.along, d.labels),
    "ndimage.minimum, hashed": lambda d: cupyops.ndimage.minimum(d.long, d.long, d.labels),
    "ndimage.mean, one region": lambda d: cupyops.ndimage.mean(d.x, d.mask),
    "ndimage.center_of_mass": lambda d: cupyops.ndimage.center_of_mass(d.logs, d.along, [3, 1])[1],
}

SYNCHRONISING = {
    "ndimage.maximum, one region": lambda d: cupyops.ndimage.maximum(d.x, d.along, 3),
}

LARGE = {
    "variance of rows": reduction_by_ids(f32(M, 200), i64(M), 50, "var"),
    "variance by ids": reduction_by_ids(f32(64 * M), i64(64 * M), 1000, "var"),
    "positions by ids": reduction_by_ids(f32(64 * M), i64(64 * M), 100_000, "argmax"),
    "regions": reduction_by_ids(
        f64(4 * K, 4 * K), i32(4 * K, 4 * K), 4 * K, ("std", "argmin", "first")
    ),
    "median by ids": reduction_by_ids(f16(M, 3), i32(M), K, "median"),
    "median of one column": reduction_by_ids(f32(M), i32(M), K, "median"),
    "variance in compact cells": reduction_by_ids(f32(16 * M), i32(16 * M), 10_000, "std"),
    "statistics by offsets": Call(
        cupyops.segment_reduce,
        bf16(M, 64),
        offsets=i64(K),
        reduce=("logsumexp", "all"),
        skipna=True,
    ),
    "means of regions": Call(
        cupyops.ndimage.mean, f32(4 * K, 4 * K), i32(4 * K, 4 * K), i32(4 * K)
    ),
    "minima of small regions": Call(cupyops.ndimage.minimum, f16(99, 99), u64(99, 1), i8(3)),
    "the foreground's center": Call(cupyops.ndimage.center_of_mass, u16(K, K, 9), f32(K, K, 9)),
}

CHANGING = {
    "variance by ids": lambda n: Call(
        cupyops.segment_reduce, f32(n), ids=i32(n), num_segments=n // 99, reduce="var"
    ),
    "statistics of rows": lambda n: Call(
        cupyops.segment_reduce, f32(n, 64), ids=i32(n), num_segments=50, reduce=("std", "median")
    ),
    "regions of more rows": lambda n: Call(cupyops.ndimage.mean, f32(n, 99), i32(n, 99), i32(999)),
    "more regions": lambda n: Call(cupyops.ndimage.minimum, f32(500, 500), i32(500, 500), i64(n)),
}

SMALL = {
    "statistics by ids": sized_by_ids(cupyops.segment_reduce, reduce=("var", "last", "median")),
    "ndimage": lambda rows, n, m: Call(cupyops.ndimage.mean, rows(n), i64(n, 1), i64(m)),
}


@st.composite
def statistics(draw):
    (rows, width), dtype = draw(extents(2)), draw(st.sampled_from(FLOATS))
    count = min(draw(extents(1))[0], 2**MOST_BITS // width)
    reduce = draw(st.sampled_from(["var", "median", ("argmin", "first"), ("logsumexp", "std")]))
    where = {"lengths": draw(index_arrays(count))}
    if draw(st.booleans()):
        where = {"ids": draw(index_arrays(rows)), "num_segments": count}
    call = Call(cupyops.segment_reduce, draw(arrays(dtype, rows, width)), reduce=reduce, **where)
    return Problem(call, (rows, width), dtype)


PROBLEMS = {"statistics": statistics()}
