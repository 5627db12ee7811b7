"""Statistics: fits round Gaussians to points by expectation and maximization."""

from typing import Any

import cupy as cp
import numpy as np

STEPS, POINTS, WIDTH, COMPONENTS = 10, 200_000, 4, 6
TOLERANCE = 1e-8


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    centres = 3 * rng.standard_normal((COMPONENTS, WIDTH))
    return (centres[rng.integers(COMPONENTS, size=POINTS)] + rng.standard_normal((POINTS, WIDTH)),)


def vary(variation: int, *data: np.ndarray) -> tuple[Any, ...]:
    return tuple(each[variation:] for each in data)


def run(x: cp.ndarray) -> tuple[cp.ndarray, ...]:
    means, variances, weights = x[:COMPONENTS].copy(), cp.ones(COMPONENTS), cp.ones(COMPONENTS)
    for _ in range(STEPS):
        squares = ((x[:, None] - means) ** 2).sum(axis=2)
        scores = cp.log(weights) - 0.5 * (squares / variances + WIDTH * cp.log(variances))
        shares = cp.exp(scores - scores.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
        totals = shares.sum(axis=0)
        means = (shares[:, :, None] * x[:, None]).sum(axis=0) / totals[:, None]
        variances = (shares * squares).sum(axis=0) / (WIDTH * totals)
        weights = totals / len(x)
    return means, variances, weights
