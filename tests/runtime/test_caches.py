"""Caches are bounded, keep no array alive, and never serve one device from another's entries."""

import functools
import gc
import sys
import weakref

import numpy as np
import pytest

import cupyops
from cupyops._planning.masks.compaction import plan_masked_write, plan_select
from tests.support import calls, specs
from tests.support.devices import Simulator
from tests.support.simulator import SimBackend


class Counting(SimBackend):
    compiled = launched = 0

    def _compile(self, entry):
        self.compiled += 1
        function = super()._compile(entry)

        def counted(*arguments):
            self.launched += 1
            function(*arguments)

        return counted


def fresh_simulator(spec):
    device = Simulator(spec)
    device.backend = Counting(spec)
    return device


def package_caches():
    modules = [each for name, each in list(sys.modules.items()) if name.startswith("cupyops.")]
    members = [member for module in modules for member in vars(module).values()]
    return {each for each in members if isinstance(each, type(functools.cache(len)))}


@pytest.mark.sim
@pytest.mark.parametrize("second_spec", [specs.SIM32, specs.SIM64], ids=["same card", "other card"])
@pytest.mark.parametrize("name", ["take", "scatter_max", "softmax"])
def test_each_device_loads_its_own_kernels_once(name, second_spec):
    first, second = fresh_simulator(specs.SIM32), fresh_simulator(second_spec)

    def run(device):
        calls.check(name, device.get(calls.CALLS[name](calls.inputs(put=device.put))))
        return device.backend.compiled, device.backend.launched

    compiled, launched = run(first)
    assert min(run(second)) > 0
    assert run(first) == (compiled, 2 * launched)


@pytest.mark.sim
def test_arrays_on_two_devices_are_refused():
    first, second = fresh_simulator(specs.SIM32), fresh_simulator(specs.SIM32)
    target = first.put(np.zeros(4))
    with pytest.raises(ValueError, match="another device"):
        cupyops.scatter_add(target, second.put(np.array([1])), 1)
    assert not first.get(target).any()


@pytest.mark.sim
@pytest.mark.parametrize("name", ["take", "scatter_max", "softmax"])
def test_no_cache_keeps_an_array_alive(name):
    data = calls.inputs(put=Simulator(specs.SIM32).put)
    watched = [weakref.ref(each) for each in (calls.CALLS[name](data), *vars(data).values())]
    del data
    assert not any(each() for each in watched)


@pytest.mark.sim
def test_no_cache_without_a_bound_grows_with_the_shapes():
    device = Simulator(specs.SIM32)

    def unbounded_entries(counts):
        for count in counts:
            x, rows = device.put(np.zeros((count, 4), np.float32)), device.put(np.arange(count))
            cupyops.scatter_max(x, rows, cupyops.softmax(cupyops.take(x, rows, axis=0), axis=1))
        sizes = [each.cache_info() for each in package_caches()]
        assert any(size.maxsize and size.currsize for size in sizes)
        return sum(size.currsize for size in sizes if size.maxsize is None)

    assert unbounded_entries(range(40, 60, 2)) == unbounded_entries(range(41, 59, 2))


@pytest.mark.gpu
def test_memory_stays_flat_over_100_000_calls_with_changing_shapes():
    import cupy

    table, indices = cupy.zeros((4096, 8), np.float32), cupy.array(np.arange(4096))
    pool = cupy.cuda.MemoryPool()

    def run(rounds):
        """25 calls a round, on shapes that no cache holds."""
        for number in rounds:
            x, rows = table[: 1000 + number % 64], indices[: 1000 + number // 64]
            for _ in range(8):
                cupyops.scatter_add(x, rows, cupyops.softmax(cupyops.take(x, rows, axis=0), axis=1))
            cupyops.softmax(table.ravel()[: 20_000 + number % 2500])
        gc.collect()
        return sys.getallocatedblocks(), pool.total_bytes()

    with cupy.cuda.using_allocator(pool.malloc):
        objects_before, reserved_before = run(range(2500))  # fills every cache to its bound
        objects, reserved = run(range(2500, 4000))
    assert objects - objects_before < 1500  # less than one object a round
    assert pool.used_bytes() == 0
    assert reserved <= 2 * reserved_before


@pytest.mark.gpu
@pytest.mark.parametrize("name", calls.CALLS)
def test_a_second_gpu_gives_the_same_values_whichever_is_current(name):
    import cupy

    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    for number in (0, 1):
        with cupy.cuda.Device(number):
            data = calls.inputs(put=cupy.array)
        result = calls.CALLS[name](data)
        assert result.device.id == number
        calls.check(name, result.get())


def test_one_plan_serves_every_count_of_a_mask(sim):
    def misses():
        return plan_select.cache_info().misses + plan_masked_write.cache_info().misses

    a, seen = np.arange(100.0), []
    for count in (10, 40, 70):
        target, mask = sim.put(a), sim.put(a < count)
        picked = cupyops.getitem(target, mask)
        assert sim.get(picked).tolist() == list(range(count))
        cupyops.setitem(target, mask, sim.put(-sim.get(picked)))
        assert sim.get(target).tolist() == np.where(a < count, -a, a).tolist()
        seen.append(misses())
    assert len(set(seen)) == 1
