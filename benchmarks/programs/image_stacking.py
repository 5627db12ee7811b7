"""Combines exposures of the sky by a clipped mean, and lists the pixels of the sources in it."""

from typing import Any

import cupy as cp
import numpy as np

FRAMES, SIDE, CLIPS = 15, 1024, 2
TOLERANCE = 1e-5


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Whole counts, so that no threshold depends on rounding."""
    levels = rng.integers(100, 200, (FRAMES, 1, 1))
    sky = levels + 5000 * (rng.random((SIDE, SIDE)) < 0.001)
    frames = sky + np.rint(10 * rng.standard_normal((FRAMES, SIDE, SIDE)))
    frames[rng.random(frames.shape) < 0.002] += 20_000  # cosmic rays
    return (frames.astype(np.float32),)


def vary(variation: int, frames: np.ndarray) -> tuple[Any, ...]:
    return (frames[:, : SIDE - variation],)


def run(frames: cp.ndarray) -> tuple[cp.ndarray, ...]:
    frames = frames - cp.median(frames, axis=(1, 2))[:, None, None]
    for _ in range(CLIPS):
        deviations = cp.abs(frames - cp.nanmedian(frames, axis=0))
        frames[deviations > 6 * cp.nanmedian(deviations, axis=0) + 1] = np.nan
    stack = cp.nanmean(frames, axis=0)
    low, high = cp.percentile(stack, [1, 99])
    rows, columns = cp.nonzero(stack > 20 * high)
    return stack, rows, columns, (stack[rows, columns] - low) / (high - low)
