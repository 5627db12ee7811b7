"""Streams, threads and graphs."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain

import numpy as np
import pytest

import cupyops
from cupyops._planning.common.host_copies import DOWNLOAD_BYTES
from cupyops._runtime.devices import backends
from tests.support import calls

cupy = pytest.importorskip("cupy", exc_type=ImportError)
pytestmark = pytest.mark.gpu

SENTINEL = 0x5A


def overwrite(data, source):
    for name, array in vars(data).items():
        array.data.copy_from_device_async(getattr(source, name).data, array.nbytes)


@contextmanager
def own_stream_and_pool():
    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.Stream(non_blocking=True) as stream, cupy.cuda.using_allocator(pool.malloc):
        yield stream, pool
        stream.synchronize()


def capture(stream, function, *args):
    stream.begin_capture()
    try:
        result = function(*args)
    finally:
        graph = stream.end_capture()
    return graph, result


def claim_free_memory(pool):
    """Arrays that lie wherever the pool has room, as a program's next allocations would."""
    claimed = []
    for size in [2**power for power in range(22, 8, -1) for _ in range(4)]:
        if pool.free_bytes() >= size:
            claimed.append(cupy.empty(size, np.uint8))
            claimed[-1].data.memset_async(SENTINEL, size)
    return claimed


@pytest.mark.parametrize("kind", ["non-blocking", "per-thread"])
@pytest.mark.parametrize("name", calls.CALLS)
def test_work_waits_for_the_current_stream(name, kind):
    stream = cupy.cuda.Stream.ptds if kind == "per-thread" else cupy.cuda.Stream(non_blocking=True)
    with stream:
        data, later = calls.inputs(0, cupy.array), calls.inputs(1, cupy.array)
        calls.CALLS[name](data)  # compiling would outlast the delay
        calls.keep_stream_busy()
        overwrite(data, later)
        calls.check(name, calls.CALLS[name](data).get(), seed=1)


@pytest.mark.parametrize("name", calls.CAPTURABLE)
def test_a_graph_replays_on_new_data_and_spares_later_allocations(name):
    with own_stream_and_pool() as (stream, pool):
        data, later = calls.inputs(0, cupy.array), calls.inputs(1, cupy.array)
        graph, result = capture(stream, calls.CALLS[name], data)
        bystanders = claim_free_memory(pool)
        for _ in range(2):
            overwrite(data, later)
            graph.launch()
            calls.check(name, result.get(), seed=1)
        assert all((each.get() == SENTINEL).all() for each in bystanders)


LATE_WRITER = r"""
extern "C" __global__ void write_late(int* x) {
  asm volatile("griddepcontrol.launch_dependents;");
  for (const long long start = clock64(); clock64() - start < 20000000;) {}
  x[threadIdx.x] = threadIdx.x;
}
"""


def test_a_dependent_launch_waits_for_a_kernel_that_lets_it_start_early():
    if not backends[0].spec.has_dependent_launch:
        pytest.skip("no launch starts early on this device")
    write_late, size = cupy.RawKernel(LATE_WRITER, "write_late"), DOWNLOAD_BYTES // 4
    with own_stream_and_pool() as (stream, _):
        for _ in range(2):  # the first time, compiling outlasts the delay
            x = cupy.zeros(size, np.int32)
            write_late((1,), (size,), (x,))
            read = backends[0].download(x.data.ptr, x.shape, x.dtype, stream.ptr)
            np.testing.assert_array_equal(read, np.arange(size))


def test_a_graph_keeps_the_host_indices_that_it_was_captured_with():
    indices = np.arange(999, -1, -1)
    with own_stream_and_pool() as (stream, _):
        graph, result = capture(stream, cupyops.take, cupy.array(np.arange(1000)), indices)
        indices[:] = 0
        graph.launch()
        np.testing.assert_array_equal(result.get(), np.arange(999, -1, -1))


@pytest.mark.parametrize("name", calls.SYNCHRONISING)
def test_a_call_that_must_wait_says_so_and_leaves_the_capture_valid(name):
    def job(data):
        with pytest.raises(RuntimeError, match="cannot be captured"):
            calls.CALLS[name](data)
        return calls.CALLS["take"](data)

    with own_stream_and_pool() as (stream, _):
        data = calls.inputs(0, cupy.array)
        graph, result = capture(stream, job, data)
        graph.launch()
        calls.check("take", result.get())


