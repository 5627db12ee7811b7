"""What the suite must know of an operation: its inputs, its spellings, and its check."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from types import ModuleType
from typing import Any, ClassVar

import cupy
import numpy as np

from .reference import DISTRIBUTIONS, launch
from .workload import COMPILED, CUPY, TORCH, Workload, distinct

Shape = tuple[int, ...]
Function = Callable[..., Any]  # of a case's arrays
Call = Callable[[], Any]  # returns the result; one that works in place may return anything

PATTERNS = ("rising", "falling", "constant", "two-valued", "heavy-tailed")
PATTERN = rf"(?: (?P<pattern>{'|'.join(PATTERNS)}))?"


class Case(ABC):
    """An instance holds a workload's arrays on the GPU, made once for all libraries."""

    form: ClassVar[str]  # a regular expression for the names of its workloads
    default_axis: ClassVar[int] = 0
    peers: ClassVar[tuple[str, ...]] = (CUPY, TORCH, COMPILED)  # with a spelling of their own
    hooked: ClassVar[bool] = False  # whether `ours` is to run under `install()`

    arrays: tuple[cupy.ndarray, ...]  # the call's arguments
    shape: Shape  # of the first result
    initial: cupy.ndarray | None = None  # what the first array holds before a call in place
    probe: "Case | None" = None  # other inputs for the same job, on which the check is sharper

    def __init__(self, work: Workload) -> None:
        self.work = work
        self.dtype = work.dtype  # of the first result
        self._seeds = itertools.count(1)
        self._make(work)

    @staticmethod
    @abstractmethod
    def least_bytes(work: Workload) -> float:
        """Read and written if nothing moves twice. Over the bandwidth, this is the roof."""

    @staticmethod
    @abstractmethod
    def scratch_budget(work: Workload) -> float:
        """The bytes that cupyops may allocate beyond its results."""

    @staticmethod
    @abstractmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        """The call of cupyops, with anything that is not timed already made."""

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        raise NotImplementedError

    @staticmethod
    def in_torch(work: Workload) -> Function:
        raise NotImplementedError

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        """For JAX, which gives `jax.numpy` as `xp`."""
        raise NotImplementedError

    @abstractmethod
    def _make(self, work: Workload) -> None:
        """Set `arrays` and `shape`."""

    @abstractmethod
    def _error(self, *results: cupy.ndarray) -> float:
        """As `error`, for dense results of which the first has the right shape."""

    def error(self, *results: cupy.ndarray) -> float:
        """The largest error as a multiple of its bound: a result is right if this is at most 1."""
        if results[0].shape != self.shape:
            return math.inf
        return self._error(
            *[each.copy() if not each.flags.c_contiguous else each for each in results]
        )

    def results(self, returned: Any) -> list[cupy.ndarray]:
        """The arrays that a call gave, whichever library's they are."""
        if self.initial is not None:
            return [self.arrays[0]]
        arrays = returned if isinstance(returned, tuple) else [returned]
        return [x if isinstance(x, cupy.ndarray) else cupy.from_dlpack(x) for x in arrays]

    def reset(self) -> None:
        """Undo a call in place. A second maximum, for one, would find nothing left to write."""
        if self.initial is not None:
            self.arrays[0].data.copy_from_device_async(self.initial.data, self.initial.nbytes)

    def _empty(self, shape: Shape, dtype: np.dtype) -> cupy.ndarray:
        skipped = int("misaligned" in self.work.flags)
        return cupy.empty(skipped + math.prod(shape), dtype)[skipped:].reshape(shape)

    def _normal(self, shape: Shape) -> cupy.ndarray:
        array = self._empty(shape, self.work.dtype)
        launch("fill_normal", array, next(self._seeds))
        return array

    def _patterned(self) -> cupy.ndarray:
        """Normal values, or lines in the pattern that the workload names."""
        a, axis = self._normal(self.work.shape), self.work.axis
        match self.work.fields.get("pattern"):
            case "rising":
                a.sort(axis)
            case "falling":
                a[...] = -cupy.sort(a, axis)
            case "constant":
                a.fill(1)
            case "two-valued":
                a[...] = a > 0
            case "heavy-tailed":
                a /= self._normal(a.shape)
                a[cupy.isnan(a)] = 0
        return a

    def _target(self) -> cupy.ndarray:
        self.shape = self.work.shape
        self.initial = self._normal(self.shape)
        return self._empty(self.shape, self.work.dtype)

    def _indices(self, shape: Shape, size: int, distribution: str, inner: int = 1) -> cupy.ndarray:
        indices = self._empty(shape, self.work.index_dtype)
        drawn = DISTRIBUTIONS.index("uniform" if distribution == "sorted" else distribution)
        launch("fill_indices", indices, next(self._seeds), drawn, size, inner)
        if distribution == "sorted":
            indices.sort()
        return indices


def array_bytes(work: Workload) -> int:
    return work.size * work.dtype.itemsize


def row_bytes(work: Workload) -> int:
    """Of all that one index selects."""
    return array_bytes(work) // work.shape[work.axis]


def reached_bytes(work: Workload) -> float:
    """Of the distinct rows that the indices are expected to select."""
    return distinct(work.n, work.shape[work.axis], work.distribution) * row_bytes(work)


def index_bytes(work: Workload, count: int) -> int:
    return count * work.index_dtype.itemsize
