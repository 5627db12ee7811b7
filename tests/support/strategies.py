"""Hypothesis strategies for shapes, layouts, dtypes and every kind of NumPy key.

Hypothesis draws the structure; a NumPy generator that it seeds fills in the contents.
"""

import math

import numpy as np
from hypothesis import strategies as st

from tests.support.arrays import DTYPES, INTEGERS, LAYOUTS, laid_out
from tests.support.updates import extreme_indices

dtypes = st.sampled_from(DTYPES)
layouts = st.sampled_from(LAYOUTS)
generators = st.integers(0, 2**32).map(np.random.default_rng)
read_modes = st.sampled_from(["wrap", "clip", "raise", "fill"])
write_modes = st.sampled_from(["wrap", "clip", "raise", "drop"])

_lengths = st.sampled_from([*[3, 4, 2, 5, 8, 1, 7, 6] * 3, 0])


def shapes(min_dims=0, max_dims=4):
    ranks = [rank for rank in (2, 3, 1, 4, 3, 2, 0) if min_dims <= rank <= max_dims]
    return st.sampled_from(ranks).flatmap(lambda rank: st.tuples(*[_lengths] * rank))


@st.composite
def broadcastable(draw, shape):
    """A shape that broadcasts to `shape`."""
    dropped = draw(st.sampled_from([0, 0, *range(len(shape) + 1)]))
    return tuple(draw(st.sampled_from([n, n, n, 1])) for n in shape[dropped:])


@st.composite
def index_arrays(draw, shape, size, mode):
    """Indices of any dtype and layout into `size` elements, out of range where `mode` allows."""
    rng, dtype = draw(generators), draw(st.sampled_from(INTEGERS))
    indices = rng.integers(0 if dtype.kind == "u" else -size, size, shape).astype(dtype)
    if mode != "raise":
        wild = rng.choice(extreme_indices(dtype, size), shape)
        indices = np.where(rng.random(shape) < 0.25, wild, indices)
    return laid_out(indices, draw(layouts))


@st.composite
def _masks(draw, shape, count):
    """A mask with `count` true elements, or with just one, which broadcasts, if it is too small."""
    size = math.prod(shape)
    chosen = draw(generators).permutation(size) < (count if count <= size else 1)
    return laid_out(chosen.reshape(shape), draw(layouts))


@st.composite
def keys(draw, shape, mode):
    """Index arrays, masks, integers, slices, None, True and Ellipsis, in any arrangement."""
    common = draw(shapes(1, 2))  # what the index arrays and masks broadcast to
    kinds = [*["array", "slice", "array", "mask"] * 2, "integer", "ellipsis", "none", "true"]
    key, axis = [], 0
    while axis < len(shape):
        kind, size = draw(st.sampled_from(kinds)), shape[axis]
        span = draw(st.integers(1, len(shape) - axis)) if kind in ("mask", "ellipsis") else 1
        if kind in ("none", "true"):
            entry, span = (None if kind == "none" else True), 0
            kinds.remove(kind)
        elif kind == "ellipsis":
            entry, span = ..., span - draw(st.integers(0, 1))
            kinds.remove(kind)
        elif kind == "slice" or 0 in shape[axis : axis + span]:
            entry, span = draw(st.slices(size + 1) | st.just(slice(None))), 1
        elif kind == "integer":
            entry = draw(st.integers(-size, size - 1))
        elif kind == "mask":
            entry = draw(_masks(shape[axis : axis + span], common[-1]))
        else:
            index_shape = draw(broadcastable(common))
            entry = draw(index_arrays(index_shape, size, mode if index_shape else "raise"))
        key.append(entry)
        axis += span
    if "ellipsis" in kinds and len(key) > 1 and draw(st.booleans()):
        key.pop()  # trailing axes need no entry
    return tuple(key)
