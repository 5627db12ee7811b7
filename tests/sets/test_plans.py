"""Scratch and kernel variants, planned for an H100 at sizes that no test could run."""

from collections import Counter

import numpy as np
import pytest

import cupyops
from cupyops._planning.sets.hashing import Attempt, Census
from cupyops._runtime.dispatch import observed
from cupyops._runtime.program import Readback
from cupyops._runtime.source import pack
from tests.support import specs
from tests.support.phantom import Call, array, i64, phantom_backend

SIZES = [10**4, 2**17, 600_000, 2**21, 5 * 10**6, 2**26, 2**33]
# A one-sweep radix sort, which CuPy's is too, keeps 1 KB of counts for each tile, or 2 KB beyond
# 2**30 elements.
LOOK_BACK_BYTES = 0.3  # for each element


def peak_scratch(a, distinct, **options):
    """The most bytes of scratch that are in use at once, if `a` has so many distinct values."""
    backend, held, peaks = phantom_backend(specs.H100), [], []
    attempts = [Attempt.first(specs.H100, a)]

    def observe(program):
        is_last = not isinstance(program.outcome, Readback)
        held.append(sum(a.nbytes for a in program.allocations if not (a.is_result and is_last)))
        peaks.append(sum(held) + program.shared_scratch)
        if is_last:
            held.clear()

    def answer(shape):
        if len(shape) == 2:  # of the keys' range
            return np.uint64([0, 256**a.dtype.itemsize - 1, 1, 0])
        if shape != (len(Census._fields),) or not attempts[-1]:
            return [distinct] + [0] * (shape[0] - 1)
        if distinct <= attempts[-1].capacity:
            return [distinct, 0, a.size, 0, 0]
        attempts.append(attempts[-1].next(1))  # the slowest growth, which holds the most tables
        return [1, 1, 2, 0, 0]

    backend.restart(answer)
    observed(observe, lambda: Call(cupyops.unique, a, **options).run(backend))
    return max(peaks)


@pytest.mark.parametrize("dtype", ["i1", "f2", "i4", "f8", "c16"])
@pytest.mark.parametrize("option", [None, "return_counts", "return_inverse"])
def test_unique_takes_no_more_scratch_than_cupy(dtype, option):
    itemsize = np.dtype(dtype).itemsize
    # CuPy sorts a copy through a second buffer, or a copy of that with int64 positions. It then
    # holds the sorted copy, a mask and the mask's int32 prefix sums.
    theirs = 3 * itemsize + 16 if option == "return_inverse" else max(2 * itemsize, itemsize + 5)
    for size in SIZES[: -1 if option == "return_inverse" else None]:
        for distinct in (1, size // 70, size // 17, size // 9, size):
            options = {option: True} if option else {}
            ours = peak_scratch(array(dtype, size), min(distinct, 256**itemsize), **options)
            assert ours <= (theirs + LOOK_BACK_BYTES) * size, (size, distinct)


@pytest.mark.parametrize(
    "call",
    [
        lambda n: Call(cupyops.unique, i64(n), return_inverse=True, return_counts=True),
        lambda n: Call(cupyops.isin, i64(n), i64(n // 3 + 1)),
    ],
    ids=["unique", "isin"],
)
def test_small_problems_take_few_kernels(call):
    sizes = [*range(1, 20), *[2**k + d for k in range(5, 17) for d in (-1, 0)]]
    entries = {pack(launch).entry for n in sizes for launch in call(n).on(specs.H100).launches}
    assert len(entries) <= 6, Counter(entry.kernel.function for entry in entries)
