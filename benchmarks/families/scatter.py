"""Benchmarks of scatters and bincount."""

from functools import cached_property, partial

import cupy
import numpy as np

import cupyops

from ..cases import Call, Case, Function, array_bytes, index_bytes, reached_bytes, row_bytes
from ..reference import DISTRIBUTIONS, check, launch
from ..workload import ARRAY, CUPY, DTYPES, INDICES, TORCH, Workload

TARGETS = {
    "scatter_add f16 (50257, 1024) n=131072 uniform": 210,
    "scatter_add f16 (50257, 1024) n=131072 uniform, deterministic": 260,
    "scatter_add f16 (50257, 1024) n=131072 zipf": 220,
    "scatter_add f16 (50257, 1024) n=131072 zipf, deterministic": 280,
    "scatter_add bf16 (50257, 1024) n=131072 zipf": 220,
    "scatter_add bf16 (50257, 1024) n=131072 zipf, deterministic": 280,
    "scatter_add f16 (100000, 128) n=2097152 uniform": 270,
    "scatter_add f16 (100000, 128) n=2097152 uniform, deterministic": 450,
    "scatter_add f32 (100000, 128) n=2097152 uniform": 550,
    "scatter_add f32 (100000, 128) n=2097152 uniform, deterministic": 650,
    "scatter_add f32 (100000, 128) n=2097152 sorted": 450,
    "scatter_add f32 (256,) n=67108864 uniform": 310,
    "scatter_add f16 (256,) n=16777216 uniform": 90,
    "scatter_add f32 (1048576,) n=67108864 uniform": 500,
    "scatter_add f16 (1048576,) n=67108864 uniform": 500,
    "scatter_add f32 (1048576,) n=16777216 zipf": 170,
    "scatter_add f32 (1048576,) n=67108864 sorted": 330,
    "scatter_max f32 (100000, 128) n=2097152 uniform": 560,
    "scatter_max f16 (100000, 128) n=2097152 uniform": 270,
    "bincount n=67108864 bins=1000": 210,
}
EXTRA_ROWS = (
    "scatter_add f32 (64, 32) n=2000000 uniform",
    "scatter_add f16 (100000, 101) n=2097152 uniform",
    # Where guarding against skew gains nothing, and CuPy's plain atomics are hardest to beat.
    "scatter_add f32 (67108864,) n=4194304 sorted",
    "scatter_add f32 (1048576,) n=262144 uniform",
    "scatter_add f64 (4194304, 3) n=4194304 uniform",
)

_UNIFORM = DISTRIBUTIONS.index("uniform")
_WIDE = {"deterministic", "accumulate"}  # the flags that allow a float32 copy of the target


def scatter_scratch(work: Workload, indices: int) -> int:
    wide_target = work.size * max(work.dtype.itemsize, 4) if work.flags & _WIDE else 0
    return 24 * indices + wide_target


def scatter_call(work: Workload, a: cupy.ndarray, key: cupy.ndarray, values: cupy.ndarray) -> Call:
    options: dict[str, object] = {"deterministic": True} if "deterministic" in work.flags else {}
    if "accumulate" in work.flags:
        options["accumulate"] = np.float32
    key = cupyops.plan_scatter(key, work.shape[0]) if "planned" in work.flags else key
    return partial(getattr(cupyops, work.operation), a, key, values, **options)


def _counts(indices: cupy.ndarray, size: int) -> cupy.ndarray:
    counts = cupy.zeros(size, np.int64)
    launch("count_indices", counts, indices)
    return counts


