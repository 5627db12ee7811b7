"""A workload's arrays on the GPU, made once for all libraries, and the check of its result."""

import itertools
import math
from abc import ABC, abstractmethod
from functools import cached_property

import cupy
import numpy as np

from .reference import DISTRIBUTIONS, check, launch
from .workload import DTYPES, Workload

Shape = tuple[int, ...]

_TERMS_PER_LANE = 256  # of a reference sum of exponentials


class Case(ABC):
    arrays: tuple[cupy.ndarray, ...]  # the call's arguments
    shape: Shape  # of the result
    initial: cupy.ndarray | None = None  # what the first array holds before a call in place
    probe: "Case | None" = None  # other inputs for the same job, on which the check is sharper

    def __init__(self, work: Workload) -> None:
        self.work = work
        self.dtype = work.dtype  # of the result
        self._seeds = itertools.count(1)
        self._make(work)

    @abstractmethod
    def _make(self, work: Workload) -> None:
        """Set `arrays` and `shape`."""

    @abstractmethod
    def _error(self, result: cupy.ndarray) -> float:
        """As `error`, for a dense result of the right shape."""

    def error(self, result: cupy.ndarray) -> float:
        """The largest error as a multiple of its bound: a result is right if this is at most 1."""
        if result.shape != self.shape:
            return math.inf
        return self._error(cupy.ascontiguousarray(result))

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


def _counts(indices: cupy.ndarray, size: int) -> cupy.ndarray:
    counts = cupy.zeros(size, np.int64)
    launch("count_indices", counts, indices)
    return counts


class Softmax(Case):
    def _make(self, work: Workload) -> None:
        self.arrays, self.shape = (self._normal(work.shape),), work.shape

    @cached_property
    def _sums(self) -> tuple[cupy.ndarray, int]:
        """Each row's sum of exponentials, and the longest chain of additions behind one."""
        outer, width, inner = self.work.split
        lanes = math.ceil(width / _TERMS_PER_LANE)
        sums = cupy.zeros(outer * inner, np.float64)
        launch("sum_exponentials", sums, self.arrays[0], width, inner, lanes)
        return sums, min(width, _TERMS_PER_LANE) + lanes

    def _error(self, result: cupy.ndarray) -> float:
        (sums, additions), (_, width, inner) = self._sums, self.work.split
        log = self.work.operation == "log_softmax"
        return check("check_softmax", result, *self.arrays, sums, width, inner, additions, log)


class LogSumExp(Softmax):
    _labels: cupy.ndarray | None = None

    def _make(self, work: Workload) -> None:
        self.arrays = (self._normal(work.shape),)
        self.shape = work.shape[: work.axis] + work.shape[work.axis + 1 :]

    def _error(self, result: cupy.ndarray) -> float:
        (sums, additions), width = self._sums, self.work.shape[self.work.axis]
        x = self.arrays[0]
        return check("check_logsumexp", result, x, sums, self._labels, width, additions)


class CrossEntropy(LogSumExp):
    def _make(self, work: Workload) -> None:
        super()._make(work)
        self._labels = self._indices(self.shape, work.shape[-1], "uniform")
        self.arrays += (self._labels,)
        self.dtype = DTYPES["f32"] if work.dtype.itemsize == 2 else work.dtype


class Take(Case):
    def _make(self, work: Workload) -> None:
        indices = self._indices((work.n,), work.shape[work.axis], work.distribution)
        self.arrays = (self._normal(work.shape), indices)
        self.shape = (*work.shape[: work.axis], work.n, *work.shape[work.axis + 1 :])

    def _error(self, result: cupy.ndarray) -> float:
        _, size, inner = self.work.split
        return check("check_take", result, *self.arrays, self.work.n, size, inner, False)


class TakeAlongAxis(Case):
    def _make(self, work: Workload) -> None:
        _, size, inner = work.split
        self.arrays = (self._normal(work.shape), self._indices(work.shape, size, "perm", inner))
        self.shape = work.shape

    def _error(self, result: cupy.ndarray) -> float:
        _, size, inner = self.work.split
        return check("check_take", result, *self.arrays, size, size, inner, True)


class Permute(Case):
    """Writes every element once, so taking from the result must give the values back."""

    def _make(self, work: Workload) -> None:
        _, size, inner = work.split
        self._along = work.operation == "put_along_axis"
        shape, step = (work.shape, inner) if self._along else ((size,), 1)
        indices = self._indices(shape, size, "perm", step)
        self.arrays = (self._target(), indices, self._normal(work.shape))

    def _error(self, result: cupy.ndarray) -> float:
        (_, indices, values), (_, size, inner) = self.arrays, self.work.split
        return check("check_take", values, result, indices, size, size, inner, self._along)


class Pairs(Case):
    def _make(self, work: Workload) -> None:
        self.shape = (work.n,)
        rows, columns = (self._indices(self.shape, size, "uniform") for size in work.shape)
        self.arrays = (self._normal(work.shape), rows, columns)

    def _error(self, result: cupy.ndarray) -> float:
        return check("check_pairs", result, *self.arrays, self.work.shape[1])


