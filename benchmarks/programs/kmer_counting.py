"""Counts the k-mers of the DNA reads that hold no adapter, and sums the counts by position."""

from typing import Any

import cupy as cp
import numpy as np

BATCHES, READS, LENGTH, K, GENOME = 4, 40_000, 100, 15, 300_000
TOLERANCE = 0


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    genome = rng.integers(4, size=GENOME, dtype=np.uint8)
    starts = rng.integers(GENOME - LENGTH, size=(BATCHES, READS, 1))
    reads = genome[starts + np.arange(LENGTH)]
    reads ^= rng.random(reads.shape) < 0.005  # errors of the sequencer
    windows = np.lib.stride_tricks.sliding_window_view(genome[: GENOME // 100], K)
    return reads, windows @ 4 ** np.arange(K)[::-1]


def vary(variation: int, batches: np.ndarray, adapters: np.ndarray) -> tuple[Any, ...]:
    return batches[:, : READS - variation], adapters[variation:]


def run(batches: cp.ndarray, adapters: cp.ndarray) -> tuple[cp.ndarray, ...]:
    spectrum, coverages = cp.zeros(64, cp.int64), []
    for reads in batches:
        kmers = cp.zeros((len(reads), LENGTH - K + 1), cp.int64)
        for offset in range(K):
            kmers = kmers * 4 + reads[:, offset : offset + kmers.shape[1]]
        kmers = kmers[~cp.isin(kmers, adapters).any(axis=1)]
        distinct, counts = cp.unique(kmers, return_counts=True)
        spectrum += cp.bincount(cp.minimum(counts, 63), minlength=64)
        coverages.append(counts[cp.searchsorted(distinct, kmers)].sum(axis=0))
    return spectrum, cp.concatenate(coverages)
