"""Benchmarks of elementwise arithmetic."""

from types import ModuleType

import cupy

from ..cases import Function, array_bytes
from ..workload import ARRAY, Workload
from .spelled import Spelled

# 93% of the roof.
TARGETS = {
    "a + b f32 (8192, 8192)": 288,
    "a * 2 f16 (8192, 8192)": 96,
    "a - row f32 (8192, 8192)": 192,
    "a > 0 f32 (8192, 8192)": 120,
    "slices f32 (8192, 8192)": 288,
    "a + b.T f32 (8192, 8192)": 288,
}

# Each expression, which is the same in every library, and the whole arrays that it reads.
_EXPRESSIONS = {
    "a + b": (lambda a, b: a + b, 2),
    "a * 2": (lambda a, _: a * 2, 1),
    "a - row": (lambda a, b: a - b[0], 1),
    "a > 0": (lambda a, _: a > 0, 1),
    "slices": (lambda a, b: a[1:, 1:] + b[:-1, :-1], 2),
    "a + b.T": (lambda a, b: a + b.T, 2),
}


class Arithmetic(Spelled):
    form = rf"(?P<expression>a \+ b(?:\.T)?|a \* 2|a - row|a > 0|slices) {ARRAY}"

    @staticmethod
    def least_bytes(work: Workload) -> float:
        expression = work.fields["expression"]
        written = work.size if expression == "a > 0" else array_bytes(work)
        return _EXPRESSIONS[expression][1] * array_bytes(work) + written

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        return Arithmetic.in_torch(work)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        return _EXPRESSIONS[work.fields["expression"]][0]

    def _inputs(self) -> tuple[cupy.ndarray, ...]:
        return self._normal(self.work.shape), self._normal(self.work.shape)


CASES = (Arithmetic,)
