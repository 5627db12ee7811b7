"""Hypothesis strategies for calls of every family, at any size up to 2^40 elements."""

import math
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import cupyops
from tests.support.arrays import DTYPES, FLOATS, INTEGERS, LAYOUTS
from tests.support.phantom import Call, array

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
def _indexed(draw):
    """The shapes (outer, size, inner) and (outer, count, inner), and a dtype."""
    outer, count, inner = draw(extents(3))
    outer = draw(st.sampled_from([1, outer]))
    inner = draw(st.sampled_from([1, inner]))
    size = min(draw(extents(1))[0], 2**MOST_BITS // (outer * inner))
    return (outer, size, inner), (outer, count, inner), draw(st.sampled_from(DTYPES))


@st.composite
def gathers(draw):
    shape, result, dtype = draw(_indexed())
    along = draw(st.booleans())
    indices = draw(index_arrays(*result) if along else index_arrays(result[1]))
    function = cupyops.take_along_axis if along else cupyops.take
    mode = draw(st.sampled_from(["wrap", "raise", "fill"]))
    call = Call(function, draw(arrays(dtype, *shape)), indices, 1, mode=mode)
    return Problem(call, result, dtype, 1, indices.size)


@st.composite
def _writes(draw, function, **options):
    shape, paired, dtype = draw(_indexed())
    indices = draw(index_arrays(paired[1]))
    options = {name: draw(values) for name, values in options.items()}
    if dtype not in FLOATS:
        options.pop("accumulate", None)
    target, values = draw(arrays(dtype, *shape)), draw(arrays(dtype, *paired))
    call = Call(function, target, (slice(None), indices), values, **options)
    wide = target.size * max(8, dtype.itemsize) if any(options.values()) else 0
    # Each position before the indexed axis repeats the indices.
    return Problem(call, paired, dtype, 1, paired[0] * paired[1], wide)


def puts():
    return _writes(cupyops.setitem, deterministic=st.booleans())


def scatters():
    sums = _writes(
        cupyops.scatter_add,
        deterministic=st.booleans(),
        accumulate=st.sampled_from([None, np.float64]),
    )
    return sums | _writes(cupyops.scatter_max)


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


@st.composite
def segments(draw):
    (rows, width), dtype = draw(extents(2)), draw(st.sampled_from(FLOATS))
    count = min(draw(extents(1))[0], 2**MOST_BITS // width)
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


@st.composite
def histograms(draw):
    (count,), (bins, more) = draw(extents(1)), draw(extents(2))
    x = draw(arrays(dtype := draw(st.sampled_from(FLOATS + INTEGERS)), count))
    weights = draw(st.none() | arrays(np.float32, count))
    calls = [
        Call(cupyops.histogram, x, bins * more, (0, np.float64(1)), draw(st.booleans()), weights),
        Call(cupyops.histogram2d, x, array(dtype, count), (bins, more), [(0, 1), None], weights),
    ]
    return Problem(draw(st.sampled_from(calls)), (count,), dtype, indices=count)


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


FAMILIES = {each.__name__: each() for each in (gathers, puts, scatters, masks, segments, softmaxes)}
FAMILIES["statistics"] = statistics()
FAMILIES["choices"] = choices()
FAMILIES["selections"] = selections()
FAMILIES["sets"] = sets()
FAMILIES["histograms"] = histograms()
FAMILIES["graphs"] = graphs()
