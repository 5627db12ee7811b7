"""A CuPy program for the stub. It prints "step NAME", that step's launches, and "result VALUE"."""

import ctypes
import traceback
from dataclasses import asdict
from functools import partial
from unittest.mock import patch

import cupy
import numpy as np
from cupy.cuda import driver, runtime
from cupyx.scipy import special
from ml_dtypes import bfloat16

import cupyops
from cupyops._core.checks import INDEX, MAX_SITES, check_of
from cupyops._runtime import foreign, ordering
from cupyops._runtime.devices import backends
from cupyops._runtime.discovery import read_spec
from tests.support import calls
from tests.support.catalogue import FIRST_EXAMPLES

ROWS, WIDTH, COUNT = 5000, 64, 20_000


def zeros(*shape, dtype=np.float32):
    """With no launch: CuPy's own kernels need HIP's headers, which hiprtc does not bring."""
    return cupy.asarray(np.zeros(shape, dtype))


def rows():
    return cupy.asarray(np.arange(COUNT) % ROWS)


def described(array):
    assert type(array) is cupy.ndarray
    return array.shape, array.dtype.name


def example(name):
    return described(calls.CALLS[name](calls.inputs(put=cupy.asarray)))


def take_on_another_device_and_stream():
    with cupy.cuda.Device(1):
        table, indices = zeros(ROWS, WIDTH), rows()
        stream = cupy.cuda.Stream(non_blocking=True).use()
    result = cupyops.take(table, indices, axis=0)
    stream.synchronize()
    return result.device.id, runtime.getDevice()


class Foreign:
    """Another library's array, which offers only DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def ordered_calls():
    """What the runtime is asked to order, for a producer that names its stream, and for another."""
    ours, theirs, indices = cupy.cuda.Stream(), cupy.cuda.Stream(), rows()
    silent, named = Foreign(zeros(ROWS, WIDTH)), Foreign(zeros(ROWS, WIDTH))
    named.__cuda_array_interface__ = {"stream": theirs.ptr}
    names = {ours.ptr: "ours", theirs.ptr: "theirs"}
    with ours, patch.object(ordering, "runtime", wraps=runtime) as spy:
        cupyops.take(named, indices, axis=0)
        cupyops.scatter_add(named, indices, 1)
        cupyops.scatter_add(silent, indices, np.array(1, bfloat16))
    asked = [(name, *filter(None, map(names.get, args))) for name, args, _ in spy.mock_calls]
    return asked, len(foreign.lenders)


def dropped_graphs():
    """How many graphs' scratch is held after each capture. Only the first graph is kept."""
    table, indices = zeros(ROWS, WIDTH), cupy.asarray(np.arange(ROWS))
    pool, graphs, held = cupy.cuda.MemoryPool(), [], []
    with cupy.cuda.Stream() as stream, cupy.cuda.using_allocator(pool.malloc):
        for _ in range(5):
            stream.begin_capture()
            cupyops.setitem(table, indices, table)  # which must copy its values
            graphs.append(stream.end_capture())
            held.append(pool.used_bytes() // table.nbytes)
            del graphs[1:]
    return held


def installed():
    table, indices = zeros(ROWS, WIDTH), rows()
    with cupyops.install():
        cupy.add.at(table, indices, special.softmax(table[indices], axis=1))
    report = cupyops.report()
    return report.served, report.passed, report.skipped


def reported_fault():
    """Whether the log is pinned, and what `synchronize` raises, twice, for an entry in it."""
    cupyops.take(zeros(ROWS, WIDTH), rows(), axis=0)
    address, site = backends[0].faults.address, check_of("take", "indices", INDEX).site
    is_pinned = runtime.pointerGetAttributes(address).hostPointer == address
    log = (ctypes.c_int64 * 4 * MAX_SITES).from_address(address)  # of `FaultEntry`, in faults.cuh
    log[site][:3] = -7000, ~ROWS, backends[0].faults.new_ticket()
    log[0][2] = 1
    errors = []
    for _ in range(2):
        try:
            cupyops.synchronize()
        except IndexError as error:
            errors.append(str(error).partition(". ")[0])
    return is_pinned, errors


def launch(grid=1, block=64, shared=1024, on_host=False):
    """One launch through the driver. The kernel has 1 KB of shared memory of its own."""
    source = """extern "C" __global__ void __launch_bounds__(64) reverse(int* a) {
      __shared__ int tile[256];
      tile[a[threadIdx.x]] = threadIdx.x;
      __syncthreads();
      a[threadIdx.x] = tile[63 - threadIdx.x];
    }"""
    kernel = cupy.RawKernel(source, "reverse").kernel
    host, device = np.zeros(64, np.int32), cupy.cuda.alloc(256)
    pointer = ctypes.c_void_p(host.ctypes.data if on_host else device.ptr)
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(pointer))
    try:
        driver.launchKernel(
            kernel.ptr, grid, 1, 1, block, 1, 1, shared, 0, ctypes.addressof(arguments), 0
        )
    except driver.CUDADriverError as error:
        return str(error).partition(": ")[2]
    return "accepted"


def round_trip():
    """Through pinned memory, a stream and an event."""
    sent, received = np.arange(4, dtype=np.int8), np.zeros(4, np.int8)
    pinned, device, stream = runtime.hostAlloc(4, 0), cupy.cuda.alloc(4), cupy.cuda.Stream()
    ctypes.memmove(pinned, sent.ctypes.data, 4)
    runtime.memcpyAsync(device.ptr, pinned, 4, runtime.memcpyHostToDevice, stream.ptr)
    event = stream.record()
    runtime.streamSynchronize(stream.ptr)
    runtime.memcpy(received.ctypes.data, device.ptr, 4, runtime.memcpyDeviceToHost)
    owner = runtime.pointerGetAttributes(device.ptr).device
    return received.tolist(), event.done, runtime.streamIsCapturing(stream.ptr), owner


STEPS = {
    "spec": lambda: asdict(read_spec(0)),
    "take": lambda: described(cupyops.take(zeros(ROWS, WIDTH), rows(), axis=0)),
    "take by a list": lambda: described(cupyops.take(zeros(ROWS, WIDTH), [3, 1], axis=0)),
    "take by DLPack": lambda: described(cupyops.take(Foreign(zeros(ROWS, WIDTH)), rows(), axis=0)),
    "take elsewhere": take_on_another_device_and_stream,
    "mask select": lambda: described(cupyops.getitem(zeros(COUNT), zeros(COUNT, dtype=bool))),
    **{f"example {name}": partial(example, name) for name in FIRST_EXAMPLES},
    "checked offsets": lambda: described(
        cupyops.segment_reduce(zeros(ROWS, WIDTH), offsets=zeros(9, dtype=np.int64))
    ),
    "fault": reported_fault,
    "ordered": ordered_calls,
    "graphs": dropped_graphs,
    "install": installed,
    "round trip": round_trip,
    "at the limits": lambda: launch(grid=2**26 - 1, shared=63 * 1024),
    "large block": lambda: launch(block=65),
    "large grid": lambda: launch(grid=2**26),
    "empty grid": lambda: launch(grid=0),
    "much shared": lambda: launch(shared=63 * 1024 + 1),
    "host pointer": lambda: launch(on_host=True),
}

if __name__ == "__main__":
    assert runtime.is_hip
    cupy.cuda.set_allocator(None)  # so a count that no kernel wrote is read as 0
    for name, step in STEPS.items():
        print("step", name, flush=True)
        try:
            print("result", repr(step()), flush=True)
        except Exception:
            print(traceback.format_exc(), flush=True)
