"""Ranks, describes and tests a table of measurements with scipy.stats, through the array API."""

import cupy as cp
import numpy as np
from scipy import stats

from . import Driver

ROWS, COLUMNS = 20_000, 500


def _table(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return (rng.standard_exponential((ROWS, COLUMNS)).round(3),)  # with ties


def _ranks(x: cp.ndarray) -> tuple[cp.ndarray, ...]:
    return (stats.rankdata(x, axis=1)[::101],)


def _moments(x: cp.ndarray) -> tuple[cp.ndarray, ...]:
    return stats.zscore(x)[::101], stats.skew(x), stats.kurtosis(x), stats.sem(x)


def _test(x: cp.ndarray) -> tuple[cp.ndarray, ...]:
    result = stats.ttest_ind(x[: len(x) // 2], x[len(x) // 2 :], equal_var=False)
    return result.statistic, result.pvalue


DRIVERS = {
    "rankdata": Driver(_table, _ranks, 0),
    "moments": Driver(_table, _moments, 1e-9),
    "ttest_ind": Driver(_table, _test, 1e-7),
}
