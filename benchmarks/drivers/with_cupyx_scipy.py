"""Images, tomography and signals, with the filters of cupyx.scipy."""

import cupy as cp
import numpy as np
from cupyx.scipy import ndimage, signal

from . import Driver

SIDE, WINDOW = 4096, 7
ANGLES, SLICES, DETECTORS = 1800, 10, 2048
CHANNELS, SAMPLES = 64, 2**18


def _images(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    image = rng.random((SIDE, SIDE), np.float32)
    return image, image + 0.2 * rng.random((SIDE, SIDE), np.float32)


def _similarity(a: cp.ndarray, b: cp.ndarray) -> tuple[cp.ndarray, ...]:
    """Wang's index, for values in a range of 1."""
    mean_a, mean_b, aa, bb, ab = (
        ndimage.uniform_filter(each, WINDOW) for each in (a, b, a * a, b * b, a * b)
    )
    squares, product = mean_a**2 + mean_b**2, mean_a * mean_b
    luminance = (2 * product + 1e-4) / (squares + 1e-4)
    structure = (2 * (ab - product) + 9e-4) / (aa + bb - squares + 9e-4)
    edge = WINDOW // 2
    index = (luminance * structure)[edge:-edge, edge:-edge]
    return index.mean(dtype=cp.float64), index[::101]


def _sinograms(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    gains = 1 + 0.1 * rng.random((SLICES, DETECTORS), np.float32)
    return (gains * rng.random((ANGLES, SLICES, DETECTORS), np.float32),)


def _remove_stripes(data: cp.ndarray) -> tuple[cp.ndarray, ...]:
    """Vo's method: sort each detector's readings, smooth across detectors, and undo the sort."""
    for i in range(data.shape[1]):
        order = cp.argsort(data[:, i], axis=0)
        smooth = ndimage.median_filter(cp.take_along_axis(data[:, i], order, axis=0), (1, 11))
        data[:, i] = cp.take_along_axis(smooth, cp.argsort(order, axis=0), axis=0)
    return (data[::101],)


def _recordings(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return (rng.standard_normal((CHANNELS, SAMPLES), np.float32),)


def _spectra(x: cp.ndarray) -> tuple[cp.ndarray, ...]:
    return (signal.welch(x - x.mean(axis=0), fs=1000.0, nperseg=1024)[1],)


DRIVERS = {
    "structural similarity": Driver(_images, _similarity, 1e-4),
    "stripe removal": Driver(_sinograms, _remove_stripes, 0),
    "welch": Driver(_recordings, _spectra, 1e-4),
}
