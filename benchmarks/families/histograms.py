"""Benchmarks of histograms of normal values between -4 and 4."""

import math
from functools import cached_property, partial
from typing import Any

import cupy
import numpy as np

import cupyops

from ..cases import Call, Case, Function, array_bytes
from ..workload import CUPY, DTYPE, TORCH, Workload

TARGETS = {
    "histogram f32 n=134217728 bins=256": 210,
    "histogram f32 n=134217728 bins=256 weights": 420,
    "histogram2d f32 n=134217728 bins=512": 1400,
}
EXTRA_ROWS = (
    "histogram f32 n=134217728 bins=256 equal",
    "histogram f32 n=134217728 bins=256 uneven",
    "histogram f32 n=134217728 bins=256 weights, deterministic",
)

_RANGE = (-4, 4)
_BINS = rf"{DTYPE} n=(?P<n>\d+) bins=(?P<bins>\d+)"
_DATA = r"(?: (?P<distribution>equal|mostly_equal|sorted|uneven))?"  # the last is of the edges
_HOT_BOUND = 1.645  # 90% of normal values are smaller in magnitude
_SUM_ERROR = 1e-12  # relative to the sum of magnitudes, for float64 sums in two orders


def _axes(work: Workload) -> int:
    return 2 if work.operation == "histogram2d" else 1


def _bins(work: Workload) -> Any:
    count = int(work.fields["bins"])
    return 4 * np.linspace(-1, 1, count + 1) ** 3 if work.distribution == "uneven" else count


def _call(module: Any, work: Workload, *arrays: cupy.ndarray) -> tuple[cupy.ndarray, ...]:
    bins, weights = _bins(work), arrays[-1] if "weights" in work.fields else None
    if _axes(work) == 1:
        return module.histogram(arrays[0], bins, _RANGE, weights=weights)
    return module.histogram2d(*arrays[:2], bins, (_RANGE, _RANGE), weights=weights)


class Binned(Case):
    form = rf"histogram(?:2d)? {_BINS}(?P<weights> weights)?{_DATA}"
    peers = (CUPY,)

    @staticmethod
    def least_bytes(work: Workload) -> float:
        inputs = _axes(work) + ("weights" in work.fields)
        return inputs * array_bytes(work) + 8 * int(work.fields["bins"]) ** _axes(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return 24 * work.n + 16 * int(work.fields["bins"]) * _axes(work)

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        def call() -> tuple[cupy.ndarray, ...]:
            with cupyops.options(deterministic=True):
                return _call(cupyops, work, *arrays)

        return call if "deterministic" in work.flags else partial(_call, cupyops, work, *arrays)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return partial(_call, cupy, work)

    def _make(self, work: Workload) -> None:
        columns = [self._normal(work.shape) for _ in range(_axes(work))]
        if work.distribution == "sorted":
            columns[0].sort()
        elif work.distribution.endswith("equal"):
            hot = abs(columns[0]) < (math.inf if work.distribution == "equal" else _HOT_BOUND)
            for each in columns:
                cupy.copyto(each, 0.0, where=hot)
        weights = [self._normal(work.shape)] if "weights" in work.fields else []
        self.arrays, self.shape = (*columns, *weights), (int(work.fields["bins"]),) * _axes(work)
        self.dtype = np.dtype(np.int64 if len(self.arrays) == 1 else np.float64)

    @cached_property
    def _expected(self) -> tuple[cupy.ndarray, Any]:
        """The totals by a search among CuPy's edges, and the error that they allow."""
        _, *edges = _call(cupy, self.work, *[each[:1] for each in self.arrays])
        cells, inside = 0, True
        for x, each in zip(self.arrays, edges, strict=False):
            inside = (each[0] <= x) & (x <= each[-1]) & inside
            cells = cells * (each.size - 1) + cupy.searchsorted(each[1:-1], x, "right")
        count = partial(cupy.bincount, cells[inside], minlength=math.prod(self.shape))
        if "weights" not in self.work.fields:
            return count(), 0.5
        weights = self.arrays[-1][inside].astype(np.float64)
        return count(weights), _SUM_ERROR * count(abs(weights)) + np.finfo(float).tiny

    def _error(self, result: cupy.ndarray, *edges: cupy.ndarray) -> float:
        expected, bound = self._expected
        return float((abs(result.ravel() - expected) / bound).max())


class Counted(Binned):
    """The only form that PyTorch has on a GPU."""

    form = rf"histogram {_BINS}(?: (?P<distribution>equal|mostly_equal|sorted))?"
    peers = (CUPY, TORCH)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return lambda x: x.histc(_bins(work), *_RANGE)


CASES = (Counted, Binned)
