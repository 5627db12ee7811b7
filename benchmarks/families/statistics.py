"""Benchmarks of `segment_reduce`'s statistics by ids."""

import math
from functools import cached_property, partial
from typing import Any

import cupy
import numpy as np

import cupyops

from ..cases import Call, Case, Function, array_bytes, index_bytes
from ..workload import ARRAY, CUPY, TORCH, Workload

TARGETS = {
    "segment_var f32 (1048576, 200) ids of 50": 340,
    "segment_var f32 (67108864,) ids of 1000": 500,
    "segment_argmax f32 (67108864,) ids of 100000": 900,
}
EXTRA_ROWS = (
    "segment_var f32 (1048576, 200) ids of 50 skewed",
    "segment_var f32 (67108864,) ids of 1000 skewed",
    "segment_argmax f32 (67108864,) ids of 100000 skewed",
    "segment_var f32 (4096, 4096) ids of 4096 squares, int32",
    "segment_var f32 (16777216,) ids of 10000",
    "segment_var f32 (16777216,) ids of 100000",
    "segment_median f32 (16777216,) ids of 1000",
)

# Under "skewed" one segment holds most rows. "squares" label a square image, and tile it.
_IDS = r"ids of (?P<segments>\d+)(?: (?P<distribution>sorted|zipf|equal|skewed|squares))?"
_SKEW = 0.9
_TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-11}  # by the result's itemsize, for values near 1


def _segments(work: Workload) -> int:
    return int(work.fields["segments"])


def _ids_shape(work: Workload) -> tuple[int, ...]:
    return work.shape[: 2 if work.distribution == "squares" else 1]


def _result_shape(work: Workload) -> tuple[int, ...]:
    return (_segments(work), *work.shape[len(_ids_shape(work)) :])


def _as_rows(data: Any, ids: Any) -> tuple[Any, Any]:
    """Of CuPy or PyTorch: the data as (rows, width), and an id for each row."""
    return data.reshape(math.prod(ids.shape), -1), ids.reshape(-1)


def _cupy_mean(work: Workload, rows: cupy.ndarray, ids: cupy.ndarray) -> cupy.ndarray:
    totals = cupy.zeros((_segments(work), rows.shape[1]), rows.dtype)
    cupy.add.at(totals, ids, rows)
    return totals / cupy.bincount(ids, minlength=len(totals)).clip(1).astype(rows.dtype)[:, None]


def _torch_mean(work: Workload, rows: Any, ids: Any) -> Any:
    totals = rows.new_zeros((_segments(work), rows.shape[1])).index_add_(0, ids, rows)
    counts = rows.new_zeros(len(totals)).index_add_(0, ids, rows.new_ones(len(ids)))
    return totals / counts.clamp(min=1)[:, None]


def _runs(work: Workload, ids: cupy.ndarray) -> tuple[cupy.ndarray, cupy.ndarray]:
    """Where each segment starts among sorted ids, and its length."""
    counts = cupy.bincount(ids, minlength=_segments(work))
    return counts.cumsum() - counts, counts


def _in_order(values: cupy.ndarray, ids: cupy.ndarray) -> cupy.ndarray:
    """The rows by id, then by value, then by position."""
    order = values.argsort()
    return order[ids[order].argsort()]


