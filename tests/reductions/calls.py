"""The test calls of the reductions. tests/support/catalogue.py explains the tables."""

from functools import partial

import numpy as np

import cupyops
from tests.support.phantom import Call, G, K, M, array, bf16, c64, f16, f32
from tests.support.problems import along_an_axis

CAPTURABLE = {
    "argmax": lambda d: cupyops.argmax(d.x, axis=1),
    "argmin, split": lambda d: cupyops.argmin(d.long),
    "nanargmax": lambda d: cupyops.nanargmax(d.half, axis=0),
    "sum": lambda d: cupyops.sum(d.x, axis=0),
    "mean, split": lambda d: cupyops.mean(d.long, axis=1),
    "std": lambda d: cupyops.std(d.x, axis=1, ddof=1),
    "nanmean": lambda d: cupyops.nanmean(d.points, axis=0),
    "ptp": lambda d: cupyops.ptp(d.rows),
    "any": lambda d: cupyops.any(d.mask, axis=1),
    "subtract.reduce": lambda d: cupyops.subtract.reduce(d.x),
}

TOLERANCES = {name: {"rtol": 1e-6} for name in ("mean, split", "std", "nanmean")}

LARGE = {
    "argmax of rows": Call(cupyops.argmax, f32(4 * K, 50257), 1),
    "argmin of a long row": Call(cupyops.argmin, bf16(8 * G)),
    "argmax of columns": Call(cupyops.argmax, f16(4 * K, 32 * K), 0, np.int32),
    "argmin, transposed": Call(cupyops.argmin, c64(100, 7, layout="fortran")),
    "sum of three columns of bytes": Call(cupyops.sum, array(np.uint8, 4 * M + 1, 3), 0),
    "sum of short rows": Call(cupyops.sum, f32(4 * M, 3), 1),
    "var of short rows of halves": Call(cupyops.var, f16(M + 1, 13), 1),
    "mean of a long row of shorts": Call(cupyops.mean, array(np.int16, 8 * G)),
    "nanvar of a long row": Call(cupyops.nanvar, c64(8 * G)),
    "std of columns": Call(cupyops.std, f16(100, M), 0),
    "max of a middle axis": Call(cupyops.max, f32(256, 512, K), 1),
}

CHANGING = {
    "argmin of more rows": lambda n: Call(cupyops.argmin, f32(n, 64), 1),
    "argmax of longer rows": lambda n: Call(cupyops.argmax, f16(8, n), 1),
    "argmax of columns": lambda n: Call(cupyops.argmax, f32(n, 40), 0),
    "sum of longer columns": lambda n: Call(cupyops.sum, f16(n, 3), 0),
    "var of more rows": lambda n: Call(cupyops.var, f32(n, 100), 1),
}

PROBLEMS = {
    "reductions": along_an_axis(
        *[partial(Call, each) for each in (cupyops.sum, cupyops.var, cupyops.argmax)]
    )
}
