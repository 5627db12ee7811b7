"""Benchmarks of gathers, puts and masks."""

from functools import cached_property, partial
from types import ModuleType

import cupy
import numpy as np

import cupyops

from ..cases import Call, Case, Function, array_bytes, index_bytes, reached_bytes, row_bytes
from ..reference import DISTRIBUTIONS, check, launch
from ..workload import ARRAY, AXIS, CUPY, INDICES, LIBRARIES, TORCH, Workload, distinct
from .scatter import Scatter, scatter_call, scatter_scratch

TARGETS = {
    "take f16 (50257, 4096) axis=0 n=32768 uniform": 180,
    "take f16 (4194304, 128) axis=0 n=2097152 uniform": 375,
    "take f32 (4194304, 100) axis=0 n=2097152 uniform": 620,
    "take f32 (16777216, 3) axis=0 n=16777216 uniform": 480,
    "take f32 (67108864,) axis=0 n=67108864 uniform": 1200,
    "take f32 (67108864,) axis=0 n=67108864 sorted": 350,
    "take f32 (4096,) axis=0 n=67108864 uniform": 270,
    "take f32 (16384, 8192) axis=1 n=4096 uniform": 220,
    "take f16 (64, 8192, 128) axis=1 n=8192 uniform": 78,
    "take_along_axis f32 (16384, 4096) axis=1 perm": 380,
    "put_along_axis f32 (16384, 4096) axis=1 perm": 480,
    "getitem f32 (2048, 2048)[i, j] n=33554432": 330,
    "getitem f32 (134217728,)[mask]": 420,
    "setitem f16 (2097152, 128)[perm] = rows": 400,
}
EXTRA_ROWS = (
    "setitem f16 (2097152, 100)[perm] = rows",
    "setitem f16 (1048576, 200)[perm] = rows",
    *[
        f"setitem f32 ({n},) n={n} {order}"
        for n in (2**22, 2**26)
        for order in ("uniform", "sorted")
    ],
)


class Take(Case):
    form = rf"take {ARRAY} {AXIS} {INDICES}"
    peers = LIBRARIES[1:]

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return index_bytes(work, work.n) + reached_bytes(work) + work.n * row_bytes(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return work.n * row_bytes(work) // 100

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.take, *arrays, axis=work.axis)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return partial(cupy.take, axis=work.axis)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        axis = work.axis
        return lambda a, i: torch.index_select(a, axis, i)

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        return partial(xp.take, axis=work.axis)

    def _make(self, work: Workload) -> None:
        indices = self._indices((work.n,), work.shape[work.axis], work.distribution)
        self.arrays = (self._normal(work.shape), indices)
        self.shape = (*work.shape[: work.axis], work.n, *work.shape[work.axis + 1 :])

    def _error(self, result: cupy.ndarray) -> float:
        _, size, inner = self.work.split
        return check("check_take", result, *self.arrays, self.work.n, size, inner, False)


class TakeAlongAxis(Case):
    form = rf"take_along_axis {ARRAY} {AXIS} perm"
    peers = LIBRARIES[1:]

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return index_bytes(work, work.size) + 2 * array_bytes(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return array_bytes(work) // 100

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.take_along_axis, *arrays, axis=work.axis)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return partial(cupy.take_along_axis, axis=work.axis)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        axis = work.axis
        return lambda a, i: torch.gather(a, axis, i)

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        return partial(xp.take_along_axis, axis=work.axis)

    def _make(self, work: Workload) -> None:
        _, size, inner = work.split
        self.arrays = (self._normal(work.shape), self._indices(work.shape, size, "perm", inner))
        self.shape = work.shape

    def _error(self, result: cupy.ndarray) -> float:
        _, size, inner = self.work.split
        return check("check_take", result, *self.arrays, size, size, inner, True)


