"""Ctrl-C at any point of a call leaves nothing behind."""

import gc
import itertools
import sys
import weakref

import numpy as np
import pytest

import cupyops
from tests.support.interrupts import interrupted_at

pytestmark = pytest.mark.sim


CALLS = {
    "take": cupyops.take,
    "checked": lambda a, i: cupyops.take(a, i, mode="raise"),
    "explain": lambda a, i: cupyops.explain(cupyops.take, a, i),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_next_call_runs_as_usual_and_keeps_no_array(sim, call):
    a, i = sim.put(np.arange(5.0)), sim.put(np.array([-1]))
    call(a, i)
    for point in itertools.chain(range(150), itertools.count(150, 37)):
        if not interrupted_at(point, call, a, i):
            break
        source = sim.put(np.arange(5.0))
        assert sim.get(cupyops.take(source, i)).tolist() == [4]
        watched = weakref.ref(source)
        del source
        assert watched() is None or (gc.collect() and watched() is None)
    assert point > 20
    assert sys.gettrace() is None
