"""Measures the brightness of each labelled region of an image."""

from typing import Any

import cupy as cp
import numpy as np
from cupyx.scipy import ndimage

REGIONS_ACROSS, REGION_SIDE = 33, 64
TOLERANCE = 1e-5


def make(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    band = np.arange(REGIONS_ACROSS, dtype=np.int32).repeat(REGION_SIDE)
    labels = 1 + REGIONS_ACROSS * band[:, None] + band
    brightness = 1 + rng.random(1 + REGIONS_ACROSS**2, np.float32)
    return brightness[labels] * rng.standard_exponential(labels.shape, np.float32), labels


def vary(variation: int, image: np.ndarray, labels: np.ndarray) -> tuple[Any, ...]:
    return image[variation:], labels[variation:]


def run(image: cp.ndarray, labels: cp.ndarray) -> tuple[cp.ndarray, ...]:
    index = cp.unique(labels)
    return (
        index,
        ndimage.mean(image, labels, index),
        ndimage.standard_deviation(image, labels, index),
        ndimage.maximum(image, labels, index),
        ndimage.minimum(image, labels, index),
    )
