"""Benchmarks of argmax and argmin."""

import math
from functools import partial
from types import ModuleType

import cupy
import numpy as np

import cupyops

from ..cases import Call, Case, Function, array_bytes, row_bytes
from ..workload import ARRAY, AXIS, CUPY, JAX, TORCH, Workload

TARGETS = {
    "argmax f32 (4096, 50257) axis=1": 285,
    "argmax f32 (4194304, 32) axis=1": 210,
    "argmax f32 (4096, 32768) axis=0": 200,
}


class Argmax(Case):
    form = rf"arg(?:max|min) {ARRAY} {AXIS}"
    peers = (CUPY, TORCH, JAX)

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return array_bytes(work) + 8 * row_bytes(work) // work.dtype.itemsize

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return array_bytes(work) // 10

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(getattr(cupyops, work.operation), *arrays, axis=work.axis)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return partial(getattr(cupy, work.operation), axis=work.axis)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        return partial(getattr(torch, work.operation), dim=work.axis)

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        return partial(getattr(xp, work.operation), axis=work.axis)

    def _make(self, work: Workload) -> None:
        self.arrays, self.dtype = (self._normal(work.shape),), np.dtype(np.int64)
        self.shape = work.shape[: work.axis] + work.shape[work.axis + 1 :]
        self._expected = self.in_cupy(work)(*self.arrays).get()

    def _error(self, result: cupy.ndarray) -> float:
        return 0 if np.array_equal(result.get(), self._expected) else math.inf


CASES = (Argmax,)
