"""Selection at the sizes where each method is really chosen."""

import math

import numpy as np
import pytest

import cupyops
from cupyops._runtime.source import pack
from tests.selection.ranking import check_partition, check_ranks, patterned
from tests.support import huge, specs
from tests.support.arrays import assert_same_bits
from tests.support.huge import large_gpu  # noqa: F401
from tests.support.phantom import Call, array

SHAPES = [(rows, n) for rows in (1, 70, 5000) for n in (5, 200, 2048, 70_000, 2**22)]


def scratch_share(function, a, *arguments):
    planned = Call(function, a, *arguments).on(specs.H100)
    return (planned.scratch - 512) / (a.size * a.dtype.itemsize)  # less the gaps that align it


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8"])
def test_scratch_is_within_its_limits(dtype):
    for shape in SHAPES:
        a, n = array(dtype, *shape), shape[1]
        for k in {min(n, k) for k in (1, 32, n // 128, n // 64, n // 48, 2048)}:
            assert scratch_share(cupyops.top_k, a, k) < 0.1 or k > 2048, (shape, k)
        for ranks in (1, 31):
            q = np.linspace(0, 1, ranks)
            assert scratch_share(cupyops.quantile, a, q, 1) <= 2
            assert scratch_share(cupyops.argpartition, a, (q * (n - 1)).astype(int)) <= 2


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8"])
def test_a_sort_within_a_selection_takes_one_buffer_and_its_counters(dtype):
    """The buffer has a key and a position for each element, or else is a second copy."""
    q, itemsize = np.linspace(0, 1, 100), np.dtype(dtype).itemsize
    counters, pairs = 1 / itemsize, max(2, 8 / itemsize)
    for rows, n in SHAPES:
        a, ranks = array(dtype, rows, n), (q * (n - 1)).astype(int)
        assert scratch_share(cupyops.quantile, a, q, 1) <= 2 + counters
        assert scratch_share(cupyops.argpartition, a, ranks) <= pairs + counters
        for k in (n // 2, n - 1, n):
            assert scratch_share(cupyops.top_k, a, k) <= pairs + counters


@pytest.mark.parametrize(
    "call",
    [
        lambda a: Call(cupyops.top_k, a, math.isqrt(a.shape[1])),
        lambda a: Call(cupyops.argpartition, a, a.shape[1] // 3),
        lambda a: Call(cupyops.median, a, 1),
    ],
)
def test_every_length_to_4096_takes_at_most_6_kernels(call):
    planned = [call(array("f4", 32, n)).on(specs.H100) for n in range(2, 4097, 7)]
    assert len({pack(each).entry for plan in planned for each in plan.launches}) <= 6


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64])
@pytest.mark.parametrize(
    "shape",
    [(9000, 31), (5000, 60), (5000, 200), (4100, 700), (300, 9001), (3, 1_100_001)],
    ids=str,
)
def test_large_problems(gpu, shape, dtype):
    for pattern in ("bits", "rising", "two values"):
        with np.errstate(over="ignore"):
            a = patterned(pattern, shape, dtype)
        expected = np.argsort(a, kind="stable")
        for k in (7, shape[1] // 3):
            values, indices = cupyops.top_k(gpu.put(a), k, mode="smallest")
            assert_same_bits(gpu.get(indices), expected[:, :k])
            assert_same_bits(gpu.get(values), np.take_along_axis(a, expected[:, :k], 1))
        check_partition(gpu, a, [shape[1] // 2, shape[1] // 5])
        check_ranks(gpu, a, [0.5, 0.9])


@pytest.mark.gpu
@pytest.mark.xdist_group("huge")
@pytest.mark.usefixtures("large_gpu")
def test_a_line_beyond_32_bits():
    import cupy

    length = huge.BEYOND_32_BITS
    a = cupy.zeros(length, np.int8)
    a[-9], a[-2], a[2**32 + 1], a[5] = 3, 3, 7, -1
    assert cupyops.top_k(a, 4).indices.tolist() == [2**32 + 1, length - 9, length - 2, 0]
    assert cupyops.quantile(a, [0, 0.5, 1], method="higher").tolist() == [-1, 0, 7]
    ends = cupyops.partition(a, -3)
    assert ends[-3:].tolist() == [3, 3, 7]
    others = ends[:-3]
    assert [int(others[int(at(others))]) for at in (cupyops.argmin, cupyops.argmax)] == [-1, 0]
