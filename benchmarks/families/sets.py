"""Benchmarks of `unique` and `isin`."""

import math
from functools import partial

import cupy
import numpy as np

import cupyops

from ..cases import Call, Case, Function, array_bytes
from ..workload import ARRAY, CUPY, DTYPE, TORCH, Workload

TARGETS = {
    "unique i64 n=67108864 distinct=1000 inverse": 900,
    "unique i64 n=67108864 distinct=1048576 inverse": 2500,
    "isin i64 n=67108864 in 100000": 600,
}
EXTRA_ROWS = (
    *[f"unique i64 n={n} distinct=all" for n in (100, 10_000, 2**20, 2**23, 2**26)],
    "unique i64 n=4194304 distinct=all",
    "unique i64 n=16777216 distinct=4194304",
    "unique i32 n=4194304 distinct=all",
    "unique i32 n=67108864 distinct=all",
    "unique i64 n=67108864 distinct=all inverse",
    "unique i64 n=67108864 distinct=all multiples of 2^32",
    "unique i64 n=67108864 distinct=1048576 multiples of 2^32",
    "unique i32 n=4460544 distinct=1089 in runs of 64",
    "unique i64 (1000000, 10) axis=0",
)

_SPREAD = 0x1E3779B97F4A7C15  # odd, so multiplying by it permutes the integers of any width
_ISIN_KEYS = 2**24
_ROW_VALUES = 4  # so few that rows share long prefixes, and a third of a million rows are repeats


def _difference(results: tuple[cupy.ndarray, ...], expected: tuple[cupy.ndarray, ...]) -> float:
    pairs = zip(results, expected, strict=True)
    return 0 if all(cupy.array_equal(*pair) for pair in pairs) else math.inf


def _has_inverse(work: Workload) -> bool:
    return "inverse" in work.fields


def _distinct(work: Workload) -> int:
    return work.n if work.fields["distinct"] == "all" else int(work.fields["distinct"])


class Unique(Case):
    """Integer keys that are spread over all their bits, unless they are multiples."""

    form = (
        rf"unique {DTYPE} n=(?P<n>\d+) distinct=(?P<distinct>\d+|all)"
        r"(?: multiples of 2\^(?P<shift>\d+))?(?: in runs of (?P<run>\d+))?(?P<inverse> inverse)?"
    )
    peers = (CUPY, TORCH)  # a size that depends on the data does not compile

    @staticmethod
    def least_bytes(work: Workload) -> float:
        inverse = 8 * work.n * _has_inverse(work)
        return array_bytes(work) + inverse + _distinct(work) * work.dtype.itemsize

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        """What CuPy's sort takes."""
        if _has_inverse(work):
            return 3 * array_bytes(work) + 16 * work.n
        return max(2 * array_bytes(work), array_bytes(work) + 5 * work.n) + work.n // 8 + 2**10

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.unique, *arrays, return_inverse=_has_inverse(work))

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return partial(cupy.unique, return_inverse=_has_inverse(work))

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        return partial(torch.unique, return_inverse=_has_inverse(work))

    def _make(self, work: Workload) -> None:
        run, shift = int(work.fields.get("run", 1)), int(work.fields.get("shift", 0))
        if work.fields["distinct"] == "all":
            drawn = cupy.arange(work.n // run)
        else:
            drawn = self._indices((work.n // run,), _distinct(work), "uniform")
        keys = self._empty((work.n // run, run), work.dtype)
        keys[...] = (drawn.astype(np.int64) * _SPREAD << shift)[:, None]
        self.arrays = (keys.ravel(),)
        self.shape = cupy.unique(keys).shape

    def _error(self, *results: cupy.ndarray) -> float:
        expected = self.in_cupy(self.work)(*self.arrays)
        return _difference(results, expected if _has_inverse(self.work) else (expected,))


class UniqueRows(Case):
    form = rf"unique {ARRAY} axis=0"
    peers = (TORCH,)  # CuPy's quicksort, in Python, would take hours

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return 2 * array_bytes(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return 40 * work.shape[0] + 2**14

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.unique, *arrays, axis=0)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        return partial(torch.unique, dim=0)

    def _make(self, work: Workload) -> None:
        self.arrays = (self._indices(work.shape, _ROW_VALUES, "uniform").astype(work.dtype),)
        self.shape = self._expected().shape

    def _expected(self) -> cupy.ndarray:
        (rows,) = self.arrays
        rows = rows[cupy.lexsort(rows.T[::-1].copy())]
        return cupy.concatenate([rows[:1], rows[1:][(rows[1:] != rows[:-1]).any(axis=1)]])

    def _error(self, *results: cupy.ndarray) -> float:
        return _difference(results, (self._expected(),))


class Isin(Case):
    form = rf"isin {DTYPE} n=(?P<n>\d+) in (?P<tests>\d+)"
    peers = (CUPY, TORCH)  # Inductor hands this back to PyTorch's own kernel

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return array_bytes(work) + work.n + int(work.fields["tests"]) * work.dtype.itemsize

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return (4 * work.dtype.itemsize + 1) * int(work.fields["tests"]) + 2**11

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.isin, *arrays)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return cupy.isin

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        return torch.isin

    def _make(self, work: Workload) -> None:
        sizes = (work.n, int(work.fields["tests"]))
        self.arrays = tuple(
            self._indices((size,), _ISIN_KEYS, "uniform").astype(work.dtype) for size in sizes
        )
        self.shape, self.dtype = work.shape, np.dtype(bool)

    def _error(self, *results: cupy.ndarray) -> float:
        return _difference(results, (cupy.isin(*self.arrays),))


CASES = (Unique, UniqueRows, Isin)
