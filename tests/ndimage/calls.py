"""The test calls of the measurements of image regions.

tests/support/catalogue.py explains the tables.
"""

import cupyops
from tests.support.phantom import Call, K, f16, f32, i8, i32, i64, u16, u64

CAPTURABLE = {
    "ndimage.sum_labels": lambda d: cupyops.ndimage.sum_labels(d.x, d.along, d.labels),
    "ndimage.minimum, hashed": lambda d: cupyops.ndimage.minimum(d.long, d.long, d.labels),
    "ndimage.mean, one region": lambda d: cupyops.ndimage.mean(d.x, d.mask),
    "ndimage.center_of_mass": lambda d: cupyops.ndimage.center_of_mass(d.logs, d.along, [3, 1])[1],
}

SYNCHRONISING = {
    "ndimage.maximum, one region": lambda d: cupyops.ndimage.maximum(d.x, d.along, 3),
}

LARGE = {
    "means of regions": Call(
        cupyops.ndimage.mean, f32(4 * K, 4 * K), i32(4 * K, 4 * K), i32(4 * K)
    ),
    "minima of small regions": Call(cupyops.ndimage.minimum, f16(99, 99), u64(99, 1), i8(3)),
    "the foreground's center": Call(cupyops.ndimage.center_of_mass, u16(K, K, 9), f32(K, K, 9)),
}

CHANGING = {
    "regions of more rows": lambda n: Call(cupyops.ndimage.mean, f32(n, 99), i32(n, 99), i32(999)),
    "more regions": lambda n: Call(cupyops.ndimage.minimum, f32(500, 500), i32(500, 500), i64(n)),
}

SMALL = {
    "ndimage": lambda rows, n, m: Call(cupyops.ndimage.mean, rows(n), i64(n, 1), i64(m)),
}
