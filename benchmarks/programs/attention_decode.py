"""Attends from one new token a step to a cache of keys and values that grows by one."""

from typing import Any

import cupy as cp
import numpy as np
from cupyx.scipy import special

from . import VARIATIONS

STEPS, HEADS, WIDTH = 600, 32, 64
TOLERANCE = 1e-5


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return tuple(rng.standard_normal((3, STEPS, HEADS + VARIATIONS // 2, WIDTH), np.float32))


def vary(variation: int, *tokens: np.ndarray) -> tuple[Any, ...]:
    """32 heads, then 31, 33, 30, 34 and so on.

    No shape repeats, but every run has the same cache lengths. Lengths that did not overlap would
    multiply the work.
    """
    heads = HEADS + (-1) ** variation * ((variation + 1) // 2)
    return tuple(each[:, :heads] for each in tokens)


def run(queries: cp.ndarray, keys: cp.ndarray, values: cp.ndarray) -> tuple[cp.ndarray, ...]:
    steps, heads, width = queries.shape
    key_cache = cp.empty((heads, steps, width), cp.float32)
    value_cache = cp.empty((heads, steps, width), cp.float32)
    outputs = cp.empty((steps, heads, 1, width), cp.float32)
    for step in range(steps):
        key_cache[:, step] = keys[step]
        value_cache[:, step] = values[step]
        scores = key_cache[:, : step + 1] @ queries[step, :, :, None]
        weights = special.softmax(scores[:, :, 0] * width**-0.5, axis=-1)
        outputs[step] = weights[:, None, :] @ value_cache[:, : step + 1]
    return (outputs,)
