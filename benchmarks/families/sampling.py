"""Benchmarks of sample. The peers use top-k or a sort, softmax and a running sum."""

import math
from functools import cached_property, partial
from typing import Any

import cupy
import numpy as np

import cupyops

from ..cases import Call, Case, Function, array_bytes
from ..workload import ARRAY, Workload

TARGETS = {
    "sample f16 (4096, 50257)": 220,
    "sample f32 (64, 128256) top_k=50 top_p=0.9": 45,
    "sample f32 (64, 128256) top_p=0.9": 90,
    "sample f16 (1024, 128256) top_p=0.9": 500,
}

_TEMPERATURE = 0.8
_CHECKED_LOGITS = 2**19  # the check sorts whole rows on the host, as many as hold this many

# Logits, from a normal value and its position in the row, from 0 to 1.
_ROWS = {
    "normal": "3 * z",
    "rising": "24 * at - 12",
    "falling": "12 - 24 * at",
    "constant": "1",
    "two-valued": "z > 0",
    "heavy-tailed": "fmaxf(fminf(1 / z, 6e4f), -6e4f)",
}


def _filters(work: Workload) -> tuple[int | None, float | None]:
    top_k, top_p = work.fields.get("top_k"), work.fields.get("top_p")
    return int(top_k) if top_k else None, float(top_p) if top_p else None


class Sample(Case):
    form = (
        rf"sample {ARRAY}(?: top_k=(?P<top_k>\d+))?(?: top_p=(?P<top_p>[\d.]+))?"
        rf"(?: (?P<rows>{'|'.join(_ROWS)}))?"
    )
    default_axis = -1

    @staticmethod
    def least_bytes(work: Workload) -> float:
        return array_bytes(work)

    @staticmethod
    def scratch_budget(work: Workload) -> float:
        return array_bytes(work) // 10

    @staticmethod
    def ours(work: Workload, *arrays: cupy.ndarray) -> Call:
        top_k, top_p = _filters(work)
        options = {"temperature": _TEMPERATURE, "top_k": top_k, "top_p": top_p, "seed": 0}
        return partial(cupyops.sample, *arrays, **options)

    @staticmethod
    def in_cupy(work: Workload) -> Function:
        from cupyx.scipy import special

        top_k, top_p = _filters(work)
        along = partial(cupy.take_along_axis, axis=-1)

        def sample(logits: cupy.ndarray) -> cupy.ndarray:
            x, order = logits.astype(np.float32) / _TEMPERATURE, None
            if top_k:
                order = cupy.argpartition(-x, top_k - 1, axis=-1)[..., :top_k]
                order = along(order, cupy.argsort(-along(x, order), axis=-1))
            elif top_p:
                order = cupy.argsort(-x, axis=-1)
            p = special.softmax(x if order is None else along(x, order), axis=-1)
            if top_p:
                p *= p.cumsum(axis=-1) - p < top_p
            running = p.cumsum(axis=-1)
            goal = running[..., -1:] * cupy.random.random((*p.shape[:-1], 1), np.float32)
            drawn = (running < goal).sum(axis=-1, keepdims=True)
            return (drawn if order is None else along(order, drawn))[..., 0]

        return sample

    @staticmethod
    def in_torch(work: Workload) -> Function:
        import torch

        top_k, top_p = _filters(work)

        def sample(logits: Any) -> Any:
            x, order = logits.float() / _TEMPERATURE, None
            if top_k:
                x, order = x.topk(top_k)
            elif top_p:
                x, order = x.sort(descending=True)
            p = x.softmax(-1)
            if top_p:
                p = p * (p.cumsum(-1) - p < top_p)
            running = p.cumsum(-1)
            goal = running[..., -1:] * torch.rand_like(running[..., -1:])
            drawn = (running < goal).sum(-1, keepdim=True)
            return (drawn if order is None else order.gather(-1, drawn))[..., 0]

        return sample

    def _make(self, work: Workload) -> None:
        logits, formula = self._normal(work.shape), _ROWS[work.fields.get("rows", "normal")]
        code = f"float z = x, at = float(i % width) / width; x = T(float({formula}))"
        cupy.ElementwiseKernel("int64 width", "T x", code, "make_logits")(work.shape[-1], logits)
        self.arrays, self.shape, self.dtype = (logits,), work.shape[:-1], np.dtype(np.int64)

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        """The first rows' exponents, and the same in falling order with -inf for those dropped."""
        width, (top_k, top_p) = self.work.shape[-1], _filters(self.work)
        rows = self.arrays[0].reshape(-1, width)[: math.ceil(_CHECKED_LOGITS / width)]
        x = rows.get().astype(np.float64) / _TEMPERATURE
        x -= x.max(axis=1, keepdims=True)
        kept = -np.sort(-x, axis=1)[:, :top_k]
        running = np.cumsum(np.exp(kept), axis=1)
        limit = ((top_p or 1) + 1e-3) * running[:, -1:]  # the peers' running sums are float32
        return x, np.where(running - np.exp(kept) < limit, kept, -np.inf)

    def _error(self, result: cupy.ndarray) -> float:
        """Each draw must be kept, and the draws' logits must have a likely sum."""
        (x, kept), classes = self._sorted, result.get().ravel()
        if classes.min() < 0 or classes.max() >= x.shape[1]:
            return math.inf
        drawn, p = x[np.arange(len(x)), classes[: len(x)]], np.exp(kept)
        p /= p.sum(axis=1, keepdims=True)
        kept = np.where(p > 0, kept, 0)
        if (drawn < kept.min(axis=1)).any():
            return math.inf
        means = (p * kept).sum(axis=1)
        variance = (p * (kept - means[:, None]) ** 2).sum()
        return abs(float((drawn - means).sum())) / (6 * math.sqrt(variance) + 10)


CASES = (Sample,)
