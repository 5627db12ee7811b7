"""The softmax family past 2³¹ and 2³² elements. Data is made and checked on the GPU."""

import math

import numpy as np
import pytest

import cupyops
from tests.softmax.softmaxes import assert_close, logits, reference

pytestmark = pytest.mark.xdist_group("huge")


@pytest.fixture
def cupy(gpu):
    import cupy

    yield cupy
    cupy.get_default_memory_pool().free_all_blocks()


def test_rows_of_odd_width_past_2_to_the_32(cupy):
    slab = logits((128, 50259), np.float16)
    x = cupy.empty((669, *slab.shape), np.float16)
    x[...] = cupy.asarray(slab)
    cupyops.softmax(x, -1, out=x)
    expected = reference("softmax", slab, -1)
    for index in (0, 334, 668):
        assert_close(x[index].get(), expected, np.float16)
    sums = cupy.concatenate([x[i : i + 223].sum(-1, dtype=np.float32) for i in (0, 223, 446)])
    assert float(abs(sums - 1).max()) < 1e-3


def test_more_than_2_to_the_31_rows(cupy):
    x = cupy.full((2_200_000_000, 1), 3, np.float16)
    result = cupyops.softmax(x, 1).reshape(2200, -1)
    assert bool((result == 1).all(axis=1).all())


def test_a_row_of_more_than_2_to_the_31(cupy):
    length = 2**31 + 2**20
    x = cupy.zeros(length, np.float32)
    x[-1] = 20
    total = math.log(length - 1 + math.exp(20))
    assert_close(cupyops.logsumexp(x).get(), total, np.float32)
    assert_close(cupyops.cross_entropy(x, length - 1).get(), total - 20, np.float32, 1)
    cupyops.softmax(x, out=x)
    pieces = x.reshape(-1, 2**20)
    assert_close(pieces.min(axis=1).get(), np.full(2049, math.exp(-total)), np.float32)
    expected = np.exp(np.r_[np.zeros(2048), 20] - total)
    assert_close(pieces.max(axis=1).get(), expected, np.float32)


def test_columns_past_2_to_the_32(cupy):
    column = logits((21, 1), np.float16)
    x = cupy.empty((21, 200 * 2**20), np.float16)
    x[...] = cupy.asarray(column)
    cupyops.log_softmax(x, 0, out=x)
    pieces, expected = x.reshape(21, 200, -1), reference("log_softmax", column, 0)
    for extreme in (pieces.min(axis=2), pieces.max(axis=2)):
        assert_close(extreme.get(), np.broadcast_to(expected, (21, 200)), np.float16, 1)
