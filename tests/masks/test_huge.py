"""`nonzero`, `repeat` and `searchsorted` beyond 32-bit offsets."""

import pytest

import cupyops
from tests.support.huge import BEYOND_32_BITS, assert_follows, large_gpu, made, pattern  # noqa: F401

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.xdist_group("huge"),
    pytest.mark.usefixtures("large_gpu"),
]


def test_nonzero_of_a_huge_mask():
    mask = made((BEYOND_32_BITS,), bool, lambda i: pattern(i) == 0)
    assert_follows(cupyops.flatnonzero(mask), (-(-BEYOND_32_BITS // 113),), lambda i: 113 * i)


def test_a_huge_result_of_repeat():
    length = BEYOND_32_BITS // 1001
    a, counts = made((length,), "u1"), made((length,), "i2", lambda i: 0 * i + 1001)
    assert_follows(cupyops.repeat(a, counts), (1001 * length,), lambda i: pattern(i // 1001))


def test_a_search_of_a_huge_table():
    import cupy

    table = made((BEYOND_32_BITS,), "u1", lambda i: i >> 25)
    positions = cupyops.searchsorted(table, cupy.arange(130, dtype="u1"))
    assert positions.tolist() == [min(i << 25, BEYOND_32_BITS) for i in range(130)]
