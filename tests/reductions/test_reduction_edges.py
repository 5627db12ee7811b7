"""Each way of reading lines, up to the very ends of its arrays."""

import pytest

import cupyops
from cupyops._planning.primitives.lines_reduce import ReduceTuning
from tests.reductions.test_reductions import check, numbers
from tests.support.arrays import laid_out

pytestmark = pytest.mark.sanitized


def kernel_of(device, name, a, axis):
    return str(cupyops.explain(getattr(cupyops, name), device.put(a), axis))


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "layout"),
    [
        ("max", "u1", (4099, 3), "dense"),
        ("sum", "i1", (1030, 33), "dense"),
        ("argmax", "f2", (1027, 5), "dense"),
        ("var", "f2", (515, 21), "dense"),
        ("nanmean", "f4", (3, 200, 13), "padded"),
        ("any", "?", (5, 2), "dense"),
    ],
)
def test_short_rows(kernels, name, dtype, shape, layout):
    a = laid_out(numbers(shape, dtype), layout)
    with kernels.tuned(ReduceTuning(unrolled_input_bytes=0)):
        assert "reduce_short_rows" in kernel_of(kernels, name, a, -1)
        check(kernels, name, a, -1)


@pytest.mark.parametrize(
    ("name", "dtype", "shape"),
    [("max", "u1", (9007, 3)), ("var", "f2", (5003, 7)), ("mean", "f4", (2, 2000, 5))],
)
def test_wrapped_columns(kernels, name, dtype, shape):
    a = numbers(shape, dtype)
    with kernels.tuned(ReduceTuning()):
        assert "kWrappedColumns" in kernel_of(kernels, name, a, -2)
        check(kernels, name, a, -2)


@pytest.mark.parametrize(("dtype", "length"), [("?", 100), ("u1", 61), ("f2", 255)])
def test_rows_of_narrow_packs(kernels, dtype, length):
    with kernels.tuned(ReduceTuning()):
        check(kernels, "count_nonzero", numbers((131, length), dtype), 1)
