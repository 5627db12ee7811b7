"""Benchmarks of reductions and scans."""

import math
from types import ModuleType

import cupy
import ml_dtypes
import numpy as np

from ..cases import Function, array_bytes
from ..reference import launch
from ..workload import ARRAY, AXIS, Workload
from .spelled import Spelled

# 90% of the roof.
TARGETS = {
    "sum f32 (33554432, 3) axis=1": 199,
    "sum f32 (4194304, 32) axis=1": 204,
    "sum f16 (65536, 4096) axis=1": 199,
    "sum f32 (4194304, 32) axis=0": 199,
    "mean f32 (4096, 32768) axis=0": 199,
    "max f32 (256, 512, 1024) axis=1": 199,
    "mean f32 (64, 32, 256, 256) axis=(0, 2, 3)": 199,
    "sum f32 (134217728,) axis=0": 199,
    "var f32 (131072, 1000) axis=1": 194,
    "std f32 (100, 1024, 1024) axis=0": 157,
    "var f64 (67108864,) axis=0": 199,
    "norm f32 (1048576, 128) axis=1": 200,
    "nanmean f32 (365, 512, 512) axis=0": 142,
    "any bool (4194304, 100) axis=1": 157,
    "cumsum f32 (134217728,) axis=0": 398,
    "cumsum f32 (4194304, 32) axis=1": 398,
    "cumsum f32 (2048, 50257) axis=1": 304,
    "cumsum f32 (8192, 8192) axis=0": 199,
}


def _axes(work: Workload) -> tuple[int, ...]:
    return tuple(map(int, work.fields.get("axes", str(work.axis)).split(", ")))


def _length(work: Workload) -> int:
    return math.prod(work.shape[axis] for axis in _axes(work))


class Reduction(Spelled):
    form = (
        rf"(?:sum|mean|max|min|var|std|norm|nanmean|any) {ARRAY} "
        rf"(?:{AXIS}|axis=\((?P<axes>\d+(?:, \d+)+)\))"
    )

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return array_bytes(work) * (1 + 1 / _length(work))

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return array_bytes(work) // 100

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        owner = xp.linalg if work.operation == "norm" else xp
        axis = _axes(work) if "axes" in work.fields else work.axis
        return lambda x: getattr(owner, work.operation)(x, axis=axis)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        renamed = {"max": torch.amax, "min": torch.amin, "norm": torch.linalg.vector_norm}
        function = renamed.get(work.operation) or getattr(torch, work.operation)
        options = {"correction": 0} if work.operation in ("var", "std") else {}
        dim = _axes(work) if "axes" in work.fields else work.axis
        return lambda x: function(x, dim=dim, **options)

    def _inputs(self) -> tuple[cupy.ndarray, ...]:
        if self.work.dtype == bool:  # about half of the lines hold a True
            draws = cupy.empty(self.work.shape, np.int32)
            launch("fill_indices", draws, 1, 0, 3 * _length(self.work) // 2 + 1, 1)
            return (draws == 0,)
        x = self._normal(self.work.shape)
        return (
            cupy.where(x > 1.5, x.dtype.type(np.nan), x) if self.work.operation == "nanmean" else x,
        )

    def _reference(self) -> cupy.ndarray:
        (x,) = self.arrays
        return self.in_cupy(self.work)(x if x.dtype == bool else x.astype(np.float64))

    def _bounds(self) -> tuple[float, float]:
        """Wide enough for any order of summation. The tests hold cupyops to narrower ones."""
        if self.work.operation in ("max", "min", "any"):
            return 0.0, 0.0
        share = 1e-11 if self.dtype == np.float64 else 1e-4
        power = {"sum": 0.5, "cumsum": 0.5, "mean": -0.5}.get(self.work.operation, 0)
        typical = _length(self.work) ** power
        return share * typical, share + float(ml_dtypes.finfo(self.dtype).eps)


class Scan(Reduction):
    form = rf"cumsum {ARRAY} {AXIS}"

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return 2 * array_bytes(work)


CASES = (Reduction, Scan)
