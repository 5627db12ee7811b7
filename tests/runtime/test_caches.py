"""Caches are bounded, keep no array alive, and never serve one device from another's entries."""

import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cupyops
from tests.support import calls, specs
from tests.support.devices import Simulator
from tests.support.phantom import Call, PhantomBackend, f32, i64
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


def test_memory_stays_flat_as_shapes_change_on_many_threads():
    def work(numbers):
        backend = backends[numbers[0] % 8]
        for n in numbers:
            backend.restart(answer=lambda shape: 1)
            Call(cupyops.take, f32(5000, 8), i64(n), 0).run(backend)
            Call(cupyops.scatter_add, f32(5000, 8), i64(n), f32(n, 8)).run(backend)
            Call(cupyops.bincount, i64(n)).run(backend)

    def blocks_after(start):
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(work, [range(start + i, start + 4000, 8) for i in range(8)]))
        gc.collect()
        return sys.getallocatedblocks()

    backends = [PhantomBackend(specs.H100) for _ in range(8)]
    before = blocks_after(100_000)
    assert blocks_after(104_000) - before < 4000  # less than one object for each size


@pytest.mark.gpu
def test_memory_stays_flat_over_100_000_calls_with_changing_shapes():
    import cupy

    table, indices = cupy.zeros((4096, 8), np.float32), cupy.array(np.arange(4096))
    pool = cupy.cuda.MemoryPool()
    numbers = np.random.default_rng(0).permutation(4000).tolist()  # both parts span the same range

    def run(rounds):
        """25 calls a round, on shapes that seldom repeat."""
        for number in rounds:
            x, rows = table[: 1064 + number % 64], indices[: 1000 + number // 64]
            for _ in range(8):
                cupyops.scatter_add(x, rows, cupyops.softmax(cupyops.take(x, rows, axis=0), axis=1))
            cupyops.softmax(table.ravel()[: 20_000 + number % 2500])
        gc.collect()
        return sys.getallocatedblocks(), pool.total_bytes()

    with cupy.cuda.using_allocator(pool.malloc):
        objects_before, reserved_before = run(numbers[:2500])
        objects, reserved = run(numbers[2500:])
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
