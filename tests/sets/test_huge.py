"""Positions and counts beyond 32 bits."""

import numpy as np
import pytest

import cupyops
from tests.support.huge import BEYOND_32_BITS, assert_follows, large_gpu, made  # noqa: F401

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("large_gpu")]

LATE = 2**32 + 5


def ones_then_twos(positions):
    return 1 + (positions >= LATE)


def test_unique_counts_and_finds_first_positions():
    a = made((BEYOND_32_BITS,), np.int8, ones_then_twos)
    results = cupyops.unique(a, return_index=True, return_counts=True)
    assert [each.tolist() for each in results] == [[1, 2], [0, LATE], [LATE, a.size - LATE]]


def test_isin_reads_all_of_both_arrays():
    a = made((BEYOND_32_BITS,), np.int8, ones_then_twos)
    assert_follows(cupyops.isin(a, np.int8([2, 3])), a.shape, lambda positions: positions >= LATE)
    assert cupyops.isin(made((4,), np.int8), a).tolist() == [False, True, True, False]
