"""Images: Chambolle's total-variation denoising of a colour photograph."""

from typing import Any

import cupy as cp
import numpy as np

STEPS, SIDE, WEIGHT = 25, 2048, 0.1
TOLERANCE = 1e-4


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    return (rng.integers(256, size=(SIDE, SIDE, 3), dtype=np.uint8),)


def vary(variation: int, *data: np.ndarray) -> tuple[Any, ...]:
    return tuple(each[variation:] for each in data)


def run(pixels: cp.ndarray) -> tuple[cp.ndarray, ...]:
    image = pixels.astype(cp.float32) / 255
    image -= image.mean(axis=(0, 1), dtype=cp.float64)
    px, py, gx, gy = (cp.zeros_like(image) for _ in range(4))
    for _ in range(STEPS):
        smooth = image - px - py
        smooth[:, 1:] += px[:, :-1]
        smooth[1:] += py[:-1]
        gx[:, :-1] = smooth[:, 1:] - smooth[:, :-1]
        gy[:-1] = smooth[1:] - smooth[:-1]
        scale = 1 + 0.25 / WEIGHT * cp.sqrt(gx**2 + gy**2)
        px = (px - 0.25 * gx) / scale
        py = (py - 0.25 * gy) / scale
    return (cp.clip(smooth[::7] + 0.5, 0, 1),)
