"""Weather: fourth-order horizontal diffusion with limited fluxes, on every level of a model."""

from typing import Any

import cupy as cp
import numpy as np

STEPS, SIDE, LEVELS = 12, 384, 80
TOLERANCE = 1e-9


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    shape = SIDE, SIDE, LEVELS
    return 280 + rng.standard_normal(shape), 0.02 * rng.random(shape)


def vary(variation: int, *data: np.ndarray) -> tuple[Any, ...]:
    return tuple(each[variation:] for each in data)


def diffuse(t: cp.ndarray, strength: cp.ndarray) -> None:
    laplacian = 4 * t[1:-1, 1:-1] - (t[2:, 1:-1] + t[:-2, 1:-1] + t[1:-1, 2:] + t[1:-1, :-2])
    east = laplacian[1:, 1:-1] - laplacian[:-1, 1:-1]
    east = cp.where(east * (t[2:-1, 2:-2] - t[1:-2, 2:-2]) > 0, 0, east)
    north = laplacian[1:-1, 1:] - laplacian[1:-1, :-1]
    north = cp.where(north * (t[2:-2, 2:-1] - t[2:-2, 1:-2]) > 0, 0, north)
    t[2:-2, 2:-2] -= strength[2:-2, 2:-2] * (east[1:] - east[:-1] + north[:, 1:] - north[:, :-1])


def run(t: cp.ndarray, strength: cp.ndarray) -> tuple[cp.ndarray, ...]:
    for _ in range(STEPS):
        diffuse(t, strength)
    return t[::7, ::7] - 280, t.mean(axis=(0, 1))
