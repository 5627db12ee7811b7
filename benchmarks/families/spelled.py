"""Jobs for which cupyops is CuPy's own spelling under `install()`."""

from abc import abstractmethod
from functools import partial
from types import ModuleType

import cupy

from ..cases import Call, Case, Function
from ..reference import check
from ..workload import CUPY, JAX, TORCH, Workload


class Spelled(Case):
    """The right result is that of CuPy alone, exactly unless a subclass says otherwise."""

    peers = (CUPY, TORCH, JAX)
    hooked = True

    @staticmethod
    @abstractmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        """In NumPy's names. It looks them up in `xp` on each call, so that it meets the hooks."""

    @classmethod
    def ours(cls, work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cls.spelling(work, cupy), *arrays)

    @classmethod
    def in_cupy(cls, work: Workload) -> Function:
        return cls.spelling(work, cupy)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return 0

    def _inputs(self) -> tuple[cupy.ndarray, ...]:
        return (self._normal(self.work.shape),)

    def _reference(self) -> cupy.ndarray:
        expected = self.in_cupy(self.work)(*self.arrays)
        self.dtype = expected.dtype
        return expected

    def _bounds(self) -> tuple[float, float]:
        """The absolute and the relative error that an element may have."""
        return 0.0, 0.0

    def _make(self, work: Workload) -> None:
        self.arrays = self._inputs()
        self._expected = cupy.asarray(self._reference(), order="C")
        self.shape = self._expected.shape

    def _error(self, result: cupy.ndarray) -> float:
        return check("check_close", result, self._expected, *self._bounds())
