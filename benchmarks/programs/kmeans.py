"""Lloyd's algorithm. The clusters lie far apart, so rounding moves no point to another one."""

from typing import Any

import cupy as cp
import numpy as np

STEPS, POINTS, WIDTH, CENTRES = 10, 2_000_000, 32, 64
TOLERANCE = 1e-4


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    means = 3 * rng.standard_normal((CENTRES, WIDTH), np.float32)
    points = rng.standard_normal((POINTS, WIDTH), np.float32)
    points += means[rng.integers(CENTRES, size=POINTS)]
    return points, means + rng.standard_normal(means.shape, np.float32)


def vary(variation: int, points: np.ndarray, centres: np.ndarray) -> tuple[Any, ...]:
    return points[: POINTS - 101 * variation], centres


def run(points: cp.ndarray, centres: cp.ndarray) -> tuple[cp.ndarray, ...]:
    for _ in range(STEPS):
        distances = (centres * centres).sum(axis=1) - 2 * (points @ centres.T)
        labels = cp.argmin(distances, axis=1)
        sums = cp.zeros_like(centres)
        cp.add.at(sums, labels, points)
        counts = cp.bincount(labels, minlength=CENTRES)
        centres = sums / cp.maximum(counts, 1).astype(cp.float32)[:, None]
    return centres, counts
