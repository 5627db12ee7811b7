"""Sums the features of each target's neighbours, over minibatches with ever more edges."""

from typing import Any

import cupy as cp
import numpy as np

STEPS, MOST_EDGES, GROWTH = 300, 61_000, 137
SOURCES, TARGETS, WIDTH = 100_000, 5_000, 64
TOLERANCE = 1e-4


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    x = rng.standard_normal((SOURCES, WIDTH), np.float32)
    return x, rng.integers(SOURCES, size=MOST_EDGES), rng.integers(TARGETS, size=MOST_EDGES)


def vary(variation: int, *graph: np.ndarray) -> tuple[Any, ...]:
    return *graph, [MOST_EDGES - GROWTH * left - variation for left in reversed(range(STEPS))]


def run(
    x: cp.ndarray, src: cp.ndarray, dst: cp.ndarray, sizes: list[int]
) -> tuple[cp.ndarray, ...]:
    out = cp.zeros((TARGETS, WIDTH), cp.float32)
    degrees = cp.zeros(TARGETS, cp.int64)
    for n in sizes:
        cp.add.at(out, dst[:n], x[src[:n]])
        degrees += cp.bincount(dst[:n], minlength=TARGETS)
    return out, degrees
