"""The test calls of the reductions. tests/support/catalogue.py explains the tables."""

import numpy as np

import cupyops
from tests.support.phantom import Call, G, K, bf16, c64, f16, f32

CAPTURABLE = {
    "argmax": lambda d: cupyops.argmax(d.x, axis=1),
    "argmin, split": lambda d: cupyops.argmin(d.long),
}

LARGE = {
    "argmax of rows": Call(cupyops.argmax, f32(4 * K, 50257), 1),
    "argmin of a long row": Call(cupyops.argmin, bf16(8 * G)),
    "argmax of columns": Call(cupyops.argmax, f16(4 * K, 32 * K), 0, np.int32),
    "argmin, transposed": Call(cupyops.argmin, c64(100, 7, layout="fortran")),
}

CHANGING = {
    "argmin of more rows": lambda n: Call(cupyops.argmin, f32(n, 64), 1),
    "argmax of longer rows": lambda n: Call(cupyops.argmax, f16(8, n), 1),
    "argmax of columns": lambda n: Call(cupyops.argmax, f32(n, 40), 0),
}