class Mask(Case):
    def _make(self, work: Workload) -> None:
        mask = self._empty(work.shape, np.dtype(np.bool_))
        launch("fill_indices", mask, next(self._seeds), DISTRIBUTIONS.index("uniform"), 2, 1)
        self.arrays = (self._normal(work.shape), mask)
        self._on_host = mask.get()
        self.shape = (int(np.count_nonzero(self._on_host)),)

    @cached_property
    def _chosen(self) -> cupy.ndarray:
        return cupy.asarray(np.flatnonzero(self._on_host))

    def _error(self, result: cupy.ndarray) -> float:
        array = self.arrays[0]
        return check("check_take", result, array, self._chosen, result.size, array.size, 1, False)


class Scatter(Case):
    def _make(self, work: Workload) -> None:
        indices = self._indices((work.n,), work.shape[0], work.distribution)
        self.arrays = (self._target(), indices, self._normal((work.n, *work.shape[1:])))
        self._width = work.size // work.shape[0]


class ScatterAdd(Scatter):
    @cached_property
    def _counts(self) -> cupy.ndarray | None:
        return _counts(self.arrays[1], self.shape[0])

    @cached_property
    def _sums(self) -> tuple[cupy.ndarray, cupy.ndarray]:
        _, indices, values = self.arrays
        sums, magnitudes = (cupy.zeros(self.shape, np.float64) for _ in range(2))
        launch("sum_rows", sums, magnitudes, values, indices, self._width)
        return sums, magnitudes

    def _error(self, result: cupy.ndarray) -> float:
        expected = (self.initial, *self._sums, self._counts)
        wide = "deterministic" in self.work.flags
        return check("check_sums", result, *expected, self._width, wide)

    @cached_property
    def probe(self) -> Case | None:
        return None if self.work.dtype == np.float64 else ExactScatterAdd(self.work)


class ExactScatterAdd(ScatterAdd):
    """Adds ones, few enough that every order of addition is exact.

    The bound of a one-by-one sum grows with the count until any finite value meets it, so on its
    own it would let a crowded row lose updates.
    """

    probe = None
    _counts = None

    def _make(self, work: Workload) -> None:
        super()._make(work)
        _, indices, values = self.arrays
        self.initial = cupy.zeros(work.shape, work.dtype)
        # A quarter of the greatest count that the dtype holds exactly.
        most = {DTYPES["bf16"]: 2.0**6, DTYPES["f16"]: 2.0**9}.get(work.dtype, 2.0**22)
        counts = _counts(indices, work.shape[0])
        launch("fill_ones", values, next(self._seeds), indices, counts, self._width, most)


class ScatterMax(Scatter):
    @cached_property
    def _ranks(self) -> cupy.ndarray:
        _, indices, values = self.arrays
        ranks = cupy.zeros(self.shape, np.int64)
        launch("rank_rows", ranks, values, indices, self._width)
        return ranks

    def _error(self, result: cupy.ndarray) -> float:
        return check("check_maxima", result, self.initial, self._ranks)


class Bincount(Case):
    def _make(self, work: Workload) -> None:
        self.arrays, self.shape = (self._indices((work.n,), work.size, "uniform"),), work.shape

    def _error(self, result: cupy.ndarray) -> float:
        bins = self.work.size
        return check("check_take", result, _counts(*self.arrays, bins), None, bins, bins, 1, False)


class SegmentSum(Case):
    """Segments as long as the runs of sorted uniform ids."""

    def _make(self, work: Workload) -> None:
        chances = np.full(work.segments, 1 / work.segments)
        lengths = np.random.default_rng(0).multinomial(work.n, chances)
        offsets = np.cumsum([0, *lengths], dtype=work.index_dtype)
        self.arrays = (self._normal(work.shape), cupy.asarray(offsets))
        self.shape = (work.segments, *work.shape[1:])

    def _error(self, result: cupy.ndarray) -> float:
        data, offsets = self.arrays
        return check("check_segments", result, data, None, offsets, self.work.split[2])


class GatherReduce(Case):
    def _make(self, work: Workload) -> None:
        indices = self._indices((work.n,), work.shape[0], "uniform")
        offsets = np.arange(0, work.n + 1, work.n // work.segments, dtype=work.index_dtype)
        self.arrays = (self._normal(work.shape), indices, cupy.asarray(offsets))
        self.shape = (work.segments, *work.shape[1:])

    def _error(self, result: cupy.ndarray) -> float:
        return check("check_segments", result, *self.arrays, self.work.split[2])


CASES: dict[str, type[Case]] = {
    "softmax": Softmax,
    "log_softmax": Softmax,
    "logsumexp": LogSumExp,
    "cross_entropy": CrossEntropy,
    "take": Take,
    "take_along_axis": TakeAlongAxis,
    "put_along_axis": Permute,
    "getitem_pairs": Pairs,
    "getitem_mask": Mask,
    "setitem": Permute,
    "scatter_add": ScatterAdd,
    "scatter_max": ScatterMax,
    "bincount": Bincount,
    "segment_sum": SegmentSum,
    "gather_reduce": GatherReduce,
}
