"""`options` and the environment variables behind it."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import cupyops
from tests.support.arrays import assert_same_bits
from tests.support.guards import Guarded, assert_result
from tests.support.references import assigned, gathered

BEFORE, INDICES = np.array([10, 20, 30], np.float32), np.array([4, -1])


def read():
    """Tells the modes apart: 20 for wrap, 30 for clip, 0 for fill, None for an error."""
    try:
        return int(cupyops.take([10, 20, 30], 4))
    except IndexError:
        return None


def count():
    """5000 if sums are deterministic, and so in float32; 2048 if not."""
    a = np.zeros(1, np.float16)
    cupyops.scatter_add(a, np.zeros(5000, int), 1)
    return int(a[0])


@pytest.mark.parametrize("mode", ["wrap", "clip", "fill", "drop"])
def test_the_default_mode_reaches_every_function(device, mode):
    indices, expected = device.put(INDICES), gathered(BEFORE, INDICES, mode)
    with cupyops.options(mode=mode):
        for function in (cupyops.take, cupyops.take_along_axis, cupyops.getitem):
            assert_result(device, function(device.put(BEFORE), indices), expected)
        bags = cupyops.gather_reduce(device.put(BEFORE), indices, [0, 1, 2])
        assert_result(device, bags, expected)
        for function, *arguments in [
            (cupyops.put, indices, 99),
            (cupyops.put_along_axis, indices, 99, 0),
            (cupyops.setitem, indices, 99),
            (cupyops.scatter_max, indices, 99),
            (cupyops.maximum.at, cupyops.plan_scatter(indices, 3), 99),
        ]:
            a = Guarded(device, BEFORE)
            function(a.array, *arguments)
            a.assert_holds(assigned(BEFORE, INDICES, 99, mode))


def test_raise_as_the_default_reaches_every_function(device):
    a, indices = Guarded(device, BEFORE), device.put(INDICES)
    for function, *arguments in [
        (cupyops.take,),
        (cupyops.take_along_axis,),
        (cupyops.getitem,),
        (cupyops.gather_reduce, [0, 2]),
        (cupyops.put, 1),
        (cupyops.put_along_axis, 1, 0),
        (cupyops.setitem, 1),
        (cupyops.scatter_add, 1),
        (cupyops.scatter_min, 1),
        (cupyops.multiply.at, 2),
    ]:
        with cupyops.options(mode="raise"), pytest.raises(IndexError, match="index 4"):
            function(a.array, indices, *arguments)
    a.assert_unchanged()


def test_deterministic_as_the_default(device):
    indices, values = device.put(np.zeros(5000, int)), np.arange(5000, dtype=np.float32)
    last, total = device.put(np.zeros(1, np.float32)), device.put(np.zeros(1, np.float16))
    with cupyops.options(deterministic=True):
        cupyops.put(last, indices, device.put(values))
        cupyops.scatter_add(total, indices, device.put(np.ones(5000, np.float16)))
    assert_same_bits(device.get(last), values[-1:])
    assert_same_bits(device.get(total), np.array([5000], np.float16))


def test_an_argument_outranks_the_default(sim):
    a, indices = sim.put(BEFORE), sim.put(INDICES)
    plain = cupyops.explain(cupyops.put, a, indices, a[:2])
    with cupyops.options(mode="raise", deterministic=True):
        assert cupyops.explain(cupyops.put, a, indices, a[:2], "wrap") != plain
        assert cupyops.explain(cupyops.put, a, indices, a[:2], "wrap", deterministic=False) == plain


def test_blocks_nest_and_unwind():
    with cupyops.options(mode="clip"):
        with cupyops.options(deterministic=True):
            assert (read(), count()) == (30, 5000)
            with cupyops.options(mode="fill"):
                assert (read(), count()) == (0, 5000)
        with pytest.raises(IndexError), cupyops.options(mode="raise"):
            cupyops.take([10, 20, 30], 4)
        assert read() == 30
    assert read() is None


def test_each_thread_has_its_own_options():
    def clipped():
        with cupyops.options(mode="clip"):
            return read()

    with ThreadPoolExecutor(1) as other, cupyops.options(mode="fill"):
        assert [other.submit(task).result() for task in (read, clipped, read)] == [None, 30, None]
        assert read() == 0


@pytest.mark.parametrize("mode", ["nearest", "", 1, ["wrap"]], ids=repr)
def test_an_unknown_mode_is_refused(mode):
    with pytest.raises(ValueError, match="mode must be one of"), cupyops.options(mode=mode):
        pass
    assert read() is None


def in_a_new_process(**variables):
    code = (
        "import cupyops, numpy; a = numpy.zeros(1, 'f2'); cupyops.scatter_add(a, [0] * 5000, 1);"
        "print(int(cupyops.take([10, 20, 30], 4)), int(a[0]))"
    )
    return subprocess.run(
        [sys.executable, "-c", code],
        env={**os.environ, **variables},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )


def test_the_environment_sets_the_defaults():
    done = in_a_new_process(CUPYOPS_MODE="clip", CUPYOPS_DETERMINISTIC="1")
    assert done.stdout.split() == ["30", "5000"], done.stderr


@pytest.mark.parametrize("name", ["CUPYOPS_MODE", "CUPYOPS_DETERMINISTIC"])
def test_a_bad_environment_variable_is_named(name):
    assert f"ValueError: {name}" in in_a_new_process(**{name: "sometimes"}).stderr