class _Statistic(Case):
    @staticmethod
    def least_bytes(work: Workload) -> float:
        result = math.prod(_result_shape(work)) * work.dtype.itemsize
        return array_bytes(work) + index_bytes(work, math.prod(_ids_shape(work))) + result

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return 24 * math.prod(_ids_shape(work)) + 32 * math.prod(_result_shape(work))

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        data, ids = arrays
        return partial(
            cupyops.segment_reduce,
            data,
            ids=cupyops.plan_scatter(ids, _segments(work)) if "planned" in work.flags else ids,
            num_segments=_segments(work),
            reduce=work.operation.removeprefix("segment_"),
            deterministic="deterministic" in work.flags,
        )

    def _make(self, work: Workload) -> None:
        shape, count, distribution = _ids_shape(work), _segments(work), work.distribution
        if distribution == "squares":
            ids, across = self._empty(shape, work.index_dtype), math.isqrt(count)
            y, x = (cupy.arange(n) * across // n for n in shape)
            ids[...] = y[:, None] * across + x
        else:
            ids = self._indices(
                shape, count, "uniform" if distribution == "skewed" else distribution
            )
        if distribution == "skewed":
            cupy.copyto(ids, count // 2, where=self._indices(shape, 100, "uniform") < 100 * _SKEW)
        self.arrays, self.shape = (self._normal(work.shape), ids), _result_shape(work)

    def _exact(self, rows: cupy.ndarray, ids: cupy.ndarray) -> cupy.ndarray:
        """From float64 rows."""
        return self.in_cupy(self.work)(rows, ids)

    @cached_property
    def _expected(self) -> cupy.ndarray:
        rows, ids = _as_rows(*self.arrays)
        return self._exact(rows.astype(np.float64), ids).reshape(self.shape)

    def _error(self, result: cupy.ndarray) -> float:
        bound = _TOLERANCES[result.itemsize] * abs(self._expected).clip(1)
        worst = float((abs(result.astype(np.float64) - self._expected) / bound).max())
        return math.inf if math.isnan(worst) else worst


class SegmentMean(_Statistic):
    form = rf"segment_mean {ARRAY} {_IDS}"

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return lambda *arrays: _cupy_mean(work, *_as_rows(*arrays)).reshape(_result_shape(work))

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return lambda *arrays: _torch_mean(work, *_as_rows(*arrays)).reshape(_result_shape(work))


class SegmentVar(_Statistic):
    """The peers make two passes, as they must to be stable."""

    form = rf"segment_var {ARRAY} {_IDS}"

    @staticmethod
    def _in_two_passes(work: Workload, mean: Function) -> Function:
        def variance(*arrays: Any) -> Any:
            rows, ids = _as_rows(*arrays)
            deviations = rows - mean(work, rows, ids)[ids]
            return mean(work, deviations * deviations, ids).reshape(_result_shape(work))

        return variance

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return SegmentVar._in_two_passes(work, _cupy_mean)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return SegmentVar._in_two_passes(work, _torch_mean)


class SegmentArgmax(_Statistic):
    """The peers find each maximum, and then the first row that holds it."""

    form = rf"segment_argmax {ARRAY} {_IDS}"
    peers = (TORCH,)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        def argmax(*arrays: Any) -> Any:
            rows, ids = _as_rows(*arrays)
            shape, index = (_segments(work), rows.shape[1]), ids.long()[:, None].expand_as(rows)
            peaks = rows.new_zeros(shape).scatter_reduce_(
                0, index, rows, "amax", include_self=False
            )
            numbers = torch.arange(len(ids), device=ids.device)[:, None]
            found = torch.where(rows == peaks[ids], numbers, len(ids))
            first = found.new_full(shape, -1)
            first.scatter_reduce_(0, index, found, "amin", include_self=False)
            return first.reshape(_result_shape(work))

        return argmax

    def _make(self, work: Workload) -> None:
        super()._make(work)
        self.dtype = np.dtype(np.int64)

    def _exact(self, rows: cupy.ndarray, ids: cupy.ndarray) -> cupy.ndarray:
        """By sorting, as CuPy's `maximum.at` rounds float64 to float32."""
        starts, counts = _runs(self.work, ids)
        firsts = [_in_order(-values, ids)[starts] for values in rows.T]
        return cupy.where(counts[:, None] > 0, cupy.stack(firsts, axis=1), -1).astype(np.float64)


class SegmentMedian(_Statistic):
    """CuPy sorts by value within each segment, one column at a time."""

    form = rf"segment_median {ARRAY} {_IDS}"
    peers = (CUPY,)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        def median(*arrays: cupy.ndarray) -> cupy.ndarray:
            rows, ids = _as_rows(*arrays)
            (starts, counts), medians = _runs(work, ids), []
            for values in rows.T:
                ordered = values[_in_order(values, ids)]
                low, high = ordered[starts + (counts - 1) // 2], ordered[starts + counts // 2]
                medians.append(cupy.where(counts > 0, (low + high) / 2, 0))
            return cupy.stack(medians, axis=1).reshape(_result_shape(work))

        return median


CASES = (SegmentMean, SegmentVar, SegmentArgmax, SegmentMedian)
