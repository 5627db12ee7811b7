"""Bootstraps daily returns into paths, and finds each portfolio's value at risk and worst path."""

from typing import Any

import cupy as cp
import numpy as np

ROUNDS, DAYS, PORTFOLIOS, PATHS, HORIZON = 10, 2_500, 64, 20_000, 10
TOLERANCE = 1e-9


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    returns = 0.01 * rng.standard_t(4, (DAYS, PORTFOLIOS))
    return returns, rng.integers(DAYS, size=(ROUNDS, PATHS, HORIZON))


def vary(variation: int, returns: np.ndarray, draws: np.ndarray) -> tuple[Any, ...]:
    return returns, draws[:, : PATHS - variation]


def run(returns: cp.ndarray, draws: cp.ndarray) -> tuple[cp.ndarray, ...]:
    risks, worst, bands = [], [], cp.zeros(5, cp.int64)
    limits = cp.array([-0.1, -0.05, 0.0, 0.05])
    for days in draws:
        totals = returns[days].sum(axis=1)
        risks.append(cp.quantile(totals, [0.01, 0.05], axis=0))
        worst.append(cp.argmin(totals, axis=0))
        bands += cp.bincount(cp.digitize(totals.ravel(), limits), minlength=5)
    return cp.stack(risks), cp.stack(worst), bands
