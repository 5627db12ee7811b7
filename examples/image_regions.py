"""The brightness of each cell in a labelled 16-bit image, with cupyx.scipy.ndimage."""

import math
import warnings

import numpy as np
from common import compare, cp, ndimage, size_flag

SIDE = 40  # of the square that holds one cell

across = math.isqrt(size_flag(__doc__, "cells", 400) - 1) + 1
rng = np.random.default_rng(0)
band, within = np.divmod(np.arange(across * SIDE), SIDE)
labels = (1 + across * band[:, None] + band).astype(np.int32)
radii = rng.uniform(0.2 * SIDE, 0.5 * SIDE, across**2 + 1)
labels[np.hypot(within[:, None] - SIDE / 2, within - SIDE / 2) > radii[labels]] = 0  # background
image = rng.poisson(rng.uniform(500, 4000, len(radii))[labels]).astype(np.uint16)


def measure_cells(image, labels):
    cells = cp.unique(labels)[1:]
    measurements = (ndimage.mean, ndimage.standard_deviation, ndimage.minimum, ndimage.maximum)
    return cp.stack([measure(image, labels, cells) for measure in measurements], axis=1)


order = np.argsort(labels, axis=None)
_, *cells = np.split(image.ravel()[order], np.cumsum(np.bincount(labels.ravel()))[:-1])
expected = np.array([(each.mean(), each.std(), each.min(), each.max()) for each in cells])

warnings.filterwarnings("ignore", "Using the slower implementation")  # CuPy's, for uint16
inputs = cp.asarray(image), cp.asarray(labels)
compare(lambda: measure_cells(*inputs), expected, tolerance=1e-12)
