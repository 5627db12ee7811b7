"""The test calls of the scans. tests/support/catalogue.py explains the tables."""

from functools import partial

import numpy as np

import cupyops
from tests.support.phantom import Call, G, K, M, array, bf16, c64, f16, f32
from tests.support.problems import along_an_axis

CAPTURABLE = {
    "cumsum": lambda d: cupyops.cumsum(d.x, axis=1),
    "cumsum, split": lambda d: cupyops.cumsum(d.long),
    "maximum.accumulate": lambda d: cupyops.maximum.accumulate(d.x),
}

TOLERANCES = {name: {"rtol": 1e-5, "atol": 1e-3} for name in ("cumsum", "cumsum, split")}

LARGE = {
    "cumsum of a long line": Call(cupyops.cumsum, f32(128 * M)),
    "cumsum of odd rows": Call(cupyops.cumsum, f16(2 * K, 50257), 1),
    "cumsum of columns": Call(cupyops.cumsum, f32(8 * K, 8 * K), 0),
    "cumsum of a huge mask": Call(cupyops.cumsum, array(np.bool_, 8 * G)),
    "nancumprod of narrow columns": Call(cupyops.nancumprod, c64(M, 3), 0),
    "nancumsum of short rows": Call(cupyops.nancumsum, bf16(M, 32), 1),
}

CHANGING = {
    "cumsum of a longer line": lambda n: Call(cupyops.cumsum, f32(n)),
    "cumsum of more rows": lambda n: Call(cupyops.cumsum, f32(n, 40), 0),
}

PROBLEMS = {"scans": along_an_axis(partial(Call, cupyops.cumsum))}
