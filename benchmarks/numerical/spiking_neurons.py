"""Neuroscience: Izhikevich's neurons, which all feel the population's mean potential."""

from typing import Any

import cupy as cp
import numpy as np

STEPS, NEURONS, DT = 150, 20_000, 0.5
TOLERANCE = 1e-6


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return 5 + 10 * rng.random(NEURONS), -65 + 10 * rng.random(NEURONS)


def vary(variation: int, *data: np.ndarray) -> tuple[Any, ...]:
    return tuple(each[variation:] for each in data)


def run(current: cp.ndarray, v: cp.ndarray) -> tuple[cp.ndarray, ...]:
    recovery, spikes, rates = 0.2 * v, cp.zeros(len(v), cp.int32), cp.empty(STEPS)
    for step in range(STEPS):
        v += DT * (0.04 * v**2 + 5 * v + 140 - recovery + current + 0.05 * (v.mean() - v))
        recovery += DT * 0.02 * (0.2 * v - recovery)
        fired = v >= 30
        v[fired] = -65
        recovery = cp.where(fired, recovery + 8, recovery)
        spikes += fired
        rates[step] = fired.mean()
    return v, spikes, rates
