"""Moves particles through a field, deposits them on a grid, and drops those that leave it.

The field is fixed, so which particles leave does not depend on the order of the additions.
"""

from typing import Any

import cupy as cp
import numpy as np

STEPS, PARTICLES, CELLS = 30, 3_000_000, 256
TOLERANCE = 1e-4


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    position = CELLS * rng.random((PARTICLES, 2), np.float32)
    velocity = 0.5 * rng.standard_normal((PARTICLES, 2), np.float32)
    return position, velocity, 0.05 * rng.standard_normal((CELLS + 1, CELLS + 1, 2), np.float32)


def vary(
    variation: int, position: np.ndarray, velocity: np.ndarray, field: np.ndarray
) -> tuple[Any, ...]:
    count = PARTICLES - 101 * variation
    return position[:count], velocity[:count], field


def run(position: cp.ndarray, velocity: cp.ndarray, field: cp.ndarray) -> tuple[cp.ndarray, ...]:
    density = cp.zeros((CELLS + 1, CELLS + 1), cp.float32)
    for _ in range(STEPS):
        corner = cp.floor(position)
        i, j = corner[:, 0].astype(cp.int32), corner[:, 1].astype(cp.int32)
        fraction = position - corner
        fx, fy = fraction[:, 0], fraction[:, 1]
        cp.add.at(density, (i, j), (1 - fx) * (1 - fy))
        cp.add.at(density, (i + 1, j), fx * (1 - fy))
        cp.add.at(density, (i, j + 1), (1 - fx) * fy)
        cp.add.at(density, (i + 1, j + 1), fx * fy)
        velocity += field[i, j]
        position += velocity
        x, y = position[:, 0], position[:, 1]
        inside = (x >= 0) & (x < CELLS) & (y >= 0) & (y < CELLS)
        position, velocity = position[inside], velocity[inside]
    return density, position
