"""Parts from which the families build calls of any size, up to 2^40 elements."""

import math
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import cupyops
from tests.support.arrays import DTYPES, FLOATS, INTEGERS, LAYOUTS
from tests.support.phantom import (
    Call,
    array,
    i64,
)

MOST_BITS = 40


class Problem(NamedTuple):
    call: Call
    shape: tuple  # of the main array
    dtype: np.dtype
    axis: int = 0
    indices: int = 0
    buffer_bytes: int = (
        0  # of the accumulation buffer that `accumulate` or `deterministic` may ask for
    )

    @property
    def size(self):
        return math.prod(self.shape)

    @property
    def nbytes(self):
        return self.size * self.dtype.itemsize


@st.composite
def extents(draw, count):
    """`count` numbers, often round or nearly so, whose product often straddles 2^31 or 2^32."""
    bits = draw(st.integers(0, MOST_BITS) | st.integers(30, 33) | st.integers(34, MOST_BITS))
    cuts = sorted(draw(st.integers(0, bits)) for _ in range(count - 1))
    powers = [2 ** (high - low) for low, high in zip([0, *cuts], [*cuts, bits], strict=True)]
    return tuple(n - draw(st.integers(0, min(1, n // 2)) | st.integers(0, n // 2)) for n in powers)


def arrays(dtype, *shape):
    layouts = st.just("dense") | st.sampled_from(LAYOUTS)
    return layouts.map(lambda layout: array(dtype, *shape, layout=layout))


def index_arrays(*shape):
    return st.sampled_from(INTEGERS).flatmap(lambda dtype: arrays(dtype, *shape))


@st.composite
def indexed(draw):
    """The shapes (outer, size, inner) and (outer, count, inner), and a dtype."""
    outer, count, inner = draw(extents(3))
    outer = draw(st.sampled_from([1, outer]))
    inner = draw(st.sampled_from([1, inner]))
    size = min(draw(extents(1))[0], 2**MOST_BITS // (outer * inner))
    return (outer, size, inner), (outer, count, inner), draw(st.sampled_from(DTYPES))


@st.composite
def writes(draw, function, **options):
    shape, paired, dtype = draw(indexed())
    indices = draw(index_arrays(paired[1]))
    options = {name: draw(values) for name, values in options.items()}
    if dtype not in FLOATS:
        options.pop("accumulate", None)
    target, values = draw(arrays(dtype, *shape)), draw(arrays(dtype, *paired))
    call = Call(function, target, (slice(None), indices), values, **options)
    wide = target.size * max(8, dtype.itemsize) if any(options.values()) else 0
    # Each position before the indexed axis repeats the indices.
    return Problem(call, paired, dtype, 1, paired[0] * paired[1], wide)


def reduction_by_ids(data, ids, count, reduce):
    return Call(cupyops.segment_reduce, data, ids=ids, num_segments=count, reduce=reduce)


# ---- Entries of a family's SMALL table ----


def sized_write(function, **options):
    return lambda rows, n, m: Call(function, rows(m), i64(n), rows(n), **options)


def sized_by_offsets(function):
    return lambda rows, n, m: Call(function, rows(n), offsets=i64(m + 1))


def sized_by_ids(function, **options):
    return lambda rows, n, m: Call(function, rows(n), ids=i64(n), num_segments=m, **options)


@st.composite
def along_an_axis(draw, *calls):
    """Each of `calls` makes a `Call` from an array of any dtype and layout, and one of its axes."""
    shape, dtype = draw(st.integers(1, 3).flatmap(extents)), draw(st.sampled_from(DTYPES))
    a, axis = draw(arrays(dtype, *shape)), draw(st.integers(0, len(shape) - 1))
    return Problem(draw(st.sampled_from(calls))(a, axis), shape, dtype, axis)
