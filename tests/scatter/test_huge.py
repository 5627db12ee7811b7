"""Scatters and segments with more than 2**32 elements on either side."""

import numpy as np
import pytest

import cupyops
from tests.support.huge import BEYOND_32_BITS as N
from tests.support.huge import assert_follows, large_gpu, made, pattern  # noqa: F401

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.xdist_group("huge"),
    pytest.mark.usefixtures("large_gpu"),
]

FAR = [0, 2**31 - 1, 2**31, 2**32 - 1, 2**32, N - 1]
ROWS, WIDTH = 2**22 + 3, 1024


def pattern_sum(stop):
    """The sum of `pattern` over the first `stop` positions."""
    periods, rest = divmod(stop, 113)
    return periods * sum(range(113)) + sum(range(rest))


@pytest.mark.parametrize(
    ("dtype", "deterministic"), [(np.int8, False), (np.float16, False), (np.float16, True)]
)
def test_a_few_updates_to_a_huge_target(dtype, deterministic):
    a = made(N, dtype)
    cupyops.scatter_add(a, FAR * 3, 2, deterministic=deterministic)
    assert [int(a[i]) for i in FAR] == [pattern(i) + 6 for i in FAR]
    for i in FAR:
        a[i] = pattern(i)
    assert_follows(a, (N,), pattern)


def test_a_huge_number_of_updates():
    x = made(N, np.int8)
    assert cupyops.bincount(x).tolist() == [N // 113 + (i < N % 113) for i in range(113)]
    x.fill(1)
    assert cupyops.bincount(x, length=2).tolist() == [0, N]
    totals = made(2, np.int64)
    cupyops.subtract.at(totals, x, x)
    assert totals.tolist() == [0, 1 - N]


@pytest.mark.parametrize("deterministic", [False, True])
def test_huge_rows_of_values_into_a_huge_target(deterministic):
    a, values = made((ROWS, WIDTH), np.float16), made((ROWS, WIDTH), np.int8)
    order = made(ROWS, np.int32, lambda i: ROWS - 1 - i)
    cupyops.scatter_add(a, order, values, deterministic=deterministic)
    assert_follows(
        a, a.shape, lambda i: pattern(i) + pattern((ROWS - 1 - i // WIDTH) * WIDTH + i % WIDTH)
    )


def test_rows_wider_than_a_grid_dimension():
    width = 2**28 + 1
    a, values = made((2, width), np.float16), made(width, np.float16)
    cupyops.scatter_add(a, [1, 1], values)
    assert_follows(a, a.shape, lambda i: pattern(i) + (i >= width) * 2 * pattern(i % width))


def test_segments_of_a_huge_array():
    data, offsets = made(N, np.int8), [0, 5, 2**32 + 9, N - 7, N]
    expected = np.diff([pattern_sum(stop) for stop in offsets])
    assert cupyops.add.reduceat(data, offsets[:-1]).tolist() == expected.tolist()
    for arguments in ({"offsets": offsets}, {"lengths": np.diff(offsets)}):
        sums = cupyops.segment_reduce(data, dtype=np.int8, **arguments)
        assert sums.tolist() == expected.astype(np.int8).tolist()


def test_bags_from_a_huge_table_into_a_huge_result():
    table = made((ROWS, WIDTH), np.int8)
    indices = made(ROWS, np.int32, lambda i: ROWS - 1 - i)
    offsets = made(ROWS + 1, np.int32, lambda i: i)
    result = cupyops.gather_reduce(table, indices, offsets, dtype=np.int8)
    assert_follows(
        result, table.shape, lambda i: pattern((ROWS - 1 - i // WIDTH) * WIDTH + i % WIDTH)
    )


def test_a_histogram_of_a_huge_number_of_samples():
    x = made(N, np.int8)
    counts, _ = cupyops.histogram(x, 113, (0, 113))
    assert counts.tolist() == [N // 113 + (i < N % 113) for i in range(113)]
    assert cupyops.histogram(x, 1, weights=x)[0].tolist() == [pattern_sum(N)]


def test_a_gather_scatter_between_the_ends_of_huge_arrays():
    a, table = made((ROWS, WIDTH), np.float16), made((ROWS, WIDTH), np.int8)
    for deterministic in False, True:
        expected = a[[0, -1]] + table[[-1, 0]]
        cupyops.gather_scatter(a, [0, -1], table, [-1, 0], deterministic=deterministic)
        assert a[[0, -1]].tolist() == expected.tolist()
