"""Benchmarks of sums over segments and bags."""

from functools import partial

import cupy
import numpy as np

import cupyops

from ..cases import Call, Case, Function, array_bytes, index_bytes, row_bytes
from ..reference import check
from ..workload import ARRAY, CUPY, TORCH, Workload

TARGETS = {
    "segment_sum f32 (2097152, 128) segs=100000": 395,
    "gather_reduce f16 (4194304, 128) 65536 bags of 32": 220,
}
EXTRA_ROWS = ("segment_sum f32 (16384, 64) segs=1000", "segment_sum f32 (4194304, 13) segs=2097152")


def _segments(work: Workload) -> int:
    return int(work.fields["segments"])


def _indices(work: Workload) -> int:
    return _segments(work) * int(work.fields["bag"])


def _result_bytes(work: Workload) -> int:
    """With the offsets."""
    return _segments(work) * (index_bytes(work, 1) + row_bytes(work))


class SegmentSum(Case):
    """Segments as long as the runs of sorted uniform ids."""

    form = rf"segment_sum {ARRAY} segs=(?P<segments>\d+)"
    peers = (CUPY, TORCH)  # Inductor hands this back to PyTorch's own kernel

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return array_bytes(work) + _result_bytes(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return 24 * work.shape[0]

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.segment_reduce, arrays[0], offsets=arrays[1])

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return lambda data, offsets: cupy.add.reduceat(data, offsets[:-1])

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        return lambda data, at: torch.segment_reduce(data, "sum", offsets=at, unsafe=True)

    def _make(self, work: Workload) -> None:
        chances = np.full(_segments(work), 1 / _segments(work))
        lengths = np.random.default_rng(0).multinomial(work.shape[0], chances)
        offsets = np.cumsum([0, *lengths], dtype=work.index_dtype)
        self.arrays = (self._normal(work.shape), cupy.asarray(offsets))
        self.shape = (_segments(work), *work.shape[1:])

    def _error(self, result: cupy.ndarray) -> float:
        data, offsets = self.arrays
        return check("check_segments", result, data, None, offsets, self.work.split[2])


class GatherReduce(Case):
    form = rf"gather_reduce {ARRAY} (?P<segments>\d+) bags of (?P<bag>\d+)"
    peers = (CUPY, TORCH)  # Inductor hands this back to PyTorch's own kernel

    @staticmethod
    def least_bytes(work: Workload) -> float:
        # Bags are summed one by one, so each reads its own rows.
        return _indices(work) * (index_bytes(work, 1) + row_bytes(work)) + _result_bytes(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return _indices(work) * row_bytes(work) // 100

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.gather_reduce, *arrays)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return lambda table, i, _: table[i.reshape(_segments(work), -1)].sum(axis=1)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        return lambda table, i, offsets: torch.nn.functional.embedding_bag(
            i, table, offsets, mode="sum", include_last_offset=True
        )

    def _make(self, work: Workload) -> None:
        indices = self._indices((_indices(work),), work.shape[0], "uniform")
        offsets = np.arange(
            0, _indices(work) + 1, _indices(work) // _segments(work), dtype=work.index_dtype
        )
        self.arrays = (self._normal(work.shape), indices, cupy.asarray(offsets))
        self.shape = (_segments(work), *work.shape[1:])

    def _error(self, result: cupy.ndarray) -> float:
        return check("check_segments", result, *self.arrays, self.work.split[2])


CASES = (SegmentSum, GatherReduce)
