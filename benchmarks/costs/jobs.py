"""Times, in a worker process, each method that could serve a scatter."""

import statistics
from dataclasses import fields
from functools import cache, partial
from typing import Any

import cupy
import numpy as np

from cupyops._ops.scatter.updates import scatter
from cupyops._planning.scatter.cost_model import CostTuning

from .. import backends, timing
from ..cases import Call
from ..reference import DISTRIBUTIONS, launch
from .shapes import Shape

_HOPELESS = 8  # times the lowest estimate: such a method could take seconds, and is not timed
_SECONDS, _MAX_ROUNDS = 3e-4, 11  # for one method and distribution: short calls vary the most


def device() -> dict[str, Any]:
    spec = backends.current().spec
    return {field.name: getattr(spec, field.name) for field in fields(spec)}


@cache
def _backend(method: str) -> backends.GpuBackend:
    return backends.with_variant(("ScatterTuning", {"method": method}))


def _methods(shape: Shape) -> list[str]:
    estimates = shape.estimates(backends.current().spec)
    times = {str(method): estimate(CostTuning()) for method, estimate in estimates.items()}
    return [method for method in times if times[method] < _HOPELESS * min(times.values())]


def _arrays(shape: Shape) -> tuple[cupy.ndarray, cupy.ndarray, cupy.ndarray]:
    """The target, the indices and the values, not yet filled."""
    values = cupy.empty(() if shape.has_scalar else shape.of(shape.n), shape.dtype)
    return cupy.empty(shape.of(shape.rows), shape.dtype), cupy.empty(shape.n, np.int64), values


def _call(shape: Shape, a: cupy.ndarray, indices: cupy.ndarray, values: cupy.ndarray) -> Call:
    key = (slice(None),) * shape.axis + (indices,)
    return partial(scatter, shape.op, a, key, values, accumulate=shape.accumulate)


def rehearse(shape: Shape, _library: str) -> None:
    call = _call(shape, *_arrays(shape))
    for method in _methods(shape):
        with backends.using(_backend(method)):
            backends.compile_only(call)
    cupy.get_default_memory_pool().free_all_blocks()


def measure(shape: Shape) -> dict[str, Any]:
    """Microseconds by method: for uniform indices, and for the worse kind of Zipf indices."""
    a, indices, values = arrays = _arrays(shape)
    if shape.op == "maximum":
        launch("fill_normal", values, 1)
    else:  # every update then changes its element, and a product neither vanishes nor overflows
        values.fill(-1)
    call, methods = _call(shape, *arrays), _methods(shape)

    def microseconds(method: str) -> float:
        reset = partial(a.fill, 1 if shape.op == "multiply" else -9)
        with backends.using(_backend(method)):
            call()
            samples = timing.rounds(call, 2, reset)
            more = min(_MAX_ROUNDS, int(_SECONDS / min(samples))) - len(samples)
            samples += timing.rounds(call, more, reset)
        return round(1e6 * statistics.median_low(samples), 2)

    def times(distribution: str) -> dict[str, float]:
        launch("fill_indices", indices, 2, DISTRIBUTIONS.index(distribution), shape.rows, 1)
        return {method: microseconds(method) for method in methods}

    uniform, shuffled, adjacent = map(times, ("uniform", "zipf", "adjacent"))
    return {
        "uniform": uniform,
        "skewed": {key: max(shuffled[key], adjacent[key]) for key in uniform},
    }
