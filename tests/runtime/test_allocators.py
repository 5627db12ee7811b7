"""Every function under every kind of allocator."""

import logging

import numpy as np
import pytest

import cupyops
from tests.support import calls

cupy = pytest.importorskip("cupy", exc_type=ImportError)


class Hostile:
    """Allocates, and raises at any other question."""

    def __init__(self):
        self._pool = cupy.cuda.MemoryPool()

    def malloc(self, size):
        return self._pool.malloc(size)

    def _refuse(self):
        raise NotImplementedError("no statistics")

    used_bytes = free_bytes = total_bytes = get_limit = n_free_blocks = _refuse


def closure():
    pool = cupy.cuda.MemoryPool()
    return lambda size: pool.malloc(size)


def misaligned():
    pool = cupy.cuda.MemoryPool()
    return lambda size: pool.malloc(size + 8) + 8


def async_pool():
    if cupy.cuda.runtime.is_hip:
        pytest.skip("HIP has no stream-ordered allocator in CuPy")
    return cupy.cuda.MemoryAsyncPool().malloc


def pytorch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch cannot use the GPU")
    return cupy.cuda.PythonFunctionAllocator(
        torch.cuda.caching_allocator_alloc,
        lambda pointer, device: torch.cuda.caching_allocator_delete(pointer),
    ).malloc


ALLOCATORS = {
    "default pool": lambda: cupy.get_default_memory_pool().malloc,
    "no pool": lambda: None,
    "async pool": async_pool,
    "closure": closure,
    "aligned to 8 bytes": misaligned,
    "statistics raise": lambda: Hostile().malloc,
}


def run_under(allocator, name):
    with cupy.cuda.using_allocator(allocator):
        calls.check(name, calls.CALLS[name](calls.inputs(put=cupy.array)).get())


@pytest.mark.gpu
@pytest.mark.parametrize(
    "allocator",
    [
        pytest.param(name, marks=[pytest.mark.sanitized] * (name == "no pool"))
        for name in ALLOCATORS
    ],
)
@pytest.mark.parametrize("name", calls.CALLS)
def test_every_call_under(allocator, name):
    run_under(ALLOCATORS[allocator](), name)


@pytest.mark.gpu
@pytest.mark.xdist_group("torch")  # importing it takes seconds in each process
@pytest.mark.parametrize("name", calls.CALLS)
def test_every_call_under_pytorchs_allocator(name):
    run_under(pytorch(), name)


@pytest.mark.gpu
@pytest.mark.parametrize("name", calls.CALLS)
def test_all_memory_comes_from_the_current_allocator_and_goes_back(name):
    data, pool = calls.inputs(put=cupy.array), cupy.cuda.MemoryPool()
    ours, anyones = [], []

    def allocator(size):
        ours.append(size)
        return pool.malloc(size)

    class Watch(cupy.cuda.MemoryHook):
        def malloc_preprocess(self, size, **request):  # called by every pool
            anyones.append(size)

    with cupy.cuda.using_allocator(allocator), Watch():
        calls.CALLS[name](data)
    assert anyones == ours
    del data
    assert pool.used_bytes() == 0


@pytest.mark.gpu
@pytest.mark.parametrize("limit", [512, 32 * 1024])
@pytest.mark.parametrize("name", calls.CALLS)
def test_a_tight_limit_gives_the_result_or_leaves_everything_untouched(name, limit):
    data, pool = calls.inputs(put=cupy.array), cupy.cuda.MemoryPool()
    pool.set_limit(size=limit)
    try:
        with cupy.cuda.using_allocator(pool.malloc):
            result = calls.CALLS[name](data)
    except MemoryError:
        for field, before in vars(calls.inputs()).items():
            np.testing.assert_array_equal(getattr(data, field).get(), before)
        result = calls.CALLS[name](data)
    calls.check(name, result.get())


@pytest.mark.gpu
def test_a_default_scatter_needs_no_free_memory():
    rows = np.random.default_rng(0).integers(0, 2000, 100_000)
    target, values = cupy.zeros((2000, 128), np.float32), cupy.ones((rows.size, 128), np.float32)
    indices, pool = cupy.array(rows), cupy.cuda.MemoryPool()
    pool.set_limit(size=1)
    with cupy.cuda.using_allocator(pool.malloc):
        cupyops.scatter_add(target, indices, values)
    assert (target.get() == np.bincount(rows, minlength=2000)[:, None]).all()


def test_statistics_that_raise_are_unknown_and_logged_once_at_debug_level(monkeypatch, caplog):
    from cupyops._runtime import memory

    monkeypatch.setattr(memory, "_failed", set())
    with caplog.at_level(logging.DEBUG, "cupyops"), cupy.cuda.using_allocator(Hostile().malloc):
        assert memory.allocator_name() == "Hostile"
        assert memory.memory_figures()["pool_used"] is None
        first = list(caplog.records)
        memory.memory_figures()
    assert any("no statistics" in record.getMessage() for record in first)
    assert {record.levelno for record in first} == {logging.DEBUG}
    assert caplog.records == first


@pytest.mark.gpu
def test_device_info_describes_the_allocator_in_use():
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        array = cupy.empty(4096, np.uint8)
        info = cupyops.device_info()
    assert (info["problem"], info["allocator"]) == (None, "MemoryPool")
    assert info["memory"]["pool_used"] == array.nbytes
    assert 0 < info["memory"]["free"] < info["memory"]["total"]
    assert info["device"]["warp_size"] == cupy.cuda.runtime.getDeviceProperties(0)["warpSize"]
    with cupy.cuda.using_allocator(closure()):
        assert cupyops.device_info()["memory"]["pool_used"] is None
