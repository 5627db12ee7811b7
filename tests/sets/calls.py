"""The test calls of `unique` and `isin`. tests/support/catalogue.py explains the tables."""

from hypothesis import strategies as st

import cupyops
from cupyops._ops.sets.unique.sorting import sorted_elements
from cupyops._planning.sets.sorting import KeyRange
from cupyops._planning.sets.tuning import HashingTuning
from cupyops._runtime.dispatch import operation
from tests.support.arrays import DTYPES
from tests.support.phantom import Call, G, K, M, bf16, c128, f16, f32, f64, i32, i64, u8
from tests.support.problems import Problem, arrays, extents

_NEVER_HASHED = HashingTuning(min_size=2**62)


@operation
def _sort_by_prefix(array):
    """Only keys that are read back as wide and far apart lead to this plan."""
    sorted_elements(array, False, KeyRange(lowest=0, zeros=0, span=2**64 - 1, gap_bits=64))


CAPTURABLE = {
    "isin": lambda d: cupyops.isin(d.rows, d.labels),
    "isin, many tests": lambda d: cupyops.isin(d.labels, d.long),
}

SYNCHRONISING = {
    "unique": lambda d: cupyops.unique(d.rows, return_inverse=True)[1],
    "unique, hashed": lambda d: cupyops.unique(d.long, return_counts=True)[1],
    "unique, rows": lambda d: cupyops.unique(d.x, axis=0),
}

LARGE = {
    "isin": Call(cupyops.isin, i64(64 * M), i64(100 * K)),
    "isin of many tests": Call(cupyops.isin, f16(K, layout="stepped"), c128(8 * G)),
    "unique by hashing": Call(cupyops.unique, i64(64 * M), return_inverse=True),
    "unique, counted": Call(cupyops.unique, bf16(8 * G), return_index=True, return_counts=True),
    "unique by radix sort": Call(cupyops.unique, f32(64 * M), True).tuned(_NEVER_HASHED),
    "unique by bitmap": Call(cupyops.unique, i32(64 * M), True, True).tuned(_NEVER_HASHED),
    "unique by a prefix": Call(_sort_by_prefix, f64(64 * M)),
    "unique complex": Call(cupyops.unique, c128(M), return_inverse=True),
    "unique rows": Call(cupyops.unique, u8(M, 10), axis=0),
}

CHANGING = {
    "isin": lambda n: Call(cupyops.isin, i64(n), i64(n // 9)),
    "unique": lambda n: Call(cupyops.unique, i32(n), return_inverse=True),
    "unique rows": lambda n: Call(cupyops.unique, f32(n, 3), axis=0),
}


@st.composite
def sets(draw):
    shape, dtype = draw(st.integers(1, 3).flatmap(extents)), draw(st.sampled_from(DTYPES))
    a, tests = draw(arrays(dtype, *shape)), draw(arrays(dtype, *draw(extents(1))))
    flags = [draw(st.booleans()) for _ in range(3)]
    calls = [
        Call(cupyops.unique, a, *flags),
        Call(cupyops.unique, a, *flags, draw(st.integers(0, len(shape) - 1))),
        Call(cupyops.isin, a, tests),
    ]
    return Problem(draw(st.sampled_from(calls)), shape, dtype)


PROBLEMS = {"sets": sets()}
