"""Benchmarks of weighted sums along the edges of a graph. The distribution is of the targets."""

import math
from functools import cached_property, partial

import cupy
import ml_dtypes
import numpy as np

import cupyops

from ..cases import Call, Case, Function, index_bytes, row_bytes
from ..workload import ARRAY, Workload, distinct

TARGETS = {
    "gather_scatter f32 (200000, 64) edges=10000000": 1100,
    "gather_scatter f16 (1000000, 128) edges=8000000": 1300,
}
EXTRA_ROWS = ("gather_scatter f32 (200000, 64) edges=10000000 zipf",)

_CHECKED_ELEMENTS = 2**27  # that the reference gathers at a time


def _column(weights: cupy.ndarray, work: Workload) -> cupy.ndarray:
    return weights.reshape(-1, *[1] * (len(work.shape) - 1))


class GatherScatter(Case):
    form = rf"gather_scatter {ARRAY} edges=(?P<n>\d+)(?: (?P<distribution>sorted|zipf|equal))?"

    @staticmethod
    def least_bytes(work: Workload) -> float:
        sources, targets = (
            distinct(work.n, work.shape[0], each) for each in ("uniform", work.distribution)
        )
        edges = 2 * index_bytes(work, work.n) + work.n * work.dtype.itemsize
        return edges + (sources + 2 * targets) * row_bytes(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return 24 * work.n

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        a, targets, table, sources, weights = arrays
        slices = cupyops.plan_scatter(targets, len(a)) if "planned" in work.flags else targets
        options = {"weights": weights, "deterministic": "deterministic" in work.flags}
        return partial(cupyops.gather_scatter, a, slices, table, sources, **options)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return lambda a, i, table, j, w: cupy.add.at(a, i, _column(w, work) * table[j])

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return lambda a, i, table, j, w: a.index_add_(0, i, _column(w, work) * table[j])

    def _make(self, work: Workload) -> None:
        targets, sources = (
            self._indices((work.n,), work.shape[0], each) for each in (work.distribution, "uniform")
        )
        table, weights = self._normal(work.shape), self._normal((work.n,))
        self.arrays = (self._target(), targets, table, sources, weights)

    @cached_property
    def _expected(self) -> tuple[cupy.ndarray, cupy.ndarray]:
        """The sums in float64, and the error of adding their terms one by one."""
        work, (_, targets, table, sources, weights) = self.work, self.arrays
        sums = self.initial.astype(np.float64)
        magnitudes, batch = abs(sums), _CHECKED_ELEMENTS // math.prod(work.shape[1:])
        for first in range(0, work.n, batch):
            to, picks, factors = (
                each[first : first + batch] for each in (targets, sources, weights)
            )
            terms = table[picks].astype(np.float64) * _column(factors.astype(np.float64), work)
            cupy.add.at(sums, to, terms)
            cupy.add.at(magnitudes, to, abs(terms))
        counts = _column(cupy.bincount(targets, minlength=work.shape[0]), work)
        precision = ml_dtypes.finfo(work.dtype)
        return sums, (counts + 2) * (magnitudes * float(precision.eps) + float(precision.tiny))

    def _error(self, result: cupy.ndarray) -> float:
        sums, bound = self._expected
        return float((abs(result.astype(np.float64) - sums) / bound).max())


CASES = (GatherScatter,)
