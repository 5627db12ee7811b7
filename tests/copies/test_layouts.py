"""Hooked copies and joins, in the layouts and dtypes that reach each variant of their kernels."""

import numpy as np
import pytest

from tests.copies.compare import WORDS, assert_as_numpy, noise

pytestmark = pytest.mark.sanitized

TRANSPOSES = [
    ("float32", (260, 132), (1, 0)),
    ("float32", (131, 257), (1, 0)),
    ("uint8", (272, 144), (1, 0)),
    ("complex128", (70, 45), (1, 0)),
    ("float16", (2, 3000, 3), (0, 2, 1)),
    ("float16", (2, 3, 3000), (0, 2, 1)),
    ("float32", (2501, 2), (1, 0)),
    ("float32", (5, 1001), (1, 0)),
    ("uint8", (144, 80, 3), (1, 0, 2)),
    ("float32", (2, 67, 45, 3), (0, 2, 1, 3)),
    ("float16", (5, 800, 2), (1, 0, 2)),
    ("float16", (800, 5, 3), (1, 0, 2)),
    ("int64", (40, 3, 50), (2, 1, 0)),
]


@pytest.mark.parametrize(("dtype", "shape", "order"), TRANSPOSES)
def test_transposing_copies(place, dtype, shape, order):
    a = noise(shape, dtype)
    assert_as_numpy(place, lambda xp, a: a.transpose(order).copy(), a, served="copy")


def test_a_transposing_cast_into_a_window(place):
    def call(xp, a, b):
        a[1:-1, 4:-4] = b[::-1].T

    assert_as_numpy(
        place, call, noise((162, 208)), noise((200, 160), "uint8"), served="slice assignment"
    )


@pytest.mark.parametrize("dtype", WORDS)
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_pieces_of_odd_lengths(place, dtype, axis):
    shapes = [(*(3, 5, 7)[:axis], n, *(3, 5, 7)[axis + 1 :]) for n in (41, 0, 1, 130)]
    pieces = [noise(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    assert_as_numpy(place, lambda xp, *x: xp.concatenate(x, axis), *pieces, served="concatenate")


@pytest.mark.parametrize("count", [1, 8, 9, 120, 121, 300])
def test_tables_of_each_kind(place, count):
    pieces = [noise((9,), seed=seed) for seed in range(count)]
    assert_as_numpy(place, lambda xp, *x: xp.stack(x, -1), *pieces, served="stack")


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_padding(place, mode, dtype):
    a = noise((37, 101), dtype)
    assert_as_numpy(place, lambda xp, a: xp.pad(a, ((2, 0), (3, 5)), mode), a, served="pad")


@pytest.mark.parametrize("dtype", WORDS)
def test_rolling(place, dtype):
    a = noise((37, 101), dtype)
    assert_as_numpy(place, lambda xp, a: xp.roll(a, (5, -7), (0, 1)), a, served="roll")


@pytest.mark.parametrize("shift", [np.s_[1:], np.s_[:-1]])
def test_a_slice_is_read_before_it_is_written(place, shift):
    def call(xp, a):
        a[shift] = a[:-1] if shift.start else a[1:]

    assert_as_numpy(place, call, noise((300, 150)), served="slice assignment")


@pytest.mark.parametrize(("dtype", "count"), [("uint8", 3), ("uint8", 4), ("float16", 2)])
def test_narrow_columns_are_interleaved(place, dtype, count):
    pieces = [noise((265, 251), dtype, seed) for seed in range(count)]
    assert_as_numpy(place, lambda xp, *x: xp.stack(x, -1), *pieces, served="stack")


@pytest.mark.parametrize("join", ["concatenate", "stack"])
def test_every_piece_is_read_before_out_is_written(place, join):
    def reordered(xp, a):
        source = a.copy() if xp is np else a  # as NumPy writes each piece before it reads the next
        pieces = [source[2:], source[:2]] if join == "concatenate" else list(source[::-1])
        return getattr(xp, join)(pieces, out=a)

    assert_as_numpy(place, reordered, noise((3, 40)), served=join)


def test_a_value_with_extra_leading_axes_is_read_first_too(place):
    def call(xp, a):
        a[0, 1:] = a[:1, :-1]

    assert_as_numpy(place, call, noise((2, 3000)), served="slice assignment")


@pytest.mark.parametrize("served", ["slice assignment", "copyto"])
def test_records_are_read_before_they_are_written(place, served):
    def call(xp, a):
        records = a.view(np.dtype([("key", "i4"), ("value", "f4")]))
        if served == "copyto":
            xp.copyto(records[1:], records[:-1])
        else:
            records[1:] = records[:-1]

    assert_as_numpy(place, call, noise(3000, "int64"), served=served)
