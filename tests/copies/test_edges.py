"""The kernels at the ends of arrays, also with 64 lanes, 64-bit offsets and a grid that loops."""

import numpy as np
import pytest

from cupyops._ops.copies import casts, extensions, joins
from tests.support.arrays import assert_same_bits, random_bits

pytestmark = pytest.mark.sanitized


def noise(*shape, dtype="uint16"):
    return random_bits(np.random.default_rng(sum(shape)), shape, np.dtype(dtype))


@pytest.mark.parametrize(
    ("shape", "order"),
    [((264, 200), (1, 0)), ((9001, 3), (1, 0)), ((3, 9000), (1, 0)), ((136, 72, 3), (1, 0, 2))],
)
def test_transposes(kernels, shape, order):
    a = noise(*shape).transpose(order)
    assert_same_bits(kernels.get(casts.copied(kernels.put(a), None, "C")), a)


@pytest.mark.parametrize("count", [3, 20, 130])
def test_stacks(kernels, count):
    pieces = [noise(30011 // count) + np.uint16(i) for i in range(count)]
    result = joins.join_by_table([kernels.put(each) for each in pieces], 1, True)
    assert_same_bits(kernels.get(result), np.stack(pieces, 1))


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_padding(kernels, mode):
    a, widths = noise(61, 101), ((70, 1), (2, 5))
    result = extensions.pad(kernels.put(a), widths, mode, np.zeros((), a.dtype))
    assert_same_bits(kernels.get(result), np.pad(a, widths, mode))


def test_pieces_of_odd_lengths(kernels):
    pieces = [noise(3, n) for n in (1, 1001, 0, 7)]
    result = joins.join_by_table([kernels.put(each) for each in pieces], 1, False)
    assert_same_bits(kernels.get(result), np.concatenate(pieces, 1))


def test_rolling(kernels):
    a = noise(61, 101)
    result = extensions.roll(kernels.put(a), (5, -3), (0, 1))
    assert_same_bits(kernels.get(result), np.roll(a, (5, -3), (0, 1)))
