"""Benchmarks of whole statements under `fuse`."""

from functools import partial
from types import ModuleType
from typing import Any

import cupy

import cupyops

from ..cases import Call, Function, array_bytes
from ..workload import ARRAY, COMPILED, CUPY, JAX, Workload
from .spelled import Spelled

# The better of torch.compile and JAX.
TARGETS = {
    "five-point stencil f32 (8192, 8192)": 200,
    "gaussian f32 (8192, 8192)": 266,
    "squared error by rows f32 (8192, 8192)": 187,
    "edge lengths f32 (1048576, 3) n=16777216": 210,
    "pairwise L1 f32 (2048, 32) by (8192, 32)": 201,
}


def _stencil(xp: ModuleType, u: Any) -> Any:
    return u[1:-1, 1:-1] + 0.1 * (
        u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
    )


def _gaussian(xp: ModuleType, x: Any, mean: Any) -> Any:
    return xp.exp(-((x - mean) ** 2) / (2 * 1.5**2)) / (1.5 * 2.5066282746310002)


def _squared_error(xp: ModuleType, a: Any, b: Any) -> Any:
    return ((a - b) ** 2).sum(1)


def _edge_lengths(xp: ModuleType, p: Any, i: Any, k: Any) -> Any:
    return xp.sqrt(((p[i] - p[k]) ** 2).sum(1))


def _pairwise_l1(xp: ModuleType, a: Any, b: Any) -> Any:
    return abs(a[:, None] - b[None]).sum(2)


_STATEMENTS = {
    "five-point stencil": _stencil,
    "gaussian": _gaussian,
    "squared error by rows": _squared_error,
    "edge lengths": _edge_lengths,
    "pairwise L1": _pairwise_l1,
}


class Fused(Spelled):
    form = (
        rf"(?P<statement>{'|'.join(_STATEMENTS)}) {ARRAY}"
        r"(?: n=(?P<n>\d+)| by \((?P<others>\d+), \d+\))?"
    )
    peers = (CUPY, COMPILED, JAX)
    hooked = False

    @staticmethod
    def least_bytes(work: Workload) -> float:
        rows, itemsize = work.shape[0], work.dtype.itemsize
        match work.fields["statement"]:
            case "edge lengths":
                return array_bytes(work) + work.n * (2 * work.index_dtype.itemsize + itemsize)
            case "pairwise L1":
                others = int(work.fields["others"])
                return array_bytes(work) + others * (work.shape[1] + rows) * itemsize
        return array_bytes(work) * (3 if work.fields["statement"] == "gaussian" else 2)

    @staticmethod
    def spelling(work: Workload, xp: ModuleType) -> Function:
        statement = _STATEMENTS[work.fields["statement"]]
        return lambda *arrays: statement(xp, *arrays)

    @classmethod
    def ours(cls, work: Workload, *arrays: cupy.ndarray) -> Call:
        return partial(cupyops.fuse(_STATEMENTS[work.fields["statement"]]), cupy, *arrays)

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        return Fused.spelling(work, torch)

    def _inputs(self) -> tuple[cupy.ndarray, ...]:
        work, first = self.work, self._normal(self.work.shape)
        match work.fields["statement"]:
            case "five-point stencil":
                return (first,)
            case "edge lengths":
                ends = [
                    self._indices((work.n,), len(first), each) for each in ("sorted", "uniform")
                ]
                return first, *ends
        return first, self._normal((int(work.fields.get("others", len(first))), *work.shape[1:]))

    def _bounds(self) -> tuple[float, float]:
        """Sums are taken in another order than CuPy's, and the peers contract into FMAs."""
        return 1e-5, 1e-5


CASES = (Fused,)