class Scatter(Case):
    @staticmethod
    def least_bytes(work: Workload) -> float:
        return index_bytes(work, work.n) + work.n * row_bytes(work) + 2 * reached_bytes(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return scatter_scratch(work, work.n)

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return scatter_call(work, *arrays)

    def _make(self, work: Workload) -> None:
        indices = self._indices((work.n,), work.shape[0], work.distribution)
        self.arrays = (self._target(), indices, self._normal((work.n, *work.shape[1:])))
        self._width = work.size // work.shape[0]
        if work.dtype.kind == "i":  # normal values would mostly be cut to zero
            launch("fill_indices", self.arrays[2], next(self._seeds), _UNIFORM, 100, 1)

    @cached_property
    def _counts(self) -> cupy.ndarray | None:
        return _counts(self.arrays[1], self.shape[0])


class ScatterAdd(Scatter):
    form = rf"scatter_add {ARRAY} {INDICES}"

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return cupy.add.at

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return lambda a, i, values: a.index_add_(0, i, values)

    @cached_property
    def _sums(self) -> tuple[cupy.ndarray, cupy.ndarray]:
        _, indices, values = self.arrays
        sums, magnitudes = (cupy.zeros(self.shape, np.float64) for _ in range(2))
        launch("sum_rows", sums, magnitudes, values, indices, self._width)
        return sums, magnitudes

    def _error(self, result: cupy.ndarray) -> float:
        if self.dtype.kind == "i":
            bits = 8 * self.dtype.itemsize
            return check("check_integer_sums", result, self.initial, self._sums[0], bits)
        expected = (self.initial, *self._sums, self._counts)
        wide = self.dtype.itemsize == 2  # such floats are summed in float32
        return check("check_sums", result, *expected, self._width, wide)

    @cached_property
    def probe(self) -> Case | None:
        is_sharp = self.dtype == np.float64 or self.dtype.kind == "i"
        return None if is_sharp else ExactScatterAdd(self.work)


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


class ScatterMultiply(Scatter):
    form = rf"scatter_multiply (?=f32|f64){ARRAY} {INDICES}"
    peers = (TORCH,)

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.multiply.at, *arrays)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return lambda a, i, values: a.index_reduce_(0, i, values, "prod")

    def _make(self, work: Workload) -> None:
        super()._make(work)
        _, indices, values = self.arrays
        launch("fill_factors", values, next(self._seeds), indices, self._counts, self._width)

    @cached_property
    def _products(self) -> tuple[cupy.ndarray, cupy.ndarray]:
        _, indices, values = self.arrays
        logarithms, negatives = (cupy.zeros(self.shape, np.float64) for _ in range(2))
        launch("multiply_rows", logarithms, negatives, values, indices, self._width)
        return logarithms, negatives

    def _error(self, result: cupy.ndarray) -> float:
        expected = (self.initial, *self._products, self._counts)
        return check("check_products", result, *expected, self._width)


class ScatterMax(Scatter):
    form = rf"scatter_max {ARRAY} {INDICES}"
    peers = (CUPY, TORCH)  # Inductor hands this back to PyTorch's own kernel

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return cupy.maximum.at

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return lambda a, i, values: a.index_reduce_(0, i, values, "amax")

    @cached_property
    def _ranks(self) -> cupy.ndarray:
        _, indices, values = self.arrays
        ranks = cupy.zeros(self.shape, np.int64)
        launch("rank_rows", ranks, values, indices, self._width)
        return ranks

    def _error(self, result: cupy.ndarray) -> float:
        return check("check_maxima", result, self.initial, self._ranks)


class Bincount(Case):
    form = r"bincount n=(?P<n>\d+) bins=(?P<shape>\d+)"
    peers = (CUPY, TORCH)  # Inductor hands this back to PyTorch's own kernel

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return index_bytes(work, work.n) + array_bytes(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return scatter_scratch(work, work.n)

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.bincount, *arrays, minlength=work.size)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return partial(cupy.bincount, minlength=work.size)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        return partial(torch.bincount, minlength=work.size)

    def _make(self, work: Workload) -> None:
        self.arrays, self.shape = (self._indices((work.n,), work.size, "uniform"),), work.shape

    def _error(self, result: cupy.ndarray) -> float:
        bins = self.work.size
        return check("check_take", result, _counts(*self.arrays, bins), None, bins, bins, 1, False)


CASES = (ScatterAdd, ScatterMultiply, ScatterMax, Bincount)
