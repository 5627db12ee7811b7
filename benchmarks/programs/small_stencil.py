"""Spreads heat from a few points on the edge of a small grid. Nearly all its time is the host's."""

from typing import Any

import cupy as cp
import numpy as np

STEPS, SIDE, HEATERS = 1_000, 128, 8
TOLERANCE = 1e-5


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return rng.random((SIDE, SIDE), np.float32), rng.permutation(SIDE // 2)


def vary(variation: int, u: np.ndarray, rows: np.ndarray) -> tuple[Any, ...]:
    return u[variation:], rows[: HEATERS + variation]


def run(u: cp.ndarray, i: cp.ndarray) -> tuple[cp.ndarray, ...]:
    for _ in range(STEPS):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        u[i, 0] += 0.001
    return (u,)
