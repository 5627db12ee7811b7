"""Benchmarks of `nonzero`, `repeat` and `searchsorted`. CuPy's own results are the reference."""

import math
from functools import partial

import cupy
import numpy as np

import cupyops

from ..cases import Call, Case, Function, array_bytes, index_bytes, row_bytes
from ..workload import ARRAY, AXIS, CUPY, DTYPE, TORCH, Workload

TARGETS = {
    "nonzero bool (134217728,) share=0.5": 290,
    "nonzero bool (16384, 8192) share=0.01": 130,
    "repeat f32 n=4194304 counts<32": 160,
    "searchsorted f32 n=67108864 in 1000": 340,
    "searchsorted f32 n=67108864 in 4194304": 2500,
}
EXTRA_ROWS = (
    "argwhere f32 (512, 512, 256) share=0.1",
    "repeat f32 n=4194304 counts<32 skewed",
    "repeat f16 (262144, 128) axis=0 counts<8",
    "repeat f32 n=16777216 times=3",
    "searchsorted f32 n=67108864 in 4194304 sorted",
)

_INDEX_BYTES = 8  # in a result
_DRAWN = 2**20  # a share is a multiple of one over this


def _mismatch(result: cupy.ndarray, expected: cupy.ndarray) -> float:
    return 0 if cupy.array_equal(result, expected) else math.inf


class Nonzero(Case):
    """`share` of the elements, drawn independently, are not zero."""

    form = rf"(?:nonzero|argwhere) {ARRAY} share=(?P<share>[\d.]+)"
    peers = (CUPY, TORCH)  # Inductor hands this back to PyTorch's own kernel

    @staticmethod
    def least_bytes(work: Workload) -> float:
        found = work.size * float(work.fields["share"])
        return array_bytes(work) + found * len(work.shape) * _INDEX_BYTES

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return 0.02 * work.size

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(getattr(cupyops, work.operation), *arrays)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return getattr(cupy, work.operation)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return lambda a: a.nonzero(as_tuple=work.operation == "nonzero")

    def _make(self, work: Workload) -> None:
        a = self._empty(work.shape, work.dtype)
        a[...] = self._indices(work.shape, _DRAWN, "uniform") < _DRAWN * float(work.fields["share"])
        found = int(cupy.count_nonzero(a))
        self.arrays, self.dtype = (a,), np.dtype(np.int64)
        self.shape = (found,) if work.operation == "nonzero" else (found, a.ndim)

    def _error(self, *results: cupy.ndarray) -> float:
        return _mismatch(cupy.column_stack(results), cupy.argwhere(*self.arrays))


def _mean_count(work: Workload) -> float:
    times = work.fields.get("times")
    return int(times) if times else (int(work.fields["below"]) - 1) / 2


class Repeat(Case):
    """Uniform counts, or if skewed about the same total in one count among zeros."""

    form = (
        rf"repeat {DTYPE} (?:n=(?P<n>\d+)|\((?P<shape>\d+(?:, \d+)+)\) {AXIS}) "
        r"(?:counts<(?P<below>\d+)(?P<skewed> skewed)?|times=(?P<times>\d+))"
    )
    peers = (CUPY, TORCH)  # Inductor hands this back to PyTorch's own kernel

    @staticmethod
    def least_bytes(work: Workload) -> float:
        counts = 0 if "times" in work.fields else index_bytes(work, work.shape[work.axis])
        read = row_bytes(work) if "skewed" in work.fields else array_bytes(work)
        return counts + read + array_bytes(work) * _mean_count(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return work.shape[work.axis] // 16 + 1024

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(Repeat._spelled(work, cupyops.repeat), *arrays)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return Repeat._spelled(work, cupy.repeat)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        return Repeat._spelled(work, torch.repeat_interleave)

    @staticmethod
    def _spelled(work: Workload, repeat: Function) -> Function:
        times = int(work.fields.get("times", 0))
        return lambda a, counts=times: repeat(a, counts, work.axis)

    def _make(self, work: Workload) -> None:
        length, shape = work.shape[work.axis], list(work.shape)
        self.arrays = (self._normal(work.shape),)
        shape[work.axis] = round(length * _mean_count(work))
        if "times" not in work.fields:
            counts = self._indices((length,), int(work.fields["below"]), "uniform")
            shape[work.axis] = int(counts.sum())
            if "skewed" in work.fields:
                counts[...] = 0
                counts[length // 3] = shape[work.axis]
            self.arrays += (counts,)
        self.shape = tuple(shape)

    def _error(self, result: cupy.ndarray) -> float:
        return _mismatch(result, self.in_cupy(self.work)(*self.arrays))


class Searchsorted(Case):
    """The table and the queries have the same distribution."""

    form = rf"searchsorted {DTYPE} n=(?P<n>\d+) in (?P<table>\d+)(?P<ordered> sorted)?"
    peers = (CUPY, TORCH)

    @staticmethod
    def least_bytes(work: Workload) -> float:
        table = min(int(work.fields["table"]), work.n) * work.dtype.itemsize
        return table + array_bytes(work) + work.n * _INDEX_BYTES

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return 1.01 * int(work.fields["table"]) * max(work.dtype.itemsize, 4) + 1024

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.searchsorted, *arrays)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return cupy.searchsorted

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        return torch.searchsorted

    def _values(self, count: int) -> cupy.ndarray:
        if self.work.dtype.kind != "i":
            return self._normal((count,))
        return self._indices((count,), 2**30, "uniform").astype(self.work.dtype)

    def _make(self, work: Workload) -> None:
        table, queries = self._values(int(work.fields["table"])), self._values(work.n)
        table.sort()
        if "ordered" in work.fields:
            queries.sort()
        self.arrays, self.shape, self.dtype = (table, queries), work.shape, np.dtype(np.int64)

    def _error(self, result: cupy.ndarray) -> float:
        return _mismatch(result, cupy.searchsorted(*self.arrays))


CASES = (Nonzero, Repeat, Searchsorted)
