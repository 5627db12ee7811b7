"""Benchmarks of copies and joins."""

from types import ModuleType

import cupy
import numpy as np

from ..cases import Function, array_bytes
from ..workload import ARRAY, AXIS, Workload
from .spelled import Spelled

# 90% of the roof.
TARGETS = {
    "transpose f32 (8192, 16384) (1, 0)": 398,
    "transpose f16 (32, 1024, 1024, 3) (0, 3, 1, 2)": 149,
    "transpose f32 (512, 512, 512) (1, 0, 2)": 398,
    "astype u8 to f32 (8192, 8192)": 124,
    "concatenate 2 of f32 (8192, 8192) axis=1": 398,
    "stack 2 of f32 (8192, 8192) axis=-1": 398,
    "roll f32 (8192, 8192) both axes": 199,
    "pad f32 (8192, 8192) reflect": 199,
}

_SHIFTS, _MARGIN = (5, 7), 3


class Copy(Spelled):
    @staticmethod
    def least_bytes(work: Workload) -> float:
        return 2 * int(work.fields.get("parts", 1)) * array_bytes(work)


def _order(work: Workload) -> tuple[int, ...]:
    return tuple(map(int, work.fields["order"].split(", ")))


class Transpose(Copy):
    form = rf"transpose {ARRAY} \((?P<order>\d(?:, \d)+)\)"

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        order = _order(work)
        return lambda x: x.transpose(order).copy()

    @staticmethod
    def in_torch(work: Workload) -> Function:
        order = _order(work)
        return lambda x: x.permute(order).contiguous()


class Widen(Copy):
    form = rf"astype u8 to {ARRAY}"

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return work.size + array_bytes(work)

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        return lambda x: x.astype(work.dtype)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        dtype = getattr(torch, work.dtype.name)
        return lambda x: x.to(dtype)

    def _inputs(self) -> tuple[cupy.ndarray, ...]:
        return (self._indices(self.work.shape, 256, "uniform").astype(np.uint8),)


class Join(Copy):
    form = rf"(?:concatenate|stack) (?P<parts>\d+) of {ARRAY} {AXIS}"

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        axis = int(work.fields["axis"])  # as written, since a stack has one axis more
        return lambda *parts: getattr(xp, work.operation)(parts, axis)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        return Join.spelling(work, torch)

    def _inputs(self) -> tuple[cupy.ndarray, ...]:
        return tuple(self._normal(self.work.shape) for _ in range(int(self.work.fields["parts"])))


class Roll(Copy):
    form = rf"roll {ARRAY} both axes"

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        return lambda x: xp.roll(x, _SHIFTS, (0, 1))

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return lambda x: x.roll(_SHIFTS, (0, 1))


class Pad(Copy):
    form = rf"pad {ARRAY} reflect"

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        return lambda x: xp.pad(x, _MARGIN, mode="reflect")

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        return lambda x: torch.nn.functional.pad(x[None], 4 * [_MARGIN], mode="reflect")[0]


CASES = (Transpose, Widen, Join, Roll, Pad)
