"""A repeated call skips its checks. It must still do just what a first call would."""

import numpy as np
import pytest

import cupyops
from cupyops._ops import indexing as _indexing
from tests.support.arrays import assert_same_bits

REPEATS = 4


def test_a_repeat_skips_the_checks_and_reads_its_own_arguments(kernels, monkeypatch):
    reads, read = [], _indexing.read
    monkeypatch.setattr(_indexing, "read", lambda *args: reads.append(1) or read(*args))
    rng = np.random.default_rng(0)
    cases = [(rng.random((13, 6)), rng.integers(0, 13, 29)) for _ in range(REPEATS)]
    results = [cupyops.take(kernels.put(a), kernels.put(i), axis=0) for a, i in cases]
    for result, (a, i) in zip(results, cases, strict=True):
        assert_same_bits(kernels.get(result), a[i])
    assert len(reads) < REPEATS


def test_a_repeat_returns_its_own_out(kernels):
    a, i = kernels.put(np.arange(5.0)), kernels.put(np.array([4, 0]))
    for _ in range(REPEATS):
        out = kernels.put(np.zeros(2))
        assert cupyops.take(a, i, out=out) is out
        assert_same_bits(kernels.get(out), [4.0, 0.0])


def test_overlap_is_noticed_after_calls_without_it(kernels):
    a, order = np.arange(3000.0), np.arange(3000)[::-1].copy()
    for _ in range(REPEATS):
        cupyops.setitem(kernels.put(a), kernels.put(order), kernels.put(a))
    target = kernels.put(a)
    cupyops.setitem(target, kernels.put(order), target)
    assert_same_bits(kernels.get(target), a[::-1])


def test_options_and_scalars_still_count(kernels):
    a, i = kernels.put(np.zeros(3, np.int64)), kernels.put(np.array([4]))
    for value in (1, 1, 1, 1, 2, True):
        cupyops.scatter_add(a, i, value, mode="wrap")
    assert_same_bits(kernels.get(a), [0, 7, 0])
    for _ in range(REPEATS):
        assert_same_bits(kernels.get(cupyops.take(a, i, mode="wrap")), [7])
    with cupyops.options(mode="raise"):
        for _ in range(REPEATS):
            cupyops.take(a, kernels.put(np.array([1])))
        with pytest.raises(IndexError, match="index 4"):
            cupyops.take(a, i)


def test_explaining_a_repeat_writes_nothing(kernels):
    a, i, v = (kernels.put(np.ones(3, np.int32)) for _ in range(3))
    for _ in range(REPEATS):
        cupyops.scatter_add(a, i, v)
    assert cupyops.explain(cupyops.scatter_add, a, i, v).launches
    assert kernels.get(a).tolist() == [1, 1 + 3 * REPEATS, 1]


@pytest.mark.parametrize("function", [cupyops.put, cupyops.setitem, cupyops.scatter_add])
def test_every_repeat_warns_at_the_callers_line(kernels, function):
    a, i, v = map(kernels.put, (np.zeros(3), np.array([1]), np.array([2 + 1j])))
    for _ in range(REPEATS):
        with pytest.warns(np.exceptions.ComplexWarning) as caught:
            function(a, i, v)
        assert caught[0].filename == __file__
