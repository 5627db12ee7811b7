"""Gathers overlapping complex64 patches, lights them with a probe, and scatters them back."""

import numpy as np
from common import compare, cp, size_flag

SIDE = 64  # of a patch

positions = size_flag(__doc__, "scan positions", 10_000)
extent = SIDE + 10 * int(positions**0.5)
rng = np.random.default_rng(0)
sample = np.exp(2j * np.pi * rng.random((extent, extent))).astype(np.complex64)
radius = np.hypot(*np.meshgrid(*[np.linspace(-2, 2, SIDE)] * 2))
probe = np.exp((1j - 1) * radius**2).astype(np.complex64)
top, left = rng.integers(0, extent - SIDE, (2, positions))


def add_in_halves(target, key, values):
    """CuPy alone has no complex `add.at`."""
    cp.add.at(target.real, key, values.real)
    cp.add.at(target.imag, key, values.imag)


def back_project(sample, probe, rows, columns, add_at):
    waves = probe * sample[rows, columns]
    update = cp.zeros_like(sample)
    add_at(update, (rows, columns), probe.conj() * waves)
    return update


exposure = np.zeros((extent, extent))
for y, x in zip(top, left, strict=True):
    exposure[y : y + SIDE, x : x + SIDE] += np.abs(probe) ** 2

rows = top[:, None, None] + np.arange(SIDE)[:, None]
columns = left[:, None, None] + np.arange(SIDE)
inputs = [cp.asarray(each) for each in (sample, probe, rows, columns)]
compare(
    lambda: back_project(*inputs, cp.add.at),
    exposure * sample,
    tolerance=1e-5,
    without=lambda: back_project(*inputs, add_in_halves),
)
