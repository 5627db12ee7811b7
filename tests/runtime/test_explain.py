"""`explain`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cupyops
from tests.support import specs
from tests.support.devices import Simulator
from tests.support.guards import Guarded, assert_result
from tests.support.simulator import SimBackend

# Each takes a (37, 16) array, 500 indices into its rows, and a (500, 16) array.
CALLS = {
    "take": lambda a, i, b: cupyops.take(a, i, 0, b),
    "put": lambda a, i, b: cupyops.put(a, i, b[:, 0]),
    "setitem": lambda a, i, b: cupyops.setitem(a, i, b, mode="raise", deterministic=True),
    "setitem from itself": lambda a, i, b: cupyops.setitem(a, slice(1, None), a[:-1]),
    "compress": lambda a, i, b: cupyops.compress([True] * 37, b, 0, a),
    "place": lambda a, i, b: cupyops.place(a, b[:37], b),
    "putmask": lambda a, i, b: cupyops.putmask(a, b[:37], b),
    "scatter_add": lambda a, i, b: cupyops.scatter_add(a, i, b),
    "wide scatter": lambda a, i, b: cupyops.scatter_add(a, i, b, accumulate=np.float64),
    "ordered scatter": lambda a, i, b: cupyops.scatter_add(a, i, b, deterministic=True),
    "planned scatter": lambda a, i, b: cupyops.scatter_add(a, cupyops.plan_scatter(i, 37), b),
    "reduceat": lambda a, i, b: cupyops.add.reduceat(a, i, out=b),
    "bincount": lambda a, i, b: cupyops.bincount(i),
    "segment_reduce": lambda a, i, b: cupyops.segment_reduce(b, ids=i, reduce="mean"),
    "gather_reduce": lambda a, i, b: cupyops.gather_reduce(a, i, [0, 100, 500]),
    "gather_scatter": lambda a, i, b: cupyops.gather_scatter(a, i, b, i),
    "histogram": lambda a, i, b: cupyops.histogram(b),
    "segment_softmax": lambda a, i, b: cupyops.segment_softmax(b, lengths=[100, 400]),
}


def operands(device):
    a, b = np.zeros((37, 16), np.float32), np.ones((500, 16), np.float32)
    a[0] = 5
    return Guarded(device, a), Guarded(device, np.arange(500) % 37), Guarded(device, b)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_explain_writes_to_no_argument(device, call):
    guarded = operands(device)
    explanation = cupyops.explain(call, *[each.array for each in guarded])
    assert bool(explanation.launches) == (not explanation.on_host) == device.runs_kernels
    for each in guarded:
        each.assert_unchanged()


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.sim
def test_explain_shows_what_the_call_then_launches(call):
    sim, launched = Simulator(specs.SIM32), []

    class Watched(SimBackend):
        def _compile(self, entry):
            launch = super()._compile(entry)

            def watched(grid, shared, *rest):
                launched.append((grid, entry.kernel.block, shared))
                launch(grid, shared, *rest)

            return watched

    sim.backend = Watched(specs.SIM32)
    arrays = [each.array for each in operands(sim)]
    explanation = cupyops.explain(call, *arrays)
    launched.clear()
    call(*arrays)
    assert launched == [
        (each.grid, each.block, each.shared_memory) for each in explanation.launches
    ]


def test_scratch_includes_the_copy_of_an_overlapping_operand(kernels):
    a = kernels.put(np.zeros(1000, np.float32))
    assert cupyops.explain(cupyops.setitem, a[:500], ..., a[500:]).scratch == 0
    assert cupyops.explain(cupyops.setitem, a[:500], ..., a[499:999]).scratch == 2000


def test_an_explanation_prints_a_line_for_each_launch(kernels):
    a, indices = kernels.put(np.zeros(9, np.float32)), kernels.put(np.zeros(5000, int))
    explanation = cupyops.explain(cupyops.take, a, indices, mode="raise")
    *lines, last = str(explanation).splitlines()
    assert last == f"scratch: {explanation.scratch:,} bytes"
    assert lines[-1].startswith("gather<")
    for line, launch in zip(lines, explanation.launches, strict=True):
        assert f"grid={launch.grid} block={launch.block} shared={launch.shared_memory}" in line
    assert str(cupyops.explain(cupyops.take, a, indices[:0])) == "no kernels\nscratch: 0 bytes"
    assert "host path" in str(cupyops.explain(cupyops.take, [1], [0]))


def test_errors_pass_through_and_later_calls_run(kernels):
    a = kernels.put(np.arange(3, dtype=np.float32))
    with pytest.raises(IndexError, match="index 3"):
        cupyops.explain(cupyops.take, a, [3], mode="raise")
    assert_result(kernels, cupyops.take(a, [2]), np.array([2], np.float32))


def test_other_threads_keep_running_their_calls(sim):
    a, results = sim.put(np.arange(3, dtype=np.float32)), []
    with ThreadPoolExecutor(1) as other:
        explanation = cupyops.explain(
            lambda: results.append(other.submit(cupyops.take, a, [2]).result())
        )
    assert not explanation.launches
    assert_result(sim, results[0], np.array([2], np.float32))