def test_scratch_is_released_once_its_graph_is_destroyed():
    call = calls.CALLS["setitem, overlapping"]  # which must copy its values
    with own_stream_and_pool() as (stream, pool):
        data = calls.inputs(0, cupy.array)
        at_rest = pool.used_bytes()
        graph, _ = capture(stream, call, data)
        graph.launch()
        call(data)
        assert pool.used_bytes() >= at_rest + data.x.nbytes
        stream.synchronize()
        del graph
        deadline = time.monotonic() + 5  # the driver reports it from another thread
        while pool.used_bytes() > at_rest and time.monotonic() < deadline:
            call(data)
        assert pool.used_bytes() == at_rest


@pytest.mark.parametrize("mode", ["streamCaptureModeRelaxed", "streamCaptureModeThreadLocal"])
def test_a_loop_that_only_captures_releases_the_scratch_of_dropped_graphs(mode):
    name = "setitem, overlapping"  # which must copy its values

    def captured():
        stream.begin_capture(getattr(cupy.cuda.runtime, mode))
        calls.CALLS[name](data)
        return stream.end_capture()

    with own_stream_and_pool() as (stream, pool):
        data, later = calls.inputs(0, cupy.array), calls.inputs(1, cupy.array)
        calls.CALLS[name](data)
        cupy.empty(2**26, np.uint8)  # stocks the pool, as a strict capture cannot call the driver
        at_rest = pool.used_bytes()
        kept = captured()
        each = pool.used_bytes() - at_rest
        dropped = [captured() for _ in range(20)]
        assert pool.used_bytes() == at_rest + 21 * each > at_rest
        del dropped
        for _ in range(100):
            time.sleep(0.01)  # the driver reports a graph's end from another thread
            captured()
            if pool.used_bytes() <= at_rest + 2 * each:
                break
        assert pool.used_bytes() == at_rest + 2 * each  # the kept graph's, and the last one's
        overwrite(data, later)
        kept.launch()
        calls.check(name, data.x.get(), seed=1)


def test_a_graph_under_the_async_pool_owns_its_scratch():
    if cupy.cuda.runtime.is_hip:
        pytest.skip("HIP has no stream-ordered allocator in CuPy")
    name = "setitem, overlapping"
    with cupy.cuda.Stream(non_blocking=True) as stream:
        data, later = calls.inputs(0, cupy.array), calls.inputs(1, cupy.array)
        with cupy.cuda.using_allocator(cupy.cuda.MemoryAsyncPool().malloc):
            graph, result = capture(stream, calls.CALLS[name], data)
        for _ in range(2):
            overwrite(data, later)
            graph.launch()
            calls.check(name, result.get(), seed=1)


def test_small_cupy_spellings_can_be_captured_under_the_drop_in():
    from cupyx.scipy.special import log_softmax

    def job(x, mask):
        x[mask] = 0
        return log_softmax(x[[1, 0]], axis=1)

    with own_stream_and_pool() as (stream, _), cupyops.install():
        x, mask = cupy.array([[5.0, 0], [1, 1]]), cupy.array([[True, False], [False, False]])
        graph, result = capture(stream, job, x, mask)
        graph.launch()
        np.testing.assert_allclose(result.get(), np.full((2, 2), -np.log(2)), rtol=1e-13)


def test_eight_threads_at_once_each_with_its_own_stream_and_options():
    names = ["take", "getitem, mask", "scatter_add, deterministic", "softmax, long rows"]
    together = threading.Barrier(8, timeout=60)

    def work(seed):
        stream = cupy.cuda.Stream.ptds if seed % 2 else cupy.cuda.Stream(non_blocking=True)
        with stream, cupyops.options(mode="clip" if seed % 2 else "wrap"):
            data = {name: calls.inputs(seed, cupy.array) for name in names}
            source = calls.inputs(seed, cupy.array)
            together.wait()
            for name in names * 3:
                overwrite(data[name], source)
                calls.check(name, calls.CALLS[name](data[name]).get(), seed)
            return cupyops.take(cupy.array([10, 20, 30]), [3]).get().item()

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(work, range(8))) == [10, 30] * 4


@pytest.mark.parametrize("nbytes", [0, 1, 257, DOWNLOAD_BYTES, DOWNLOAD_BYTES + 1])
def test_threads_read_back_their_own_bytes(nbytes):
    def read_back(seed):
        with cupy.cuda.Stream(non_blocking=True) as stream:
            backend, found = backends[cupy.cuda.Device().id], []
            for row in np.random.default_rng(seed).integers(256, size=(20, 1 + nbytes), dtype="u1"):
                array = cupy.array(row)
                read = backend.download(array.data.ptr + 1, (nbytes,), row.dtype, backend.stream())
                found.append((read, row[1:]))
            stream.synchronize()
        return found

    with ThreadPoolExecutor(4) as threads:
        for read, expected in chain.from_iterable(threads.map(read_back, range(4))):
            np.testing.assert_array_equal(read, expected)
