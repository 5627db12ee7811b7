"""Fluids: the flow under a moving lid, on a small grid. Nearly all its time is the host's."""

from typing import Any

import cupy as cp
import numpy as np

STEPS, PRESSURE_STEPS, SIDE = 12, 20, 128
DX, DT, VISCOSITY = 0.02, 0.0005, 0.1
TOLERANCE = 1e-9


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return tuple(np.zeros((3, SIDE, SIDE)))


def vary(variation: int, *data: np.ndarray) -> tuple[Any, ...]:
    return tuple(each[variation:] for each in data)


def d_dx(f: cp.ndarray) -> cp.ndarray:
    return (f[1:-1, 2:] - f[1:-1, :-2]) / (2 * DX)


def d_dy(f: cp.ndarray) -> cp.ndarray:
    return (f[2:, 1:-1] - f[:-2, 1:-1]) / (2 * DX)


def relax_pressure(p: cp.ndarray, source: cp.ndarray) -> None:
    for _ in range(PRESSURE_STEPS):
        p[1:-1, 1:-1] = (
            p[1:-1, 2:] + p[1:-1, :-2] + p[2:, 1:-1] + p[:-2, 1:-1] - source * DX**2
        ) / 4
        p[:, -1] = p[:, -2]
        p[:, 0] = p[:, 1]
        p[0] = p[1]
        p[-1] = 0


def tendency(f: cp.ndarray, u: cp.ndarray, v: cp.ndarray) -> cp.ndarray:
    inner = f[1:-1, 1:-1]
    return (
        VISCOSITY / DX**2 * (f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1] - 4 * inner)
        - u[1:-1, 1:-1] * (inner - f[1:-1, :-2]) / DX
        - v[1:-1, 1:-1] * (inner - f[:-2, 1:-1]) / DX
    )


def run(u: cp.ndarray, v: cp.ndarray, p: cp.ndarray) -> tuple[cp.ndarray, ...]:
    u[-1] = 1
    for _ in range(STEPS):
        ux, vy = d_dx(u), d_dy(v)
        relax_pressure(p, (ux + vy) / DT - ux**2 - 2 * d_dy(u) * d_dx(v) - vy**2)
        du, dv = tendency(u, u, v) - d_dx(p), tendency(v, u, v) - d_dy(p)
        u[1:-1, 1:-1] += DT * du
        v[1:-1, 1:-1] += DT * dv
    return u, v, p
