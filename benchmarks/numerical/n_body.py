"""Astronomy: leapfrog steps of bodies that all attract each other, with their energy."""

from typing import Any

import cupy as cp
import numpy as np

STEPS, BODIES = 20, 3000
DT, SOFTENING = 0.01, 0.1
TOLERANCE = 1e-9


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return *rng.standard_normal((2, BODIES, 3)), rng.random(BODIES) / BODIES


def vary(variation: int, *data: np.ndarray) -> tuple[Any, ...]:
    return tuple(each[variation:] for each in data)


def acceleration(x: cp.ndarray, mass: cp.ndarray) -> cp.ndarray:
    apart = x[None, :, :] - x[:, None, :]
    pull = mass * ((apart**2).sum(axis=2) + SOFTENING**2) ** -1.5
    return (apart * pull[:, :, None]).sum(axis=1)


def run(x: cp.ndarray, v: cp.ndarray, mass: cp.ndarray) -> tuple[cp.ndarray, ...]:
    v -= (mass[:, None] * v).sum(axis=0) / mass.sum()
    a, energies = acceleration(x, mass), cp.empty(STEPS)
    for step in range(STEPS):
        v += a * DT / 2
        x += v * DT
        a = acceleration(x, mass)
        v += a * DT / 2
        energies[step] = 0.5 * cp.sum(mass[:, None] * v**2)
    return x, v, energies
