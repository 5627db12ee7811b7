"""The test calls of arithmetic. tests/support/catalogue.py explains the tables.

It has no public functions, and so no examples: test_hooks.py has its streams and graphs.
"""

import numpy as np

from cupyops._core.dtypes import BFLOAT16, BOOL
from cupyops._core.ufuncs import UFUNCS, Loop
from cupyops._ops.arithmetic import binary, in_place
from cupyops._ops.steps.arithmetic import applied, evaluated
from cupyops._ops.steps.expressions import cast
from cupyops._runtime.dispatch import operation
from tests.support.phantom import Call, G, K, M, array, f16, f32, u8
from tests.support.problems import along_an_axis


@operation
def every_functor(a):
    """One tree with all the ufuncs that take `a`'s dtype, so that one compile checks them."""
    tree = a
    for name, ufunc in UFUNCS.items():
        inputs = (a.dtype,) * ufunc.arity
        if Loop(inputs, a.dtype) in ufunc.loops or Loop(inputs, BOOL) in ufunc.loops:
            tree = cast(applied(name, tree, *[a] * (ufunc.arity - 1)), a.dtype)
    return evaluated(a.trace, applied("where", a, tree, a))


LARGE = {
    "a + b": Call(binary, f32(8 * K, 8 * K), f32(8 * K, 8 * K), "add"),
    "a > 0": Call(binary, f16(64 * M), 0, "greater"),
    "a -= row": Call(in_place, f32(8 * K, 8 * K, layout="padded"), f32(8 * K), "subtract"),
    "huge a << 1": Call(binary, u8(8 * G), 1, "left_shift"),
    **{
        f"every functor of {dtype}": Call(every_functor, array(dtype, M))
        for dtype in [BFLOAT16, *map(np.dtype, ["int64", "float64", "complex64"])]
    },
}

CHANGING = {
    "a + b of a changing length": lambda n: Call(binary, f32(n), f32(n), "add"),
    "a * 2 of more rows": lambda n: Call(binary, f32(n, 3), 2.0, "multiply"),
}

PROBLEMS = {
    "arithmetic": along_an_axis(lambda a, axis: Call(binary, a, f32(*a.shape[axis:]), "add"))
}
