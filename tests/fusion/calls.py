"""The test calls of fusion's gathers. tests/support/catalogue.py explains the tables."""

from cupyops._core.options import Options
from cupyops._fusion.steps import Steps
from cupyops._ops.steps.arithmetic import applied
from cupyops._runtime.dispatch import operation
from tests.support.phantom import Call, K, M, array, f16, f32


def _written(steps, expression, trace):
    return steps.kernels.write(trace.empty(expression.shape, expression.dtype), expression)


@operation
def sum_of_rows(table, i, mode):
    steps = Steps(table.trace, Options().in_mode(mode))
    rows = applied("square", steps.indexer.item(table, i))
    return _written(steps, steps.reduce(rows, "add", False, {"axis": 1}), table.trace)


@operation
def rolled_both_ways(a):
    steps = Steps(a.trace, Options())
    return _written(steps, applied("add", steps.roll(a, 1, 0), steps.roll(a, -1, 1)), a.trace)


LARGE = {
    "fused sum of points": Call(sum_of_rows, f32(M, 3), array("int64", 4 * M), "wrap"),
    "fused sum of checked rows": Call(sum_of_rows, f16(K, 256), array("int32", M), "check"),
    "fused rolls": Call(rolled_both_ways, f32(8 * K, 8 * K)),
}

CHANGING = {
    "fused sum of more rows": lambda n: Call(sum_of_rows, f32(50, 8), array("int64", n), "wrap"),
}
