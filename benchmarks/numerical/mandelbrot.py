"""Fractals: how many steps each point takes to escape."""

from typing import Any

import cupy as cp
import numpy as np

STEPS, SIDE = 120, 2048
TOLERANCE = 0


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return np.linspace(-2, 0.6, SIDE, dtype=np.float32), np.linspace(
        -1.3, 1.3, SIDE, dtype=np.float32
    )


def vary(variation: int, *data: np.ndarray) -> tuple[Any, ...]:
    return tuple(each[variation:] for each in data)


def run(across: cp.ndarray, down: cp.ndarray) -> tuple[cp.ndarray, ...]:
    counts = cp.zeros((len(down), len(across)), cp.int32)
    x, y = cp.zeros(counts.shape, cp.float32), cp.zeros(counts.shape, cp.float32)
    for _ in range(STEPS):
        inside = x * x + y * y <= 4
        x, y = (
            cp.where(inside, x * x - y * y + across, x),
            cp.where(inside, 2 * x * y + down[:, None], y),
        )
        counts += inside
    return (counts,)
