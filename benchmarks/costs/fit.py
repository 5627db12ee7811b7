"""Fits `CostTuning` to timed scatters, and judges the choices that follow. It needs no GPU."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from typing import NamedTuple

import numpy as np

from cupyops._core.device import DeviceSpec
from cupyops._planning.scatter.costs import CostTuning

from ..table import SKEW_LIMIT
from .shapes import Shape

CLOSE = 1.15  # times the fastest method
_STEP = 1e-4  # in a constant's logarithm, for the derivatives
_PRIOR = 0.05  # how firmly a constant that the timings say little about keeps its value


class Timed(NamedTuple):
    """Microseconds by method."""

    shape: Shape
    uniform: dict[str, float]
    adjacent: dict[str, float]

    def charged(self, method: str) -> float:
        """What the method's estimate should be. The planner cannot see whether there is skew."""
        return max(self.uniform[method], self.adjacent[method] / SKEW_LIMIT)


def fitted(spec: DeviceSpec, timings: Sequence[Timed]) -> CostTuning:
    """Least squares in logarithms. The nearer a method is to the best, the more it weighs."""
    from scipy.optimize import least_squares

    estimates, times, weights = [], [], []
    for timed in timings:
        best = min(map(timed.charged, timed.uniform))
        for method, estimate in timed.shape.estimates(spec).items():
            if method in timed.uniform:
                estimates.append(estimate)
                times.append(timed.charged(method))
                weights.append(best / times[-1])
    start = np.log(astuple(CostTuning()))

    def residuals(points: np.ndarray) -> np.ndarray:
        """A column for each row of logarithms of the constants."""
        tuning = CostTuning(*np.exp(points.T))
        errors = np.log([estimate(tuning) for estimate in estimates]) - np.log(times)[:, None]
        return np.vstack([errors * np.array(weights)[:, None], _PRIOR * (points - start).T])

    def jacobian(point: np.ndarray) -> np.ndarray:
        found = residuals(point + _STEP * np.eye(len(point) + 1, len(point), -1))
        return (found[:, 1:] - found[:, :1]) / _STEP

    solution = least_squares(
        lambda point: residuals(point[None])[:, 0], start, jacobian, loss="soft_l1", f_scale=0.1
    )
    return CostTuning(*[float(f"{each:.3g}") for each in np.exp(solution.x)])


class Verdict(NamedTuple):
    """On the planner's method for a shape. One that was not timed counts as infinitely slow."""

    timed: Timed
    method: str

    @property
    def regret(self) -> float:
        """Its time over the fastest method's, for uniform indices."""
        return self.timed.uniform.get(self.method, np.inf) / min(self.timed.uniform.values())

    @property
    def skew(self) -> float:
        """Its time under skew over its time for uniform indices."""
        return self.timed.adjacent.get(self.method, np.inf) / self.timed.uniform.get(self.method, 1)


def judged(spec: DeviceSpec, tuning: CostTuning, timings: Sequence[Timed]) -> list[Verdict]:
    spec = replace(spec, tunings=(tuning,))
    return [Verdict(timed, timed.shape.chosen(spec)) for timed in timings]


def summary(verdicts: Sequence[Verdict]) -> str:
    regrets, skews = [each.regret for each in verdicts], [each.skew for each in verdicts]
    return (
        f"within {CLOSE - 1:.0%} of the fastest method on "
        f"{statistics.mean(each <= CLOSE for each in regrets):.1%} of {len(verdicts)} shapes "
        f"(at worst {max(regrets):.2f} times); under skew, within {SKEW_LIMIT} times its uniform "
        f"time on {statistics.mean(each <= SKEW_LIMIT for each in skews):.1%} "
        f"(at worst {max(skews):.1f} times)"
    )


def misses(verdicts: Sequence[Verdict]) -> Iterator[str]:
    for each in verdicts:
        if each.regret > CLOSE or each.skew > SKEW_LIMIT:
            shape, uniform, adjacent = each.timed
            times = ", ".join(f"{key} {uniform[key]:.0f}/{adjacent[key]:.0f}" for key in uniform)
            yield f"{shape} takes {each.method}: {times}"
