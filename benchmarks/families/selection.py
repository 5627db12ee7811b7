"""Benchmarks of top_k, argpartition and median."""

from functools import partial
from typing import Any

import cupy
import numpy as np

import cupyops

from ..cases import PATTERN, PATTERNS, Call, Case, Function, array_bytes
from ..workload import ARRAY, AXIS, CUPY, TORCH, Workload

TARGETS = {
    "top_k f32 (1048576, 128) k=8": 420,
    "top_k f16 (65536, 4096) k=32": 500,
    "top_k f16 (4096, 50257) k=50": 280,
    "top_k f32 (64, 128256) k=50": 40,
    "top_k f32 (2000, 100000) k=100": 380,
    "top_k f32 (128, 1048576) k=2048": 330,
    "top_k f32 (1, 134217728) k=1000": 280,
    "argpartition f32 (8192, 8192) kth=10": 450,
    "argpartition f32 (67108864,) kth=33554432": 600,
    "median f32 (67108864,) axis=0": 240,
    "median f32 (4096, 16385) axis=1": 250,
    "median f32 (31, 2048, 2048) axis=0": 350,
}

EXTRA_ROWS = (
    *[f"top_k f16 (4096, 50257) k=50 {pattern}" for pattern in PATTERNS],
    *[f"median f32 (67108864,) axis=0 {pattern}" for pattern in PATTERNS],
    "top_k f32 (512, 131072) k=8192",
    "top_k f32 (512, 131072) k=65536",
    "median f32 (100, 1024, 1024) axis=0",
    "median f32 (1000, 65536) axis=0",
)

_LINES = rf"{ARRAY}(?: {AXIS})?"


def _lines(work: Workload) -> int:
    return work.size // work.shape[work.axis]


class Selection(Case):
    default_axis = -1
    peers = (CUPY, TORCH)  # Inductor hands these back to PyTorch's own kernels

    @staticmethod
    def scratch_budget(work: Workload) -> int:
        return 2 * array_bytes(work)

    def _input(self) -> cupy.ndarray:
        a = self._patterned()
        self.arrays = (a,)
        return a


class TopK(Selection):
    form = rf"top_k {_LINES} k=(?P<n>\d+){PATTERN}"

    @staticmethod
    def least_bytes(work: Workload) -> int:
        return array_bytes(work) + _lines(work) * work.n * (work.dtype.itemsize + 8)

    @staticmethod
    def scratch_budget(work: Workload) -> int:
        return array_bytes(work) // 10 if work.n <= 2048 else 2 * array_bytes(work)

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.top_k, *arrays, work.n, axis=work.axis)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        axis, first = work.axis, (slice(None),) * work.axis + (slice(work.n),)

        def top_k(a: cupy.ndarray) -> Any:
            indices = cupy.argpartition(-a, work.n - 1, axis)[first]
            order = cupy.argsort(-cupy.take_along_axis(a, indices, axis), axis)
            indices = cupy.take_along_axis(indices, order, axis)
            return cupy.take_along_axis(a, indices, axis), indices

        return top_k

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return lambda a: tuple(a.topk(work.n, work.axis))

    def _make(self, work: Workload) -> None:
        self._input()
        self.shape = (*work.shape[: work.axis], work.n, *work.shape[work.axis + 1 :])

    def _error(self, *results: cupy.ndarray) -> float:
        """The values fall, and are at distinct indices. All others are at most the last."""
        (a,), axis, (values, indices) = self.arrays, self.work.axis, results
        last = values.take([-1], axis)
        is_right = (
            (cupy.take_along_axis(a, indices, axis) == values).all()
            & (values.take(cupy.arange(-1, self.work.n - 1).clip(0), axis) >= values).all()
            & (cupy.diff(cupy.sort(indices, axis), axis=axis) > 0).all()
            & (cupy.count_nonzero(a > last) == cupy.count_nonzero(values > last))
        )
        return 0 if is_right else np.inf


class Argpartition(Selection):
    form = rf"argpartition {_LINES} kth=(?P<n>\d+){PATTERN}"

    @staticmethod
    def least_bytes(work: Workload) -> int:
        return array_bytes(work) + 8 * work.size

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.argpartition, *arrays, work.n, work.axis)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return partial(cupy.argpartition, kth=work.n, axis=work.axis)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return lambda a: a.argsort(work.axis)

    def _make(self, work: Workload) -> None:
        self._input()
        self.shape, self.dtype = work.shape, np.dtype(np.int64)

    def _error(self, *results: cupy.ndarray) -> float:
        (a,), (indices,), axis, kth = self.arrays, results, self.work.axis, self.work.n
        seen = cupy.zeros(a.shape, bool)
        cupy.put_along_axis(seen, indices, True, axis)
        moved = cupy.moveaxis(cupy.take_along_axis(a, indices, axis), axis, 0)
        is_right = (
            seen.all() & (moved[:kth] <= moved[kth]).all() & (moved[kth:] >= moved[kth]).all()
        )
        return 0 if is_right else np.inf


class Median(Selection):
    form = rf"median {_LINES}{PATTERN}"

    @staticmethod
    def least_bytes(work: Workload) -> int:
        return array_bytes(work) + _lines(work) * work.dtype.itemsize

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.median, *arrays, work.axis)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return partial(cupy.median, axis=work.axis)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        """The lower of the middle two."""
        return lambda a: a.median() if a.ndim == 1 else a.median(work.axis).values

    def _make(self, work: Workload) -> None:
        self._input()
        self.shape = work.shape[: work.axis] + work.shape[work.axis + 1 :]

    def _error(self, *results: cupy.ndarray) -> float:
        (a,), axis, length = self.arrays, self.work.axis, self.work.shape[self.work.axis]
        middle = cupy.sort(a, axis).take([(length - 1) // 2, length // 2], axis)
        expected = middle.astype(np.float64).mean(axis).astype(a.dtype)
        return 0 if (results[0] == expected).all() else np.inf


CASES = (TopK, Argpartition, Median)
