"""The test calls of the scatters. tests/support/catalogue.py explains the tables."""

import numpy as np
from hypothesis import strategies as st

import cupyops
from cupyops._planning.scatter.problem import ScatterTuning
from tests.support.arrays import bfloat16
from tests.support.inputs import ROWS, plan_of_rows, written
from tests.support.phantom import (
    Call,
    G,
    K,
    M,
    b8,
    bf16,
    c64,
    c128,
    f16,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    u8,
    u16,
    u32,
    u64,
)
from tests.support.problems import sized_write, writes


def _scatter_by_plan(target, indices, values):
    cupyops.scatter_add(target, cupyops.plan_scatter(indices, target.shape[0]), values)


CAPTURABLE = {
    "scatter_add": lambda d: written(cupyops.scatter_add, d.x, d.rows, d.values),
    "scatter_add, float16": lambda d: written(cupyops.scatter_add, d.half, d.rows, 1),
    "scatter_add, wide": lambda d: written(cupyops.scatter_add, d.half, d.rows, 1, accumulate="f4"),
    "scatter_add, deterministic": lambda d: written(
        cupyops.scatter_add, d.x, d.rows, d.values, deterministic=True
    ),
    "scatter_add, plan": lambda d: written(cupyops.scatter_add, d.x, plan_of_rows(d), d.values),
    "scatter_max": lambda d: written(cupyops.scatter_max, d.x, d.order, d.y),
    "scatter_min": lambda d: written(cupyops.scatter_min, d.x, d.order, d.y),
    "multiply.at": lambda d: written(cupyops.multiply.at, d.x, d.order, d.y),
    "bincount, length": lambda d: cupyops.bincount(d.rows, length=ROWS),
}

SYNCHRONISING = {
    "bincount": lambda d: cupyops.bincount(d.rows),
}

LARGE = {
    "add float16 rows": Call(cupyops.scatter_add, f16(M, 32), i64(K), f16(K, 32), accumulate="f2"),
    "add bfloat16 rows": Call(
        cupyops.scatter_add, bf16(M, 32), i64(K), bf16(K, 32), accumulate=bfloat16
    ),
    "add a few float16 rows": Call(cupyops.scatter_add, f16(M, 32), i64(K), f16(K, 32)),
    "add a few wide float16 rows": Call(cupyops.scatter_add, f16(M, K), i64(K), f16(K, K)),
    "add thinly to float16": Call(cupyops.scatter_add, f16(G), i64(100 * K), f16(100 * K)),
    "add to a huge bfloat16 array": Call(cupyops.scatter_add, bf16(4 * G), i64(30 * K), 1),
    "add float32 rows": Call(cupyops.scatter_add, f32(M, 16), i64(K), f32(K, 16)),
    "add float16 elements": Call(cupyops.scatter_add, f16(M), i64(64 * M), f16(64 * M)),
    "add odd rows": Call(cupyops.scatter_add, f16(M, 7), i64(M), f16(M, 7), accumulate="f2"),
    "add to many bins": Call(cupyops.scatter_add, f32(10 * K), i32(16 * M), f32(16 * M)),
    "add to a divided copy": Call(cupyops.scatter_add, f64(30 * K), i32(16 * M), f64(16 * M)),
    "add complex": Call(cupyops.scatter_add, c64(K, K), (i32(M), i32(M)), c64(M)),
    "add int64 elements": Call(cupyops.scatter_add, i64(4 * K), i64(64 * M), i64(64 * M)),
    "histogram": Call(cupyops.scatter_add, f32(256), i64(64 * M), f32(64 * M)),
    "bincount": Call(cupyops.bincount, i16(64 * M), length=1000),
    "bincount, sized by its values": Call(cupyops.bincount, i32(64 * M)),
    "weighted bincount": Call(cupyops.bincount, u8(K), c128(K), length=M),
    "widened sum": Call(cupyops.scatter_add, bf16(M), i32(M), bf16(M), accumulate=np.float64),
    "grouped rows": Call(cupyops.scatter_add, f32(100 * K, 128), i64(2 * M), f32(2 * M, 128)),
    "add to a few rows": Call(cupyops.scatter_add, f32(32, 32), i64(2 * M), f32(2 * M, 32)).tuned(
        ScatterTuning(method="private_rows")
    ),
    "planned, 64-bit keys": Call(_scatter_by_plan, f16(200, 8), i64(2 * G), f16(2 * G, 8)),
    "maximum float32": Call(cupyops.scatter_max, f32(M), i64(M), f32(M)),
    "minimum bfloat16": Call(cupyops.scatter_min, bf16(M, 4), i32(K), bf16(K, 4)),
    "maximum int64": Call(cupyops.scatter_max, i64(M), i32(K), i64(K)),
    "minimum uint64": Call(cupyops.scatter_min, u64(16), i32(M), u64(M)),
    "product int8": Call(cupyops.multiply.at, i8(M), i32(K), i8(K)),
    "difference float64": Call(cupyops.subtract.at, f64(M), i32(K), 1.5),
    "xor uint16": Call(cupyops.bitwise_xor.at, u16(M), i32(K), u16(K)),
    "and uint32": Call(cupyops.bitwise_and.at, u32(M), i32(K), u32(K)),
    "maximum uint8": Call(cupyops.scatter_max, u8(M), i32(K), u8(K)),
    "add int16": Call(cupyops.scatter_add, i16(M), i32(K), i16(K)),
    "minimum int32": Call(cupyops.scatter_min, i32(M), i32(M), i32(M)),
    "or bool": Call(cupyops.add.at, b8(M), i32(K), True),
}

CHANGING = {
    "add rows": lambda n: Call(cupyops.scatter_add, f32(5000, 64), i64(n), f32(n, 64)),
    "add changing rows": lambda n: Call(cupyops.scatter_add, f32(50, n), i64(99), f32(99, n)),
    "add to a grid": lambda n: Call(cupyops.scatter_add, f32(257, 257), (i32(n), i32(n)), f32(n)),
    "add to a changing target": lambda n: Call(cupyops.scatter_add, f32(n), i32(3 * n), 1.0),
    "ordered add": lambda n: Call(cupyops.add.at, f32(n, 8), i32(n), f32(n, 8), deterministic=True),
    "bincount": lambda n: Call(cupyops.bincount, i64(n), minlength=n // 3),
}

SMALL = {
    "scatter_add": sized_write(cupyops.scatter_add),
    "scatter_max": sized_write(cupyops.scatter_max),
    "scatter_add, deterministic": sized_write(cupyops.scatter_add, deterministic=True),
    "plan_scatter": sized_write(_scatter_by_plan),
    "bincount": lambda rows, n, m: Call(cupyops.bincount, i64(n), length=m),
}


def scatters():
    sums = writes(
        cupyops.scatter_add,
        deterministic=st.booleans(),
        accumulate=st.sampled_from([None, np.float64]),
    )
    return sums | writes(cupyops.scatter_max)


PROBLEMS = {"scatters": scatters()}
