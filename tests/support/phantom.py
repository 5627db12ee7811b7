"""A backend that only plans. Its arrays have a shape, strides and an address, but no memory."""

import itertools
import math
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial

import numpy as np

from cupyops._core.layout import Layout
from cupyops._core.views import permuted, sliced
from cupyops._runtime.backend import Backend
from cupyops._runtime.devices import array_types
from cupyops._runtime.dispatch import observed
from cupyops._runtime.faults import LOG_BYTES, FaultLog
from tests.support.arrays import DTYPES
from tests.support.simulator.backend import Memory, registered

_SPACING = 2**64  # bytes between allocations, so that none overlap
_FAULTS = FaultLog(bytearray(LOG_BYTES))  # shared, so that launches compare equal across devices


class PhantomArray:
    def __init__(self, backend, layout, ptr):
        self.backend, self.layout, self.data = backend, layout, Memory(ptr, backend.device)
        self.shape, self.strides, self.dtype, _ = layout
        self.ndim = len(self.shape)

    def transpose(self, *axes):
        return PhantomArray(self.backend, permuted(self.layout, axes), self.data.ptr)


array_types.add(PhantomArray)


class PhantomBackend(Backend):
    """`log` has all that the calls since `restart` asked of the device."""

    def __init__(self, spec):
        super().__init__(spec, _FAULTS)
        self.device = registered(self)
        self.restart()

    def restart(self, answer=None):
        """`answer(shape)` gives the value that an array which is read back is full of."""
        self.log, self._answer, self._allocations = [], answer, 0
        self.faults.new_ticket = itertools.count(2).__next__

    def _address(self):
        self._allocations += 1
        return self._allocations * _SPACING

    def placed(self, value):
        """`value`, with each `Layout` in it replaced by an array."""
        if isinstance(value, Layout):
            return PhantomArray(self, value, self._address() + value.address)
        return tuple(map(self.placed, value)) if isinstance(value, tuple) else value

    def stream(self):
        return 0

    def made_current(self):
        return nullcontext()

    def empty(self, shape, dtype):
        self.log.append(("result", shape, dtype))
        return self.placed(Layout.dense(tuple(shape), dtype))

    def _allocate(self, nbytes, stream):
        self.log.append(("scratch", nbytes))
        return Memory(self._address(), self.device)

    def upload(self, array):
        return self.empty(array.shape, array.dtype)

    def stacked(self, arrays):
        return self.empty((len(arrays), *arrays[0].shape), arrays[0].dtype)

    def download(self, address, shape, dtype, stream):
        self.log.append(("download", address, shape))
        return np.full(shape, self._answer(shape), dtype)

    def view(self, array, key):
        layout, offset = sliced(array.layout, key)
        self.log.append(("view", layout, offset))
        return PhantomArray(self, layout, array.data.ptr + offset)

    def view_as(self, array, shape, strides, dtype, offset):
        layout = Layout(shape, strides, dtype, array.layout.address).shifted(offset)
        self.log.append(("view", layout, offset))
        return PhantomArray(self, layout, array.data.ptr + offset)

    def _compile(self, entry):
        return lambda *arguments: self.log.append(("launch", entry, *arguments))


phantom_backend = cache(PhantomBackend)


class Planned:
    """The programs of one call, in which every mask is wholly true and every index is 0."""

    def __init__(self, backend, call):
        self.spec, self.programs = backend.spec, []
        backend.restart(self._answer)
        observed(self.programs.append, call)

    def _answer(self, shape):
        if shape:
            return 0
        plan, operands = self.steps[-1]
        if not any(each.kernel.file.startswith("masks/") for each in plan.launches):
            return 1  # the size of a region
        _, _, mask, _ = operands  # of `plan_ranks`
        return math.prod(mask.layout.shape)

    @property
    def steps(self):
        return [step for program in self.programs for step in program.steps]

    @property
    def launches(self):
        return [launch for program in self.programs for launch in program.launches]

    @property
    def scratch(self):
        """The most bytes in use at once, beyond the call's inputs and results."""
        temporaries = sum(program.temporary_bytes for program in self.programs)
        return temporaries + max(program.shared_scratch for program in self.programs)


@cache
def _tuned(spec, tunings):
    return replace(spec, tunings=tunings) if tunings else spec


def array(dtype, *shape, layout="dense"):
    """Stands for an array in a `Call`. The layouts are those of `arrays.laid_out`."""
    dtype = np.dtype(dtype)
    dense = Layout.dense(shape, dtype)
    if layout == "dense":
        return dense
    if layout == "offset":
        return dense.shifted(dtype.itemsize)
    if layout == "reversed":
        flipped = dense._replace(strides=tuple(-stride for stride in dense.strides))
        return flipped.shifted((dense.size - 1) * dtype.itemsize)
    if layout == "fortran":
        return dense._replace(strides=Layout.dense(shape[::-1], dtype).strides[::-1])
    step, width = {"padded": (1, shape[-1] + 3), "stepped": (2, 2 * shape[-1])}[layout]
    *outer, inner = Layout.dense((*shape[:-1], width), dtype).strides
    return dense._replace(strides=(*outer, inner * step))


b8, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, c64, c128 = (
    partial(array, dtype) for dtype in DTYPES
)
K, M, G = 2**10, 2**20, 2**30


class Call:
    """A call of a public function, to be planned for any device."""

    def __init__(self, function, /, *args, **kwargs):
        self.function, self.args, self.kwargs = function, args, kwargs
        self.tunings = ()

    def tuned(self, *tunings):
        """With other tuned numbers, to reach a kernel that not every card would choose."""
        self.tunings = tunings
        return self

    def on(self, spec):
        backend = phantom_backend(_tuned(spec, self.tunings))
        return Planned(backend, lambda: self.run(backend))

    def run(self, backend):
        kwargs = {name: backend.placed(value) for name, value in self.kwargs.items()}
        return self.function(*backend.placed(self.args), **kwargs)

    def __repr__(self):
        return f"Call({self.function.__qualname__}, {self.args}, {self.kwargs})"
