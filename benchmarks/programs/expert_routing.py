"""A mixture-of-experts layer on small batches: each token goes to its two best experts."""

from typing import Any

import cupy as cp
import numpy as np
from cupyx.scipy import special

STEPS, MOST_TOKENS, WIDTH, EXPERTS, CHOSEN = 40, 2_000, 128, 8, 2
TOLERANCE = 1e-4


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    shapes = (MOST_TOKENS, WIDTH), (WIDTH, EXPERTS), (EXPERTS, WIDTH, WIDTH)
    return tuple(rng.standard_normal(shape, np.float32) / 4 for shape in shapes)


def vary(variation: int, tokens: np.ndarray, *weights: np.ndarray) -> tuple[Any, ...]:
    return tokens[variation:], *weights


def run(all_tokens: cp.ndarray, router: cp.ndarray, experts: cp.ndarray) -> tuple[cp.ndarray, ...]:
    outputs = cp.zeros_like(all_tokens)
    for step in range(STEPS):
        tokens = all_tokens[: len(all_tokens) - 16 * step]
        scores = tokens @ router
        chosen = cp.argpartition(scores, -CHOSEN, axis=1)[:, -CHOSEN:]
        gates = special.softmax(cp.take_along_axis(scores, chosen, 1), axis=1)
        for number, expert in enumerate(experts):
            rows, slots = cp.nonzero(chosen == number)
            outputs[rows] += gates[rows, slots, None] * cp.tanh(tokens[rows] @ expert)
    return (outputs,)
