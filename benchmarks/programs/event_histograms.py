"""Cuts on the tracks of collision events, and fills histograms with those that pass."""

from typing import Any

import cupy as cp
import numpy as np

BATCHES, EVENTS, MOST_TRACKS = 5, 4_000_000, 7
SPECTRUM_BINS, MAP_BINS = 100, 128
TOLERANCE = 1e-5


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    counts = rng.integers(MOST_TRACKS + 1, size=EVENTS)
    tracks = int(counts.sum())
    pt = 20 * rng.standard_exponential(tracks, np.float32)
    eta = 2 * rng.standard_normal(tracks, np.float32)
    phi = np.pi * (2 * rng.random(tracks, np.float32) - 1)
    return counts, 0.5 + rng.random(EVENTS, np.float32), pt, eta, phi


def vary(variation: int, counts: np.ndarray, *columns: np.ndarray) -> tuple[Any, ...]:
    """Each batch is a prefix of the sample, given as its numbers of events and of tracks."""
    events = [EVENTS - 101 * (BATCHES * variation + batch) for batch in range(BATCHES)]
    return counts, *columns, [(each, int(counts[:each].sum())) for each in events]


def run(
    counts: cp.ndarray,
    event_weights: cp.ndarray,
    all_pt: cp.ndarray,
    all_eta: cp.ndarray,
    all_phi: cp.ndarray,
    batches: list[tuple[int, int]],
) -> tuple[cp.ndarray, ...]:
    spectrum, occupancy = cp.zeros(SPECTRUM_BINS), cp.zeros((MAP_BINS, MAP_BINS))
    area = ((-2.5, 2.5), (-np.pi, np.pi))
    for events, tracks in batches:
        pt, eta, phi = all_pt[:tracks], all_eta[:tracks], all_phi[:tracks]
        weights = cp.repeat(event_weights[:events], counts[:events])
        good = (pt > 5) & (cp.abs(eta) < 2.5)
        spectrum += cp.histogram(pt[good], SPECTRUM_BINS, (0, 200), weights=weights[good])[0]
        occupancy += cp.histogram2d(eta[good], phi[good], MAP_BINS, area)[0]
    return spectrum, occupancy
