"""Trains a float32 table to predict the next of Zipf tokens, through a float16 output layer."""

from typing import Any

import cupy as cp
import numpy as np
from cupyx.scipy import special

from . import VARIATIONS

STEPS, MOST_TOKENS, VOCABULARY, WIDTH = 20, 4_160, 50_257, 128
RATE = 0.1
TOLERANCE = 5e-3


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    table = rng.standard_normal((VOCABULARY, WIDTH), np.float32)
    output = (WIDTH**-0.5 * rng.standard_normal((WIDTH, VOCABULARY))).astype(np.float16)
    odds = 1 / np.arange(1, VOCABULARY + 1)
    text = rng.choice(rng.permutation(VOCABULARY), (STEPS, MOST_TOKENS + 1), p=odds / odds.sum())
    return table, output, text


def vary(variation: int, *data: np.ndarray) -> tuple[Any, ...]:
    return *data, [MOST_TOKENS - VARIATIONS * step - variation for step in range(STEPS)]


def run(
    table: cp.ndarray, output: cp.ndarray, text: cp.ndarray, sizes: list[int]
) -> tuple[cp.ndarray, ...]:
    for step, n in enumerate(sizes):
        tokens, following = text[step, :n], text[step, 1 : n + 1]
        errors = special.softmax(table[tokens].astype(cp.float16) @ output, axis=-1)
        errors[cp.arange(n), following] -= 1
        cp.add.at(table, tokens, -RATE * (errors @ output.T).astype(cp.float32))
    return (table,)
