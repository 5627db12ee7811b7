"""Fits `CostTuning` to timed scatters, and judges the choices that follow. It needs no GPU."""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from cupyops._core.device import DeviceSpec
from cupyops._planning.scatter.cost_model import CostTuning

from ..skew import SKEW_LIMIT
from .shapes import Shape

CLOSE = 1.15  # a choice is close within this factor of the fastest method's time
_STEP = 1e-4  # in a constant's logarithm, for the derivatives
_SHARED = 0.9  # forgiven of an error that all the methods for a shape share: it changes no choice
_PRIOR = 0.05  # how firmly a constant that the timings say little about keeps its value


class Timed(NamedTuple):
    """Microseconds by method."""

    shape: Shape
    uniform: dict[str, float]
    skewed: dict[str, float]

    def charged(self, method: str) -> float:
        """What the method's estimate should be. The planner cannot see whether there is skew."""
        return max(self.uniform[method], self.skewed[method] / SKEW_LIMIT)


def _tuning(constants: Iterable[Any]) -> CostTuning:
    """From its fields, flattened."""
    left = iter(constants)
    return CostTuning(
        *[
            tuple(islice(left, len(each))) if isinstance(each, tuple) else next(left)
            for each in astuple(CostTuning())
        ]
    )


def fitted(spec: DeviceSpec, timings: Sequence[Timed]) -> CostTuning:
    """Least squares in logarithms. The nearer a method is to the best, the more it weighs."""
    from scipy.optimize import least_squares

    estimates, times, weights, owners = [], [], [], []
    for i, timed in enumerate(timings):
        best = min(map(timed.charged, timed.uniform))
        for method, estimate in timed.shape.estimates(spec).items():
            if method in timed.uniform:
                estimates.append(estimate)
                times.append(timed.charged(method))
                weights.append(best / times[-1])
                owners.append(i)
    weight = np.array(weights)[:, None]
    shares = np.equal.outer(np.arange(len(timings)), owners) * weight.T
    shares /= shares.sum(axis=1, keepdims=True)
    start = np.log(np.hstack(astuple(CostTuning())))

    def residuals(points: np.ndarray) -> np.ndarray:
        """A column for each row of logarithms of the constants."""
        tuning = _tuning(np.exp(points.T))
        errors = np.log([estimate(tuning) for estimate in estimates]) - np.log(times)[:, None]
        errors -= _SHARED * (shares @ errors)[owners]
        return np.vstack([errors * weight, _PRIOR * (points - start).T])

    def jacobian(point: np.ndarray) -> np.ndarray:
        found = residuals(point + _STEP * np.eye(len(point) + 1, len(point), -1))
        return (found[:, 1:] - found[:, :1]) / _STEP

    solution = least_squares(
        lambda point: residuals(point[None])[:, 0], start, jacobian, loss="soft_l1", f_scale=0.1
    )
    return _tuning([float(f"{each:.3g}") for each in np.exp(solution.x)])


class Verdict(NamedTuple):
    """On the planner's method for a shape. One that was not timed counts as infinitely slow."""

    timed: Timed
    method: str

    @property
    def regret(self) -> float:
        """What it is charged, over the least that any method is."""
        charged = {method: self.timed.charged(method) for method in self.timed.uniform}
        return charged.get(self.method, np.inf) / min(charged.values())

    @property
    def skew(self) -> float:
        """Its time under skew over its time for uniform indices."""
        return self.timed.skewed.get(self.method, np.inf) / self.timed.uniform.get(self.method, 1)


def judged(spec: DeviceSpec, tuning: CostTuning, timings: Sequence[Timed]) -> list[Verdict]:
    spec = replace(spec, tunings=(tuning,))
    return [Verdict(timed, timed.shape.chosen(spec)) for timed in timings]


def summary(verdicts: Sequence[Verdict]) -> str:
    regrets, skews = [each.regret for each in verdicts], [each.skew for each in verdicts]
    return (
        f"within {CLOSE - 1:.0%} of the best method on "
        f"{statistics.mean(each <= CLOSE for each in regrets):.1%} of {len(verdicts)} shapes "
        f"(at worst {max(regrets):.2f} times); under skew, within {SKEW_LIMIT} times its uniform "
        f"time on {statistics.mean(each <= SKEW_LIMIT for each in skews):.1%} "
        f"(at worst {max(skews):.1f} times)"
    )


def misses(verdicts: Sequence[Verdict]) -> Iterator[str]:
    for each in verdicts:
        if each.regret > CLOSE or each.skew > SKEW_LIMIT:
            shape, uniform, skewed = each.timed
            times = ", ".join(f"{key} {uniform[key]:.0f}/{skewed[key]:.0f}" for key in uniform)
            yield f"{shape} takes {each.method}: {times}"