class PutAlongAxis(Case):
    """Writes every element once, so taking from the result must give the values back."""

    form = rf"put_along_axis {ARRAY} {AXIS} perm"

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return index_bytes(work, work.size) + 2 * array_bytes(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return scatter_scratch(work, work.size)

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.put_along_axis, *arrays, work.axis)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return partial(cupy.put_along_axis, axis=work.axis)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        axis = work.axis
        return lambda a, i, values: a.scatter_(axis, i, values)

    def _make(self, work: Workload) -> None:
        _, size, inner = work.split
        self._along = work.operation == "put_along_axis"
        shape, step = (work.shape, inner) if self._along else ((size,), 1)
        indices = self._indices(shape, size, "perm", step)
        self.arrays = (self._target(), indices, self._normal(work.shape))

    def _error(self, result: cupy.ndarray) -> float:
        (_, indices, values), (_, size, inner) = self.arrays, self.work.split
        return check("check_take", values, result, indices, size, size, inner, self._along)


class SetRows(PutAlongAxis):
    form = rf"setitem {ARRAY}\[perm\] = rows"

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return index_bytes(work, work.shape[0]) + 2 * array_bytes(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return scatter_scratch(work, work.shape[0])

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return scatter_call(work, *arrays)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return lambda a, i, values: a.__setitem__(i, values)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return lambda a, i, values: a.index_copy_(0, i, values)


class SetItems(Scatter):
    """Equal indices bring equal values, so it does not matter which of them wins."""

    form = rf"setitem {ARRAY} {INDICES}"

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return Take.least_bytes(work)

    in_cupy = staticmethod(SetRows.in_cupy)
    in_torch = staticmethod(SetRows.in_torch)

    def _make(self, work: Workload) -> None:
        indices = self._indices((work.n,), work.shape[0], work.distribution)
        self.arrays = (self._target(), indices, self._normal(work.shape).take(indices, 0))

    def _error(self, result: cupy.ndarray) -> float:
        (_, indices, values), size = self.arrays, self.work.size
        assert self.initial is not None
        expected = self.initial.copy()
        expected[indices] = values
        return check("check_take", result, expected, None, size, size, 1, False)


class Pairs(Case):
    form = rf"getitem {ARRAY}\[i, j\] n=(?P<n>\d+)"

    @staticmethod
    def least_bytes(work: Workload) -> float:
        elements = distinct(work.n, work.size, "uniform") + work.n
        return index_bytes(work, 2 * work.n) + elements * work.dtype.itemsize

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return work.n * work.dtype.itemsize // 100

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.getitem, arrays[0], arrays[1:])

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return lambda a, i, j: a[i, j]

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return lambda a, i, j: a[i, j]

    def _make(self, work: Workload) -> None:
        self.shape = (work.n,)
        rows, columns = (self._indices(self.shape, size, "uniform") for size in work.shape)
        self.arrays = (self._normal(work.shape), rows, columns)

    def _error(self, result: cupy.ndarray) -> float:
        return check("check_pairs", result, *self.arrays, self.work.shape[1])


class Mask(Case):
    form = rf"getitem {ARRAY}\[mask\]"
    peers = (CUPY, TORCH)  # Inductor hands this back to PyTorch's own kernel

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return work.size + 1.5 * array_bytes(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return array_bytes(work) // 50

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.getitem, *arrays)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        return lambda a, mask: a[mask]

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return lambda a, mask: a[mask]

    def _make(self, work: Workload) -> None:
        mask = self._empty(work.shape, np.dtype(np.bool_))
        launch("fill_indices", mask, next(self._seeds), DISTRIBUTIONS.index("uniform"), 2, 1)
        self.arrays = (self._normal(work.shape), mask)
        self._on_host = mask.get()
        self.shape = (int(np.count_nonzero(self._on_host)),)

    @cached_property
    def _chosen(self) -> cupy.ndarray:
        return cupy.asarray(np.flatnonzero(self._on_host))

    def _error(self, result: cupy.ndarray) -> float:
        array = self.arrays[0]
        return check("check_take", result, array, self._chosen, result.size, array.size, 1, False)


CASES = (Take, TakeAlongAxis, PutAlongAxis, SetRows, SetItems, Pairs, Mask)
