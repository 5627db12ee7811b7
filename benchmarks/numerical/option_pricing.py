"""Finance: cp.ndarraysian and barrier options on simulated paths, for a ladder of volatilities."""

from typing import Any

import cupy as cp
import numpy as np

PATHS, DAYS, VOLATILITIES = 100_000, 252, 8
SPOT, STRIKE, BARRIER, RATE = 100.0, 105.0, 130.0, 0.03
TOLERANCE = 1e-3


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return (rng.standard_normal((PATHS, DAYS), np.float32),)


def vary(variation: int, *data: np.ndarray) -> tuple[Any, ...]:
    return tuple(each[variation:] for each in data)


def price(shocks: cp.ndarray, volatility: float) -> cp.ndarray:
    dt = 1 / DAYS
    returns = (RATE - volatility**2 / 2) * dt + volatility * dt**0.5 * shocks
    paths = SPOT * cp.exp(cp.cumsum(returns, axis=1))
    asian = cp.maximum(paths.mean(axis=1) - STRIKE, 0)
    barrier = cp.where(paths.max(axis=1) < BARRIER, cp.maximum(paths[:, -1] - STRIKE, 0), 0)
    return np.exp(-RATE) * cp.stack([asian.mean(), asian.std(), barrier.mean(), barrier.std()])


def run(shocks: cp.ndarray) -> tuple[cp.ndarray, ...]:
    return (cp.stack([price(shocks, 0.1 + 0.05 * i) for i in range(VOLATILITIES)]),)
