"""Inverts a seismic section with PyLops."""

import sys

import cupy as cp
import numpy as np

from . import Driver

sys.modules.setdefault(
    "numba", None
)  # or PyLops loads Numba's CUDA target, which no call here uses

import pylops  # noqa: E402
from pylops.optimization.basic import cgls  # noqa: E402
from pylops.optimization.sparsity import fista  # noqa: E402
from pylops.utils.wavelets import ricker  # noqa: E402

TIMES, TRACES, ITERATIONS = 1000, 2000, 25


def _section(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    spikes = rng.standard_normal((TIMES, TRACES), np.float32) * (rng.random((TIMES, 1)) < 0.1)
    wavelet = ricker(0.004 * np.arange(21), 20)[0]
    return spikes, (wavelet / abs(wavelet).sum()).astype(np.float32)  # a gain of at most 1


def _convolution(section: cp.ndarray, wavelet: cp.ndarray) -> pylops.LinearOperator:
    return pylops.signalprocessing.Convolve1D(
        section.shape, wavelet, offset=len(wavelet) // 2, axis=0, dtype="float32"
    )


def _invert(spikes: cp.ndarray, wavelet: cp.ndarray) -> tuple[cp.ndarray, ...]:
    derivative = pylops.FirstDerivative(spikes.shape, axis=0, dtype="float32")
    modelling = _convolution(spikes, wavelet) @ derivative
    impedance = cp.cumsum(spikes, axis=0).ravel()
    data, start = modelling @ impedance, cp.zeros_like(impedance)
    return (cgls(modelling, data, x0=start, niter=ITERATIONS, damp=0.1, tol=0)[0][::11],)


def _deconvolve(spikes: cp.ndarray, wavelet: cp.ndarray) -> tuple[cp.ndarray, ...]:
    convolution = _convolution(spikes, wavelet)
    data, start = convolution @ spikes.ravel(), cp.zeros_like(spikes).ravel()
    found = fista(convolution, data, x0=start, niter=ITERATIONS, eps=0.01, alpha=1.0, tol=0)
    return (found[0][::11],)


DRIVERS = {
    "post-stack inversion": Driver(_section, _invert, 5e-3),
    "sparse deconvolution": Driver(_section, _deconvolve, 1e-3),
}
