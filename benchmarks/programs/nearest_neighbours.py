"""Classifies queries by the votes of their nearest points, and gives the mean distance to those.

The classes lie far apart, so neither result depends on which of two equally near points is chosen.
"""

from typing import Any

import cupy as cp
import numpy as np

BATCHES, QUERIES, POINTS, WIDTH = 4, 1_000, 100_000, 32
NEIGHBOURS, CLASSES = 15, 10
TOLERANCE = 1e-4


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    means = 3 * rng.standard_normal((CLASSES, WIDTH), np.float32)
    classes = rng.integers(CLASSES, size=POINTS + BATCHES * QUERIES)
    samples = means[classes] + rng.standard_normal((classes.size, WIDTH), np.float32)
    return samples[:POINTS], classes[:POINTS], samples[POINTS:].reshape(BATCHES, QUERIES, WIDTH)


def vary(
    variation: int, points: np.ndarray, classes: np.ndarray, batches: np.ndarray
) -> tuple[Any, ...]:
    count = POINTS - 32 * variation  # rows of distances keep their alignment
    return points[:count], classes[:count], batches[:, : QUERIES - variation]


def run(points: cp.ndarray, classes: cp.ndarray, batches: cp.ndarray) -> tuple[cp.ndarray, ...]:
    norms = (points * points).sum(axis=1)
    all_votes, radii = [], []
    for queries in batches:
        distances = norms - 2 * (queries @ points.T)  # squared, less each query's own norm
        nearest = cp.argpartition(distances, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
        rows = cp.arange(len(queries))[:, None]
        votes = cp.zeros((len(queries), CLASSES), cp.int32)
        cp.add.at(votes, (rows, classes[nearest]), 1)
        all_votes.append(votes)
        squares = distances[rows, nearest] + (queries * queries).sum(axis=1, keepdims=True)
        radii.append(cp.sqrt(squares).mean(axis=1))
    return cp.concatenate(all_votes), cp.concatenate(radii)
