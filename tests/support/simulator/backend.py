"""The simulator's arrays and its `Backend`."""

import ctypes
import itertools
from typing import NamedTuple

import numpy as np

from cupyops._planning.common.plan import STATIC_SHARED
from cupyops._runtime import operands
from cupyops._runtime.backend import Backend
from cupyops._runtime.source import translation_unit
from tests.support.simulator import build

POISON = 0xCD  # what fresh memory holds
_GUARD = 0 if build.under_asan() else 64  # bytes after scratch that no kernel may change


class LaunchError(RuntimeError):
    """What a driver would report, or what would hang or fault on a GPU."""


class Memory(NamedTuple):
    ptr: int
    owner: np.ndarray


class SimArray:
    """Offers only what the package may ask of a device array, and no way into NumPy."""

    def __init__(self, backend, host):
        self.backend, self.host = backend, host
        self.shape, self.strides, self.dtype = host.shape, host.strides, host.dtype
        self.ndim, self.size = host.ndim, host.size
        self.data = Memory(host.ctypes.data, host)

    def __getitem__(self, key):
        return self.backend.view(self, key if isinstance(key, tuple) else (key,))

    def __array__(self, *args, **kwargs):
        raise TypeError("a device array does not convert to NumPy implicitly")

    def reshape(self, *shape):
        assert self.host.flags.c_contiguous
        return SimArray(self.backend, self.host.reshape(*shape))


operands.array_types[SimArray] = lambda array: array.backend


class SimBackend(Backend):
    def __init__(self, spec):
        self.spec = spec
        self.downloads = 0  # each would be a synchronisation
        self.scratch_limit = None  # bytes; a larger request fails as a full pool's does
        self._order = itertools.count()
        self._guards = []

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

    def download(self, array):
        self.downloads += 1
        return array.host.copy()

    def view(self, array, key):
        assert all(k is None or k is ... or isinstance(k, int | slice) for k in key)
        return SimArray(self, array.host[key if ... in key else (*key, ...)])

    def _protect(self, data):
        """The simulator has no graphs."""

    def _allocate(self, nbytes):
        if self.scratch_limit is not None and nbytes > self.scratch_limit:
            raise MemoryError(f"out of memory allocating {nbytes} bytes")
        memory = np.full(nbytes + _GUARD, POISON, np.uint8)
        self._guards.append(memory[nbytes:])
        return Memory(memory.ctypes.data, memory)

    def _execute(self, plan, operands):
        super()._execute(plan, operands)
        while self._guards:
            if (self._guards.pop() != POISON).any():
                raise LaunchError("a write past the end of scratch")

    def _source(self, entry):
        return translation_unit(entry, self.spec)

    def _compile(self, entry):
        address = build.kernel(self._source(entry), entry.name)
        spec, cluster = self.spec, entry.kernel.cluster

        def function(threads, arguments, shared, block):
            grid = threads // block
            check_launch(spec, grid, block, cluster, shared)
            values = [
                np.array(each.ptr, np.uint64) if isinstance(each, Memory) else np.array(each)
                for each in arguments
            ]
            addresses = (ctypes.c_void_p * len(values))(*[each.ctypes.data for each in values])
            shape = (grid, block, cluster, spec.warp_size, shared, STATIC_SHARED)
            if error := build.scheduler().sim_launch(address, addresses, *shape, next(self._order)):
                raise LaunchError(f"{entry.name}: {error.decode()}")

        return function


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
