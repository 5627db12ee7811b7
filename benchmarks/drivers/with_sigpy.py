"""Reconstructs an MRI slice from eight coils and a third of k-space, with SigPy."""

import sys

import cupy as cp
import numpy as np

from . import Driver

sys.modules.setdefault("mpi4py", None)  # or importing SigPy starts MPI, which may be missing

import sigpy.mri  # noqa: E402

SIDE, COILS, ITERATIONS = 320, 8, 50


def _scan(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    maps = sigpy.mri.birdcage_maps((COILS, SIDE, SIDE)).astype(np.complex64)
    kspace = sigpy.fft(maps * sigpy.shepp_logan((SIDE, SIDE)), axes=(-2, -1))
    sampled = (rng.random(SIDE) < 0.3) | (abs(np.arange(SIDE) - SIDE // 2) < SIDE // 20)
    return (kspace * sampled).astype(np.complex64), maps


def _options(kspace: cp.ndarray) -> dict[str, object]:
    return {"device": sigpy.get_device(kspace), "max_iter": ITERATIONS, "show_pbar": False}


def _sense(kspace: cp.ndarray, maps: cp.ndarray) -> tuple[cp.ndarray, ...]:
    return (abs(sigpy.mri.app.SenseRecon(kspace, maps, 0.01, **_options(kspace)).run()),)


def _total_variation(kspace: cp.ndarray, maps: cp.ndarray) -> tuple[cp.ndarray, ...]:
    steps = {"tau": 0.3, "sigma": 0.3}  # SigPy would estimate them from a random vector
    app = sigpy.mri.app.TotalVariationRecon(kspace, maps, 0.005, **steps, **_options(kspace))
    return (abs(app.run()),)


DRIVERS = {
    "SenseRecon": Driver(_scan, _sense, 2e-3),
    "TotalVariationRecon": Driver(_scan, _total_variation, 1e-3),
}
