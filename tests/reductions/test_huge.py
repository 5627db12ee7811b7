"""Lines, and numbers of lines, beyond 2^32."""

import numpy as np
import pytest

import cupyops
from tests.support.huge import BEYOND_32_BITS, assert_follows, large_gpu, made, pattern

__all__ = ["large_gpu"]
pytestmark = [
    pytest.mark.gpu,
    pytest.mark.xdist_group("huge"),
    pytest.mark.usefixtures("large_gpu"),
]


def test_one_line():
    a, values = made((BEYOND_32_BITS,), np.uint8), np.arange(113)
    counts = BEYOND_32_BITS // 113 + (values < BEYOND_32_BITS % 113)
    mean = counts @ values / BEYOND_32_BITS
    assert int(cupyops.sum(a)) == counts @ values
    assert int(cupyops.count_nonzero(a)) == BEYOND_32_BITS - counts[0]
    assert float(cupyops.mean(a)) == pytest.approx(mean, 1e-15)
    variance = counts @ (values - mean) ** 2 / BEYOND_32_BITS
    assert float(cupyops.var(a)) == pytest.approx(variance, 1e-12)
    a[-1] = 200
    assert int(cupyops.max(a)) == 200


def test_narrow_columns_of_halves():
    a = made((BEYOND_32_BITS, 3), np.float16, lambda at: at % 3 + 1000)
    assert cupyops.nanmean(a, axis=0).tolist() == [1000, 1001, 1002]
    assert cupyops.std(a, axis=0).tolist() == [0, 0, 0]


def test_many_lines():
    result = cupyops.bitwise_xor.reduce(made((BEYOND_32_BITS, 2), np.uint8), axis=1)
    assert_follows(result, (BEYOND_32_BITS,), lambda at: pattern(2 * at) ^ pattern(2 * at + 1))
