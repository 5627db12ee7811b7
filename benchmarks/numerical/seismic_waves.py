"""Geophysics: sound in a block of rock, with a damped border and a line of receivers."""

from typing import Any

import cupy as cp
import numpy as np

STEPS, SIDE = 30, 256
TOLERANCE = 1e-4


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return (0.1 + 0.1 * rng.random((SIDE, SIDE, SIDE), np.float32),)


def vary(variation: int, *data: np.ndarray) -> tuple[Any, ...]:
    return tuple(each[variation:] for each in data)


def run(courant: cp.ndarray) -> tuple[cp.ndarray, ...]:
    now, before = cp.zeros_like(courant), cp.zeros_like(courant)
    z, y, x = (side // 2 for side in now.shape)
    traces = cp.empty((STEPS, now.shape[2]), cp.float32)
    for step in range(STEPS):
        now[z, y, x] += float(np.sin(0.5 * step))
        inner = now[1:-1, 1:-1, 1:-1]
        before[1:-1, 1:-1, 1:-1] = (
            2 * inner
            - before[1:-1, 1:-1, 1:-1]
            + courant[1:-1, 1:-1, 1:-1]
            * (
                now[2:, 1:-1, 1:-1]
                + now[:-2, 1:-1, 1:-1]
                + now[1:-1, 2:, 1:-1]
                + now[1:-1, :-2, 1:-1]
                + now[1:-1, 1:-1, 2:]
                + now[1:-1, 1:-1, :-2]
                - 6 * inner
            )
        )
        now, before = before, now
        now[:4] *= 0.9
        now[-4:] *= 0.9
        traces[step] = now[z - 2, y]
    return traces, now[z]
