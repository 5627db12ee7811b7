"""The test calls of the sorted searches. tests/support/catalogue.py explains the tables."""

import cupyops
from tests.support.phantom import Call, G, K, M, c64, f32, f64, i16, i32, i64, u64

CAPTURABLE = {
    "searchsorted": lambda d: cupyops.searchsorted(d.offsets, d.rows),
    "digitize": lambda d: cupyops.digitize(d.long, [-1, 0, 2]),
}

LARGE = {
    "search a tree": Call(cupyops.searchsorted, f32(4 * M), f32(64 * M)),
    "search a long table": Call(cupyops.searchsorted, i64(4 * G), i64(M)),
    "search by a sorter": Call(cupyops.searchsorted, c64(K), f64(K), sorter=i32(K)),
    "digitize, mixed signs": Call(cupyops.digitize, u64(M), i16(K)),
}

CHANGING = {
    "search for more": lambda n: Call(cupyops.searchsorted, f32(1000), f32(n)),
    "search a changing table": lambda n: Call(cupyops.digitize, f32(2**24), f32(n)),
}
