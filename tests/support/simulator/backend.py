"""The simulator's arrays and its `Backend`."""

import ctypes
import itertools
import math
import threading
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from cupyops._planning.common.plan import STATIC_SHARED
from cupyops._runtime.backend import Backend
from cupyops._runtime.devices import array_types, backends
from cupyops._runtime.parameters import ParameterBuffer
from cupyops._runtime.source import translation_unit
from tests.support.simulator import build

POISON = 0xCD  # what fresh memory holds
_GUARD = 0 if build.under_asan() else 64  # bytes after scratch that no kernel may change


class LaunchError(RuntimeError):
    """What a driver would report, or what would hang or fault on a GPU."""


class Memory(NamedTuple):
    ptr: int
    device_id: int
    owner: object = None


_device_ids = itertools.count(1000)  # beyond those of real GPUs


def registered(backend):
    """A new device number, which leads to `backend`."""
    backends[device := next(_device_ids)] = backend
    return device


class SimArray:
    """Offers only what the package may ask of a device array, and no way into NumPy."""

    def __init__(self, backend, host):
        self.backend, self.host = backend, host
        self.shape, self.strides, self.dtype = host.shape, host.strides, host.dtype
        self.ndim, self.size = host.ndim, host.size
        self.data = Memory(host.ctypes.data, backend.device, host)

    def __getitem__(self, key):
        return self.backend.view(self, key if isinstance(key, tuple) else (key,))

    def __array__(self, *args, **kwargs):
        raise TypeError("a device array does not convert to NumPy implicitly")

    def reshape(self, *shape):
        assert self.host.flags.c_contiguous
        return SimArray(self.backend, self.host.reshape(*shape))

    def transpose(self, *axes):
        return SimArray(self.backend, self.host.transpose(*axes))


array_types.add(SimArray)


class SimBackend(Backend):
    def __init__(self, spec):
        super().__init__(spec)
        self.device = registered(self)
        self.downloads = 0  # each would be a synchronisation
        self.scratch_limit = None  # bytes; a larger request fails as a full pool's does
        self._order = itertools.count()
        self._thread = threading.local()

    def stream(self):
        self._thread.guards = []  # of the call that is starting
        return 0

    def made_current(self):
        return nullcontext()

    def empty(self, shape, dtype):
        array = np.empty(shape, dtype)
        array.reshape(-1).view(np.uint8)[:] = POISON
        return SimArray(self, array)

    def upload(self, array):
        return SimArray(self, np.array(array, order="C"))

    def stacked(self, arrays):
        return SimArray(
            self,
            np.array([(a if isinstance(a, SimArray) else self.stacked(a)).host for a in arrays]),
        )

    def download(self, address, shape, dtype, stream):
        self.downloads += 1
        contents = ctypes.string_at(address, math.prod(shape) * dtype.itemsize)
        return np.frombuffer(contents, dtype).reshape(shape)

    def view(self, array, key):
        assert all(k is None or k is ... or isinstance(k, int | slice) for k in key)
        return SimArray(self, array.host[key if ... in key else (*key, ...)])

    def view_as(self, array, shape, strides, dtype, offset):
        root = array.host if array.host.base is None else array.host.base
        offset += array.host.ctypes.data - root.ctypes.data
        return SimArray(self, np.ndarray(shape, dtype, root, offset * all(shape), strides))

    def _allocate(self, nbytes, stream):
        if self.scratch_limit is not None and nbytes > self.scratch_limit:
            raise MemoryError(f"out of memory allocating {nbytes} bytes")
        memory = np.full(nbytes + _GUARD, POISON, np.uint8)
        self._thread.guards.append(memory[nbytes:])
        return Memory(memory.ctypes.data, self.device, memory)

    def _source(self, entry):
        return translation_unit(entry, self.spec)

    def launchers(self, entries):
        build.build_kernels([self._source(each) for each in entries if each not in self._launchers])
        return super().launchers(entries)

    def _compile(self, entry):
        address = build.kernel(self._source(entry))
        spec, block, cluster = self.spec, entry.kernel.block, entry.kernel.cluster

        def launch(grid, shared, stream, is_dependent, *parameters):
            check_launch(spec, grid, block, cluster, shared)
            fill, memory, table = ParameterBuffer.like(parameters)
            fill(memory, 0, *parameters)
            shape = (grid, block, cluster, spec.warp_size, shared, STATIC_SHARED)
            if error := build.scheduler().sim_launch(address, table, *shape, next(self._order)):
                raise LaunchError(f"{entry.name}: {error.decode()}")
            if any((guard != POISON).any() for guard in self._thread.guards):
                raise LaunchError(f"{entry.name}: a write past the end of scratch")

        return launch


def check_launch(spec, grid, block, cluster, shared):
    limits = {
        "grid size": 1 <= grid <= spec.max_grid,
        "block size": 1 <= block <= spec.max_threads_per_block and block % spec.warp_size == 0,
        "threads in the launch": grid * block <= spec.max_launch_threads,
        "cluster size": cluster <= spec.max_cluster and grid % cluster == 0,
        "shared memory": 0 <= shared <= spec.shared_per_block - STATIC_SHARED,
    }
    for limit, obeyed in limits.items():
        if not obeyed:
            raise LaunchError(
                f"invalid configuration argument ({limit}): grid {grid}, block {block}, "
                f"cluster {cluster}, shared {shared} on {spec.name}"
            )
