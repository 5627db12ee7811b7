"""A backend that only plans. Its arrays have a shape, strides and an address, but no memory."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from cupyops._core.layout import Layout, byte_span
from cupyops._runtime import operands
from cupyops._runtime.backend import Backend

_SPACING = 2**48  # bytes between allocations, so that none overlap


class Address(NamedTuple):
    ptr: int


class PhantomArray:
    def __init__(self, backend, shape, strides, dtype, ptr):
        self.backend, self.shape, self.strides, self.dtype = backend, shape, strides, dtype
        self.ndim, self.size, self.data = len(shape), math.prod(shape), Address(ptr)

    def viewed(self, change):
        """NumPy works out the view, on an array whose elements are never touched."""
        before = as_strided(np.empty(1, f"V{self.dtype.itemsize}"), self.shape, self.strides)
        after = change(before)
        ptr = self.data.ptr + after.ctypes.data - before.ctypes.data
        return PhantomArray(self.backend, after.shape, after.strides, self.dtype, ptr)

    def reshape(self, *shape):
        assert self.size < 2 or byte_span(operands.layout_of(self))[1] == self.nbytes
        return self.viewed(lambda array: array.reshape(*shape))

    @property
    def nbytes(self):
        return self.size * self.dtype.itemsize


operands.array_types[PhantomArray] = lambda array: array.backend


class Step(NamedTuple):
    plan: object
    operands: tuple


class PhantomBackend(Backend):
    def __init__(self, spec):
        self.spec, self.steps, self.temporary_bytes, self._allocations = spec, [], 0, 0

    def placed(self, value):
        """`value`, with each `Layout` in it replaced by an array."""
        if isinstance(value, Layout):
            self._allocations += 1
            ptr = self._allocations * _SPACING + value.address
            return PhantomArray(self, value.shape, value.strides, value.dtype, ptr)
        return tuple(map(self.placed, value)) if isinstance(value, tuple) else value

    def empty(self, shape, dtype):
        return self.placed(Layout.dense(tuple(shape), dtype))

    def temporary(self, shape, dtype):
        self.temporary_bytes += math.prod(shape) * dtype.itemsize
        return self.empty(shape, dtype)

    def upload(self, array):
        return self.temporary(array.shape, array.dtype)

    def stacked(self, arrays):
        return self.temporary((len(arrays), *arrays[0].shape), arrays[0].dtype)

    def download(self, array):
        """Every mask is wholly true, and every index is 0."""
        if array.ndim:
            return np.zeros(array.shape, array.dtype)
        _, _, mask, _ = self.steps[-1].operands  # of `plan_ranks`
        return np.array(mask.size, array.dtype)

    def view(self, array, key):
        return array.viewed(lambda each: each[key if ... in key else (*key, ...)])

    def _execute(self, plan, operands):
        self.steps.append(Step(plan, operands))

    def _protect(self, data):
        """There are no graphs."""

    def _compile(self, entry):
        raise AssertionError("a phantom backend compiles nothing")

    def _allocate(self, nbytes):
        raise AssertionError("a phantom backend allocates nothing")

    @property
    def launches(self):
        return [launch for step in self.steps for launch in step.plan.launches]

    @property
    def scratch(self):
        """The most bytes in use at once, beyond the call's inputs and results."""
        return self.temporary_bytes + max((step.plan.scratch for step in self.steps), default=0)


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
        """The backend that has seen the call."""
        backend = PhantomBackend(replace(spec, tunings=self.tunings) if self.tunings else spec)
        kwargs = {name: backend.placed(value) for name, value in self.kwargs.items()}
        self.function(*backend.placed(self.args), **kwargs)
        return backend

    def __repr__(self):
        return f"Call({self.function.__qualname__}, {self.args}, {self.kwargs})"
