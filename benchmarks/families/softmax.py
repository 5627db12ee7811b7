"""Benchmarks of the softmax family."""

import math
from functools import cached_property, partial
from types import ModuleType

import cupy
import numpy as np

import cupyops

from ..cases import Call, Case, Function, array_bytes
from ..reference import check, launch
from ..workload import ARRAY, AXIS, DTYPES, LIBRARIES, Workload

TARGETS = {
    "softmax f32 (16777216, 10) axis=-1": 460,
    "softmax f16 (2097152, 128) axis=-1": 365,
    "softmax f32 (262144, 1000) axis=-1": 705,
    "softmax f16 (65536, 4096) axis=-1": 390,
    "softmax bf16 (8192, 32768) axis=-1": 390,
    "softmax f16 (4096, 50257) axis=-1": 315,
    "softmax f32 (2048, 131072) axis=-1": 780,
    "softmax f16 (1024, 262144) axis=-1": 420,
    "softmax f32 (8, 128256) axis=-1": 10,
    "softmax f32 (1, 134217728) axis=-1": 580,
    "softmax f32 (4096, 32768) axis=0": 470,
    "softmax f16 (32, 21, 262144) axis=1": 265,
    "log_softmax f32 (4096, 50257) axis=-1": 620,
    "logsumexp f16 (65536, 4096) axis=-1": 200,
    "logsumexp f32 (4194304, 32) axis=-1": 195,
    "cross_entropy f16 (4096, 50257)": 160,
}
EXTRA_ROWS = ("softmax f16 (1000, 131071) axis=0", "softmax f64 (32768, 12) axis=-1")

_TERMS_PER_LANE = 256  # of a reference sum of exponentials


class Softmax(Case):
    form = rf"(?:log_)?softmax {ARRAY} {AXIS}"
    peers = LIBRARIES[1:]

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return 2 * array_bytes(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return array_bytes(work) // 100

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(getattr(cupyops, work.operation), *arrays, axis=work.axis)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        from cupyx.scipy import special

        return partial(getattr(special, work.operation), axis=work.axis)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        function, axis = getattr(torch, work.operation), work.axis  # torch.compile sees constants
        return lambda x: function(x, axis)

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        from jax import nn

        return partial(getattr(nn, work.operation), axis=work.axis)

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

    form = rf"logsumexp {ARRAY} {AXIS}"

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return array_bytes(work)

    def _make(self, work: Workload) -> None:
        self.arrays = (self._normal(work.shape),)
        self.shape = work.shape[: work.axis] + work.shape[work.axis + 1 :]

    def _error(self, result: cupy.ndarray) -> float:
        (sums, additions), width = self._sums, self.work.shape[self.work.axis]
        x = self.arrays[0]
        return check("check_logsumexp", result, x, sums, self._labels, width, additions)


class CrossEntropy(LogSumExp):
    form = rf"cross_entropy {ARRAY}"
    default_axis = -1

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.cross_entropy, *arrays)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        from cupyx.scipy import special

        return lambda x, y: (
            special.logsumexp(x, -1) - cupy.take_along_axis(x, y[..., None], -1)[..., 0]
        )

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        return lambda x, labels: torch.nn.functional.cross_entropy(x, labels, reduction="none")

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        from jax import nn

        return lambda x, y: nn.logsumexp(x, -1) - xp.take_along_axis(x, y[..., None], -1)[..., 0]

    def _make(self, work: Workload) -> None:
        super()._make(work)
        self._labels = self._indices(self.shape, work.shape[-1], "uniform")
        self.arrays += (self._labels,)
        self.dtype = DTYPES["f32"] if work.dtype.itemsize == 2 else work.dtype


CASES = (Softmax, LogSumExp, CrossEntropy)
