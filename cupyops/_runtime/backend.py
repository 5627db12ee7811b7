"""The interface between the public functions and a device."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import DType
from cupyops._core.layout import CACHE_SIZE, Shape
from cupyops._planning.common.plan import LaunchPlan
from cupyops._runtime.source import Entry, pack

# A backend's array. Code above the runtime may use its `shape`, `strides`, `dtype`, `ndim`, `size`
# and `data`, and `reshape` if it is dense; all else goes through a `Backend` or a kernel.
Array: TypeAlias = Any

# Called as (threads in the grid, arguments, shared bytes, threads in a block).
Function: TypeAlias = Callable[[int, tuple[Any, ...], int, int], None]

_KERNEL_CACHE_SIZE = 4096

# While `explain` runs, the list that collects plans.
recording: ContextVar[list[LaunchPlan] | None] = ContextVar("cupyops.recording", default=None)
# While replay.py watches a call, the list that collects each plan run, with its operands.
watching: ContextVar[list[tuple[LaunchPlan, Sequence[Array]]] | None] = ContextVar(
    "cupyops.watching", default=None
)


class ScratchError(MemoryError):
    """Scratch could not be allocated. Nothing of the caller's has been written."""


@contextmanager
def _scratch_errors(nbytes: int) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:  # PyTorch's allocator raises the latter
        message = f"could not allocate {nbytes:,} bytes of scratch on the GPU: {error}"
        raise ScratchError(message) from error


class _Ready(NamedTuple):
    """A launch that lacks only its operands."""

    function: Function
    grid: int
    block: int
    shared: int
    operands: tuple[int, ...]
    words: object


class Backend(ABC):
    """One device: its arrays, its memory and its compiler."""

    spec: DeviceSpec

    @abstractmethod
    def empty(self, shape: Shape, dtype: DType) -> Array:
        """A dense array to return to the caller."""

    @abstractmethod
    def _protect(self, data: Any) -> None:
        """Make a fresh allocation outlive the graph that is being captured, if one is."""

    @abstractmethod
    def upload(self, array: NDArray[Any]) -> Array:
        """A temporary with the contents of a host array."""

    @abstractmethod
    def stacked(self, arrays: Sequence[Any]) -> Array:
        """A temporary made of nested sequences of this backend's arrays."""

    @abstractmethod
    def download(self, array: Array) -> NDArray[Any]:
        """Wait for the current stream and read an array. Nothing else synchronises."""

    @abstractmethod
    def view(self, array: Array, key: tuple[Any, ...]) -> Array:
        """`array[key]` for a key of integers, slices, None and Ellipsis."""

    @abstractmethod
    def _compile(self, entry: Entry) -> Function:
        """Compile and load a kernel, allowed all the shared memory that the device has."""

    @abstractmethod
    def _allocate(self, nbytes: int) -> object:
        """Scratch memory, in the form of an array's `data`."""

    def _by_value(self, words: NDArray[np.void]) -> object:
        return words

    def temporary(self, shape: Shape, dtype: DType) -> Array:
        """A dense array that the caller never sees."""
        nbytes = math.prod(shape) * dtype.itemsize
        with _scratch_errors(nbytes):
            array = self.empty(shape, dtype)
        self._protect(array.data)
        if (plans := recording.get()) is not None:
            plans.append(LaunchPlan(scratch=nbytes))
        return array

    def run(self, plan: LaunchPlan, *operands: Array) -> None:
        """Enqueue the step that writes a call's result. `explain` records it instead."""
        plans = recording.get()
        if plans is None:
            self._execute(plan, operands)
        else:
            plans.append(plan)

    def prepare(self, plan: LaunchPlan, *operands: Array) -> None:
        """Enqueue a step that writes only temporaries. Later steps may depend on what it finds,
        so it runs under `explain` too."""
        if (plans := recording.get()) is not None:
            plans.append(plan)
        self._execute(plan, operands)

    def _execute(self, plan: LaunchPlan, operands: Sequence[Array]) -> None:
        if (steps := watching.get()) is not None:
            steps.append((plan, operands))
        # Whatever can fail, compiling and allocating, comes before the first launch.
        launches = _ready(self, plan)
        data = [None if operand is None else operand.data for operand in operands]
        if plan.scratch:
            with _scratch_errors(plan.scratch):
                data.append(self._allocate(plan.scratch))  # last, where SCRATCH finds it
            self._protect(data[-1])
        for function, grid, block, shared, used, words in launches:
            function(grid * block, (*map(data.__getitem__, used), words), shared, block)


_functions: dict[tuple[Backend, Entry], Function] = {}


def _function(backend: Backend, entry: Entry) -> Function:
    if (function := _functions.get((backend, entry))) is None:
        if len(_functions) >= _KERNEL_CACHE_SIZE:
            _functions.clear()
        function = _functions[backend, entry] = backend._compile(entry)
    return function


def _compile_together(backend: Backend, entries: set[Entry]) -> None:
    """Shortens a first call, as compilers release the GIL. `_function` repeats what fails here."""
    with suppress(RuntimeError), ThreadPoolExecutor(len(entries)) as threads:  # not at shutdown
        for entry in entries:
            threads.submit(_function, backend, entry)


@lru_cache(4 * CACHE_SIZE)
def _ready(backend: Backend, plan: LaunchPlan) -> tuple[_Ready, ...]:
    packed = [pack(launch) for launch in plan.launches]
    if len(new := {each.entry for each in packed if (backend, each.entry) not in _functions}) > 1:
        _compile_together(backend, new)
    ready = []
    for launch, (entry, operands, words) in zip(plan.launches, packed, strict=True):
        function = _function(backend, entry)
        blob = backend._by_value(np.array(words, np.uint64).view(f"V{8 * len(words)}"))
        grid, block = launch.grid, launch.kernel.block
        ready.append(_Ready(function, grid, block, launch.shared, operands, blob))
    return tuple(ready)
