"""The test calls of the sorts. tests/support/catalogue.py explains the tables."""

from functools import partial

import cupyops
from tests.support.phantom import Call, G, K, M, c128, f16, f32, f64, i64
from tests.support.problems import along_an_axis

CAPTURABLE = {
    "sort": lambda d: cupyops.sort(d.long),
    "argsort": lambda d: cupyops.argsort(d.along),
    "lexsort": lambda d: cupyops.lexsort((d.order, d.order)),
}

LARGE = {
    "sort of columns": Call(cupyops.sort, f32(1800, 40 * K), 0),
    "sort of long columns": Call(cupyops.sort, f16(M, 64), 0),
    "sort of a long row": Call(cupyops.sort, f32(4 * G)),
    "argsort of rows": Call(cupyops.argsort, f64(64 * K, 1000)),
    "argsort of long rows": Call(cupyops.argsort, f64(64, M)),
    "complex argsort": Call(cupyops.argsort, c128(10, 10 * K)),
    "lexsort of long keys": Call(cupyops.lexsort, i64(2, 16 * M)),
}

CHANGING = {
    "sort of more rows": lambda n: Call(cupyops.sort, f32(n, 100)),
    "argsort of a longer row": lambda n: Call(cupyops.argsort, f32(n)),
}

SMALL = {"argsort": lambda rows, n, m: Call(cupyops.argsort, rows(n), 1)}


PROBLEMS = {"sorts": along_an_axis(partial(Call, cupyops.sort), partial(Call, cupyops.argsort))}
