"""Benchmarks of measurements over the regions of a label image."""

import math
from functools import cached_property, partial
from typing import Any

import cupy
import numpy as np

import cupyops

from ..cases import Call, Case, Function, array_bytes
from ..workload import CUPY, DTYPE, Workload

TARGETS = {
    "ndimage.mean f32 4096x4096 labels=4096": 150,
    "ndimage.variance f32 4096x4096 labels=4096": 220,
    "ndimage.maximum f32 4096x4096 labels=4096": 150,
    "ndimage.maximum_position f32 4096x4096 labels=4096": 6000,
    "ndimage.center_of_mass f32 4096x4096 labels=4096": 6000,
}

_TOLERANCE = 1e-9  # of float64 results, for values of about 1
_SPARSE_STEP = 2039


def _count(work: Workload) -> int:
    return int(work.fields["labels"])


def _name(work: Workload) -> str:
    return work.operation.removeprefix("ndimage.")


class Measurement(Case):
    """The regions are squares, with int32 labels from 1 on. The index lists them all.

    With "sparse" the labels are far apart, with "shuffled" each pixel has a random one, and with
    "skewed" the first covers nine tenths of the image.
    """

    form = (
        r"ndimage\.(?:sum_labels|mean|variance|minimum|maximum|maximum_position|center_of_mass) "
        rf"{DTYPE} (?P<shape>\d+x\d+) labels=(?P<labels>\d+)"
        r"(?: (?P<distribution>sparse|shuffled|skewed))?"
    )
    peers = (CUPY,)

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return array_bytes(work) + 4 * work.size + 12 * _count(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return 24 * work.size + 128 * _count(work)

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(getattr(cupyops.ndimage, _name(work)), *arrays)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        from cupyx.scipy import ndimage

        return getattr(ndimage, _name(work))

    def _make(self, work: Workload) -> None:
        count, across = _count(work), math.isqrt(_count(work))
        rows, columns = (np.arange(n, dtype=np.int32) * across // n for n in work.shape)
        self._ids = ids = across * rows[:, None] + columns
        if work.distribution == "shuffled":
            ids[...] = np.random.default_rng(0).integers(0, count, work.shape, np.int32)
        if work.distribution == "skewed":
            ids[: len(ids) * 9 // 10] = 0
        step = _SPARSE_STEP if work.distribution == "sparse" else 1
        labels, index = (1 + step * each for each in (ids, np.arange(count, dtype=np.int32)))
        self.arrays = (self._normal(work.shape), cupy.asarray(labels), cupy.asarray(index))
        has_coordinates = _name(work) in ("maximum_position", "center_of_mass")
        self.shape = (count, 2) if has_coordinates else (count,)
        if _name(work) not in ("minimum", "maximum"):
            self.dtype = np.dtype(np.int64 if _name(work) == "maximum_position" else np.float64)

    def results(self, returned: Any) -> list[cupy.ndarray]:
        if not isinstance(returned, list):
            return [returned]
        rows = [row if isinstance(row, tuple) else row.get() for row in returned]
        return [cupy.asarray(np.array(rows))]

    @cached_property
    @np.errstate(all="ignore")
    def _expected(self) -> np.ndarray:
        name, count, ids = _name(self.work), _count(self.work), self._ids.ravel()
        image = self.arrays[0].get().astype(np.float64)
        values, total = image.ravel(), partial(np.bincount, ids, minlength=count)
        if name == "sum_labels":
            return total(values)
        if name in ("mean", "variance"):
            means = total(values) / total()
            return means if name == "mean" else total((values - means[ids]) ** 2) / total()
        if name == "center_of_mass":
            grids = np.indices(image.shape, sparse=True)
            return np.stack([total((image * at).ravel()) / total(values) for at in grids], axis=1)
        extremes = np.zeros(count)
        extremes[ids] = values
        (np.minimum if name == "minimum" else np.maximum).at(extremes, ids, values)
        if name != "maximum_position":
            return extremes
        firsts, winners = np.zeros(count, int), np.flatnonzero(values == extremes[ids])[::-1]
        firsts[ids[winners]] = winners
        return np.stack(np.unravel_index(firsts, image.shape), axis=1)

    def _error(self, result: cupy.ndarray) -> float:
        found, expected = result.get().astype(np.float64), self._expected
        errors = np.abs(found - expected) / (_TOLERANCE * np.maximum(np.abs(expected), 1))
        errors[np.isnan(found) & np.isnan(expected)] = 0
        return float(np.nan_to_num(errors, nan=math.inf).max())


CASES = (Measurement,)
