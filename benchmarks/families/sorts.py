"""Benchmarks of sorts."""

from types import ModuleType
from typing import Any

import cupy

from ..cases import PATTERN, Function, array_bytes
from ..workload import ARRAY, AXIS, Workload
from .spelled import Spelled

# The best peer's time for the single lines. The others bring the mean to 2.2 times the best.
TARGETS = {
    "sort f32 (67108864,) axis=0": 1818,
    "argsort f32 (67108864,) axis=0": 3471,
    "sort f32 (2097152, 32) axis=1": 1065,
    "argsort f32 (65536, 1000) axis=1": 785,
    "argsort f16 (512, 131072) axis=1": 915,
    "sort f32 (1800, 20, 2048) axis=0": 1590,
    "sort f64 (4096, 8192) axis=1": 1405,
    "lexsort i64 (3, 16777216) values<1000": 2770,
}


class Sort(Spelled):
    form = rf"(?:arg)?sort {ARRAY} {AXIS}{PATTERN}"

    @staticmethod
    def least_bytes(work: Workload) -> float:
        written = 8 * work.size if work.operation == "argsort" else array_bytes(work)
        return array_bytes(work) + written

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return 2 * (array_bytes(work) + 8 * work.size)  # two buffers of keys and positions

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        return lambda x: getattr(xp, work.operation)(x, axis=work.axis)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return lambda x: x.sort(dim=work.axis, stable=True)[work.operation == "argsort"]

    def _inputs(self) -> tuple[cupy.ndarray, ...]:
        return (self._patterned(),)


class Lexsort(Sort):
    form = rf"lexsort {ARRAY} values<(?P<values>\d+)"

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return array_bytes(work) + 8 * work.shape[1]

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        return lambda keys: xp.lexsort(keys)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        def lexsort(keys: Any) -> Any:
            order = keys[0].argsort(stable=True)
            for key in keys[1:]:
                order = order[key[order].argsort(stable=True)]
            return order

        return lexsort

    def _inputs(self) -> tuple[cupy.ndarray, ...]:
        keys = self._indices(self.work.shape, int(self.work.fields["values"]), "uniform")
        return (keys.astype(self.work.dtype, copy=False),)


CASES = (Sort, Lexsort)
