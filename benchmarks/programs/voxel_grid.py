"""Thins lidar sweeps to one point for each voxel, and keeps a map of the greatest heights."""

from typing import Any

import cupy as cp
import numpy as np

SWEEPS, POINTS, CELLS = 50, 120_000, 256
TOLERANCE = 1e-5


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return (rng.standard_normal((2 * POINTS, 3), np.float32) * np.float32([50, 50, 2]),)


def vary(variation: int, cloud: np.ndarray) -> tuple[Any, ...]:
    return cloud, POINTS - 1_000 * variation


def run(cloud: cp.ndarray, count: int) -> tuple[cp.ndarray, ...]:
    heights, centres = cp.zeros((CELLS, CELLS), cp.int32), []
    for sweep in range(SWEEPS):
        start = sweep * POINTS // SWEEPS
        points = cloud[start : start + count - 16 * sweep]
        points = points[(cp.abs(points) < CELLS // 2).all(axis=1)]
        cells = cp.floor(points).astype(cp.int32) + CELLS // 2
        keys = (cells[:, 0] * CELLS + cells[:, 1]) * CELLS + cells[:, 2]
        voxels, inverse, sizes = cp.unique(keys, return_inverse=True, return_counts=True)
        sums = cp.zeros((len(voxels), 3), cp.float32)
        cp.add.at(sums, inverse, points)
        centres.append(sums / sizes[:, None])
        cp.maximum.at(heights, (cells[:, 0], cells[:, 1]), cells[:, 2])
    return heights, cp.concatenate(centres)
