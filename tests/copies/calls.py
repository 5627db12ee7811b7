"""The test calls of copies and joins. tests/support/catalogue.py explains the tables.

They have no public functions, and so no examples.
"""

import numpy as np

from cupyops._core.dtypes import FLOAT32
from cupyops._core.views import permuted
from cupyops._ops.copies.casts import copied, copy_to
from cupyops._ops.copies.extensions import pad, roll, tile
from cupyops._ops.copies.joins import join_by_table
from tests.support.phantom import Call, G, K, M, f16, f32, u8
from tests.support.problems import along_an_axis

LARGE = {
    "transpose": Call(copied, f32(8 * K, 16 * K, layout="fortran"), None, "C"),
    "channels first": Call(copied, permuted(f16(32, M, 3), (0, 2, 1)), None, "C"),
    "channels last, cast": Call(copied, permuted(u8(4 * K, 3, M), (0, 2, 1)), FLOAT32, "C"),
    "transpose pixels": Call(copied, permuted(u8(8 * K, 8 * K, 3), (1, 0, 2)), None, "C"),
    "copy to a window": Call(copy_to, f32(8 * K, K, layout="padded"), f16(K), "same_kind"),
    "concatenate": Call(join_by_table, (f32(8 * K, 8 * K),) * 2, 1, False),
    "stack channels": Call(join_by_table, (u8(2 * G),) * 3, 1, True),
    "stack many": Call(join_by_table, (f32(M),) * 200, 0, True),
    "roll": Call(roll, f32(8 * K, 8 * K), (5, 7), (0, 1)),
    "huge pad": Call(pad, u8(8 * K, M), 3, "constant", np.asarray(1, "u1")),
}

CHANGING = {
    "transpose more rows": lambda n: Call(copied, f32(n, 500, layout="fortran"), None, "C"),
    "roll by more": lambda n: Call(roll, f32(5000, 3), n, 0),
    "pad more rows": lambda n: Call(pad, f32(n, 3), 2, "reflect", np.asarray(0, "f4")),
    "tile more often": lambda n: Call(tile, f32(30), n),
}

PROBLEMS = {
    "copies": along_an_axis(
        lambda a, axis: Call(copied, a, None, "CF"[axis % 2]),
        lambda a, axis: Call(roll, a, 3, axis),
        lambda a, axis: Call(join_by_table, (a, a), axis, True),
    )
}
