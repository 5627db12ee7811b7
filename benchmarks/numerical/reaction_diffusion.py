"""Chemistry: the Gray-Scott model on a periodic grid."""

from typing import Any

import cupy as cp
import numpy as np

STEPS, SIDE = 80, 512
FEED, KILL = 0.035, 0.06
TOLERANCE = 1e-4


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    seeds = (rng.random((SIDE, SIDE)) < 0.05).astype(np.float32)
    return 1 - seeds / 2, seeds / 4


def vary(variation: int, *data: np.ndarray) -> tuple[Any, ...]:
    return tuple(each[variation:] for each in data)


def laplacian(f: cp.ndarray) -> cp.ndarray:
    return cp.roll(f, 1, 0) + cp.roll(f, -1, 0) + cp.roll(f, 1, 1) + cp.roll(f, -1, 1) - 4 * f


def run(u: cp.ndarray, v: cp.ndarray) -> tuple[cp.ndarray, ...]:
    for _ in range(STEPS):
        reaction = u * v * v
        u += 0.16 * laplacian(u) - reaction + FEED * (1 - u)
        v += 0.08 * laplacian(v) + reaction - (FEED + KILL) * v
    return u, v
