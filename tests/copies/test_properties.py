"""Copies and joins of any shape and strides give NumPy's bits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.copies.compare import assert_as_numpy, noise

extents = st.sampled_from([1, 2, 3, 4, 7, 16, 33])
shapes = st.lists(extents, min_size=1, max_size=3).map(tuple)


@st.composite
def views(draw, shape):
    """The shape of an array, and the function that makes a view of it with `shape`."""
    order = draw(st.permutations(range(len(shape))) | st.just(list(range(len(shape)))))
    steps = [draw(st.sampled_from([1, 1, 1, 2, -1])) for _ in shape]
    starts = [draw(st.integers(0, 1)) for _ in shape]
    stored = [
        start + shape[order.index(axis)] * abs(step)
        for axis, (start, step) in enumerate(zip(starts, steps, strict=True))
    ]
    cut, stepped = tuple(np.s_[n:] for n in starts), tuple(np.s_[::n] for n in steps)
    return tuple(stored), lambda a: a[cut][stepped].transpose(order)


def check(place, data, shapes, call, served):
    stored, makers = zip(*[data.draw(views(shape)) for shape in shapes], strict=True)

    def on_views(xp, *arrays):
        return call(xp, *[make(a) for make, a in zip(makers, arrays, strict=True)])

    arrays = [noise(shape, seed=seed) for seed, shape in enumerate(stored)]
    assert_as_numpy(place, on_views, *arrays, served=served)


@given(st.data(), shapes, st.sampled_from("CFAK"))
def test_copy(place, data, shape, order):
    check(place, data, [shape], lambda xp, a: a.copy(order), "copy")


@given(st.data(), st.tuples(*[st.sampled_from([3, 36, 129, 400])] * 2, st.sampled_from([1, 3])))
def test_copyto_between_planes(place, data, shape):
    check(place, data, [shape, shape], lambda xp, a, b: xp.copyto(a, b), "copyto")


@given(st.data(), shapes, st.lists(st.integers(0, 9), min_size=1, max_size=4))
def test_concatenate(place, data, shape, lengths):
    axis = data.draw(st.integers(0, len(shape) - 1))
    pieces = [(*shape[:axis], n, *shape[axis + 1 :]) for n in lengths]
    check(place, data, pieces, lambda xp, *x: xp.concatenate(x, axis), "concatenate")


@given(st.data(), shapes, st.integers(1, 3))
def test_stack(place, data, shape, count):
    axis = data.draw(st.integers(-len(shape) - 1, len(shape)))
    check(place, data, [shape] * count, lambda xp, *x: xp.stack(x, axis), "stack")


@given(st.data(), shapes, st.lists(st.integers(-70, 70), min_size=1, max_size=3))
def test_roll(place, data, shape, shifts):
    axis = st.integers(-len(shape), len(shape) - 1)
    axes = data.draw(st.none() | axis | st.tuples(*[axis] * len(shifts)))
    check(place, data, [shape], lambda xp, a: xp.roll(a, shifts, axes), "roll")


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@given(data=st.data(), shape=shapes)
def test_pad(place, mode, data, shape):
    widths = [[data.draw(st.sampled_from([0, 0, 1, 2, 9])) for _ in "lr"] for _ in shape]
    options = {"constant_values": -2.5} if mode == "constant" else {}
    check(place, data, [shape], lambda xp, a: xp.pad(a, widths, mode, **options), "pad")


@given(st.data(), shapes, st.lists(st.integers(0, 3), min_size=1, max_size=3))
def test_tile(place, data, shape, reps):
    check(place, data, [shape], lambda xp, a: xp.tile(a, reps), "tile")


@given(st.integers(1, 40), *[st.tuples(st.integers(0, 40), st.sampled_from([1, 2, -1]))] * 2)
def test_slices_of_one_array_may_overlap(place, length, written, read):
    def part(a, start, step):
        return a[start : start + length * abs(step)][::step]

    def call(xp, a):
        part(a, *written)[...] = part(a, *read)

    assert_as_numpy(place, call, noise((120,)), served="slice assignment")
