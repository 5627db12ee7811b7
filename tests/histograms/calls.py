"""The test calls of the histograms. tests/support/catalogue.py explains the tables."""

import numpy as np
from hypothesis import strategies as st

import cupyops
from tests.support.arrays import FLOATS, INTEGERS
from tests.support.inputs import ROWS, WIDTH
from tests.support.phantom import Call, K, M, array, bf16, c64, f16, f32, i32, i64
from tests.support.problems import Problem, arrays, extents

_AREA = ((-4, 4), (-4, 4))


def _ordered_histogram(x, bins, density, weights):
    with cupyops.options(deterministic=True):
        cupyops.histogram(x, bins, None, density, weights)


CAPTURABLE = {
    "histogram": lambda d: cupyops.histogram(d.long, 5, (-2, 3), weights=d.long)[0],
    "histogram, a list of edges": lambda d: cupyops.histogram(d.x, [-2, 0, 0.5, 3], density=True)[
        0
    ],
    "histogram2d": lambda d: cupyops.histogram2d(d.order, d.labels, 7, [(0, ROWS), (0, WIDTH)])[0],
}

SYNCHRONISING = {
    "histogramdd": lambda d: cupyops.histogramdd(d.points, 4)[0],
}

LARGE = {
    "even bins": Call(cupyops.histogram, f32(128 * M), 256, (-4, 4)),
    "even bins, weighted": Call(
        cupyops.histogram, f32(128 * M), 256, (-4, 4), weights=f32(128 * M)
    ),
    "even bins, counted in bytes": Call(cupyops.histogram2d, f32(64 * M), f32(64 * M), 400, _AREA),
    "even bins, very many": Call(cupyops.histogram2d, f16(64 * M), i32(64 * M), K, _AREA),
    "even bins of a found range": Call(
        cupyops.histogram, bf16(K, 9, layout="padded"), density=True
    ),
    "given bins, in order": Call(_ordered_histogram, i64(M), i64(100), True, c64(M)),
}

CHANGING = {
    "histogram": lambda n: Call(cupyops.histogram, f32(n), 100, (-n, n / 7), weights=f32(n)),
    "histogram of more bins": lambda n: Call(cupyops.histogram, i32(10**7), n),
    "histogram2d": lambda n: Call(cupyops.histogram2d, f32(n), f32(n), 300, [(0, 1), None]),
}

SMALL = {
    "histogram": lambda rows, n, m: Call(cupyops.histogram, rows(n), m, (0, np.float64(1))),
}


@st.composite
def histograms(draw):
    (count,), (bins, more) = draw(extents(1)), draw(extents(2))
    x = draw(arrays(dtype := draw(st.sampled_from(FLOATS + INTEGERS)), count))
    weights = draw(st.none() | arrays(np.float32, count))
    calls = [
        Call(cupyops.histogram, x, bins * more, (0, np.float64(1)), draw(st.booleans()), weights),
        Call(cupyops.histogram2d, x, array(dtype, count), (bins, more), [(0, 1), None], weights),
    ]
    return Problem(draw(st.sampled_from(calls)), (count,), dtype, indices=count)


PROBLEMS = {"histograms": histograms()}
