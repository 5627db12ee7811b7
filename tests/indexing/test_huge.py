"""Indexing with more than 2**32 elements on either side, and rows beyond any grid limit."""

import numpy as np
import pytest

import cupyops
from tests.support.arrays import bfloat16
from tests.support.guards import late_error
from tests.support.huge import BEYOND_32_BITS as N
from tests.support.huge import assert_follows, large_gpu, made, pattern  # noqa: F401

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.xdist_group("huge"),
    pytest.mark.usefixtures("large_gpu"),
]

FAR = np.array([0, 2**31 - 1, 2**31, 2**32 - 1, 2**32, N - 1])


def test_rows_wider_than_a_grid_dimension():
    row = 87 * 1056 * 736
    a = made((4, 87, 1056, 736), np.int64, lambda i: i)
    result = cupyops.getitem(a, [True, False, False, True])
    assert_follows(result, (2, 87, 1056, 736), lambda i: i + i // row * 2 * row)

    row = 134_217_728
    a = made((4, row), np.uint16).view(bfloat16)
    result = cupyops.take(a, [3, 0], axis=0).view(np.uint16)
    assert_follows(result, (2, row), lambda i: pattern(i % row + (i < row) * 3 * row))


def test_a_small_source_and_a_huge_result():
    count = 2**30 + 1
    a, indices = made((2, 2, 2), np.int8), made(count, np.int8, lambda i: pattern(i) % 2)
    result = cupyops.take(a, indices, axis=1)
    assert_follows(
        result,
        (2, count, 2),
        lambda i: i // (2 * count) * 4 + pattern(i // 2 % count) % 2 * 2 + i % 2,
    )


def test_a_few_elements_of_a_huge_array():
    a = made(N, np.int8)
    assert cupyops.take(a, FAR, mode="raise").tolist() == pattern(FAR).tolist()
    assert cupyops.take(a[::-1], FAR).tolist() == pattern(N - 1 - FAR).tolist()
    square = a[: 65537**2].reshape(65537, 65537)
    corner = np.array([-1, 65536], np.int32)
    assert cupyops.getitem(square, (corner, corner)).tolist() == [pattern(65537**2 - 1)] * 2
    cupyops.put(a, FAR[:3], -1)
    cupyops.put(a, np.tile(FAR[3:], 2), [5, 5, 5, -1, -1, -1], deterministic=True)
    assert [int(a[i]) for i in FAR.tolist()] == [-1] * 6
    for i in FAR.tolist():
        a[i] = pattern(i)
    assert_follows(a, (N,), pattern)


def test_a_huge_number_of_indices():
    indices, table = made(N, np.int8), made(113, np.int8, lambda i: 112 - i)
    result = cupyops.take(table, indices)
    assert_follows(result, (N,), lambda i: 112 - pattern(i))

    indices[-1] = 113
    with pytest.raises(IndexError, match="index 113"):
        cupyops.take(table, indices, out=result, mode="raise")
    with late_error(match="holds 113"):
        cupyops.take(table, indices, out=result)
    result[-1] = -7
    target = made(114, np.int8)
    cupyops.put(target, indices, result)
    assert target.tolist() == [*range(112, -1, -1), -7]


def test_rows_of_a_huge_array_in_reverse():
    rows, width = 2**22 + 3, 1024
    a, order = made((rows, width), np.int8), made(rows, np.int32, lambda i: rows - 1 - i)

    def flipped(i):
        return pattern((rows - 1 - i // width) * width + i % width)

    result = cupyops.take(a, order, axis=0)
    assert_follows(result, a.shape, flipped)
    cupyops.setitem(result, order, result)
    assert_follows(result, a.shape, pattern)


def test_a_mask_with_more_than_2_to_the_32_true_elements():
    gap = 2**20  # one element in this many is false
    a, mask = made(N, np.int8), made(N, bool, lambda i: i % gap != gap - 1)
    selected = cupyops.getitem(a, mask)
    assert selected.size > 2**32
    assert_follows(selected, (N - N // gap,), lambda i: pattern(i + i // (gap - 1)))
    cupyops.setitem(a, mask, 0)
    assert_follows(a, (N,), lambda i: pattern(i) * (i % gap == gap - 1))
    cupyops.setitem(a, mask, selected)
    assert_follows(a, (N,), pattern)
