"""Exact probabilities, a goodness-of-fit test, and the shapes that reach each method."""

from fractions import Fraction
from itertools import accumulate

import numpy as np
import scipy.stats

import cupyops
from cupyops._planning.sampling.sample import SampleTuning

SIGNIFICANCE = 1e-4  # seeds are fixed, so a test that passes once always does

# A tuning, a row's length, and the kernel that draws.
METHODS = {
    "a thread": (SampleTuning(), 11, "sample_short_rows"),
    "part of a warp": (SampleTuning(), 101, "sample_short_rows"),
    "a warp of tiles": (SampleTuning(), 1501, "sample_whole_rows"),
    "a block of tiles": (
        SampleTuning(warp_tiles=1, draw_warp_tiles=1, busy_factor=1),
        4001,
        "sample_whole_rows",
    ),
    "split": (
        SampleTuning(split_length=0, split_threads=64, split_share=0, row_threads=(64,)),
        4001,
        "sample_finish",
    ),
}


def probabilities(row, temperature=1.0, top_k=None, top_p=None, min_p=None):
    """Of one row, straight from the definition: by a stable sort and sums without rounding."""
    row = np.asarray(row).astype(np.float64)
    order = np.argsort(-row, kind="stable")[: 1 if temperature == 0 else top_k]
    masses = np.exp((row[order] - row.max()) / (temperature or 1))
    if top_p is not None:
        running = list(accumulate(int(mass * 2.0**100) for mass in masses))
        goal = Fraction(str(top_p)) * running[-1]
        masses[np.searchsorted(np.array(running, object), goal) + 1 :] = 0
    masses[masses < (min_p or 0)] = 0
    result = np.zeros(len(row))
    result[order] = masses / masses.sum()
    return result


def fit(draws, expected, bins=64):
    """The p-value of a chi-square test; 0 if a class of probability 0 was drawn.

    Classes are pooled into bins of about equal probability, by position and again by probability.
    """
    if not (draws >= 0).all() or not expected[draws].all():
        return 0.0
    counts, values = np.bincount(draws, minlength=len(expected)), [1.0]
    kept, bins = np.flatnonzero(expected), min(bins, len(draws) // 20)
    for order in (kept, kept[np.argsort(expected[kept], kind="stable")]):
        middles = np.cumsum(expected[order]) - expected[order] / 2
        _, pool = np.unique(np.minimum(middles * bins, bins - 1).astype(int), return_inverse=True)
        if pool.max():
            observed, wanted = np.bincount(pool, counts[order]), np.bincount(pool, expected[order])
            values.append(scipy.stats.chisquare(observed, wanted * len(draws)).pvalue)
    return min(values)


def draws_from(device, row, count, **options):
    """`count` draws from one row, which is broadcast."""
    logits = device.put(np.broadcast_to(row, (count, len(row))))
    return device.get(cupyops.sample(logits, **options))


def hard_rows(length, dtype=np.float32, seed=0):
    rng = np.random.default_rng(seed)
    normal, rising = 3 * rng.standard_normal(length), np.linspace(-8, 8, length)
    rows = {
        "normal": normal,
        "rising": rising,
        "falling": -rising,
        "constant": np.full(length, -2.5),
        "two values": rng.integers(0, 2, length),
        "a few high": 4.0 * (rng.random(length) < 3 / length),
        "heavy tail": np.clip(rng.standard_cauchy(length), -6e4, 6e4),
        "whole numbers": np.round(normal),
        "masked": np.where(np.arange(length) % (length // 3) == 1, normal, -np.inf),
        "zeros of both signs": np.where(rng.random(length) < 0.5, 0.0, -0.0),
    }
    return {name: row.astype(dtype) for name, row in rows.items()}
