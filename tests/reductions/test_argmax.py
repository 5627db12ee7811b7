"""argmax and argmin give NumPy's positions, by every packing and however lines are divided."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupyops
from cupyops._planning.primitives.lines_reduce import ReduceTuning
from cupyops._runtime.source import pack
from tests.support import huge, specs, strategies
from tests.support.arrays import DTYPES, FLOATS, laid_out, random_bits
from tests.support.both_paths import assert_as_cupy
from tests.support.guards import Guarded, assert_result
from tests.support.huge import large_gpu  # noqa: F401
from tests.support.phantom import Call, array

inf, nan = np.inf, np.nan
both = pytest.mark.parametrize("name", ["argmax", "argmin"])

# A shape, an axis, a layout, and the packing and pack of each launch, in float32.
METHODS = {
    "short rows": ((301, 8), 1, "dense", ["Rows 4"]),
    "peeled rows": ((9, 1031), 1, "offset", ["PeeledRows 4"]),
    "split row": ((70_003,), 0, "offset", ["PeeledRows 4", "Rows 1"]),
    "odd rows": ((301, 7), 1, "dense", ["Rows 1"]),
    "reversed rows": ((5, 700), 1, "reversed", ["Rows 1"]),
    "packed columns": ((70, 136), 0, "dense", ["Columns 4"]),
    "odd columns": ((70, 137), 0, "dense", ["Columns 1"]),
    "split columns": ((9001, 8), 0, "dense", ["Columns 4", "Rows 1"]),
    "slabs": ((5, 90, 3), 1, "dense", ["Columns 1"]),
    "transposed": ((250, 140), None, "fortran", ["Rows 2", "Rows 1"]),
}


def reference(name, a, axis=None, keepdims=False):
    axes = range(a.ndim) if axis is None else sorted(each % a.ndim for each in np.ravel(axis))
    kept = [each for each in range(a.ndim) if each not in axes]
    with np.errstate(invalid="ignore"):
        values = a.astype(np.float64) if a.dtype in FLOATS else a
    length = math.prod(a.shape[each] for each in axes)
    lines = values.transpose(*kept, *axes).reshape(*[a.shape[each] for each in kept], length)
    positions = np.asarray(getattr(np, name)(lines, axis=-1))
    return np.expand_dims(positions, tuple(axes)) if keepdims else positions


def check(device, name, a, axis=None, **options):
    result = getattr(cupyops, name)(device.put(a), axis, **options)
    assert_result(device, result, reference(name, a, axis, **options))


@pytest.mark.sanitized
@pytest.mark.parametrize("method", METHODS)
def test_each_method_is_reached_and_finds_the_first(kernels, method):
    shape, axis, layout, packings = METHODS[method]
    rng = np.random.default_rng(0)
    call = Call(cupyops.argmax, array("f4", *shape, layout=layout), axis)
    launches = call.on(specs.specialised(specs.H100)).launches
    assert ["{} {}".format(*each.kernel.parameters) for each in launches] == [
        f"Packing::k{each}" for each in packings
    ]
    distinct = rng.standard_normal(shape)
    length = distinct.size if axis is None else shape[axis]
    few = rng.random(shape) < 3 / length
    rising = np.arange(distinct.size).reshape(shape)
    for values in (
        distinct,
        few,
        np.where(few, nan, distinct),
        rising,
        -rising,
        np.full(shape, -inf),
    ):
        check(kernels, "argmax", laid_out(values.astype(np.float32), layout), axis)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_any_bits_in_every_dtype(device, dtype):
    name = ("argmax", "argmin")[DTYPES.index(dtype) % 2]
    a = random_bits(np.random.default_rng(1), (24, 259), dtype)
    with np.errstate(invalid="ignore"):
        a[::2][a[::2] != a[::2]] = 0
    check(device, name, a, 1)
    if device.is_gpu or not device.runs_kernels or dtype in (np.int8, np.float16, np.complex64):
        for name in ("argmax", "argmin"):
            check(device, name, a, 1)
            check(device, name, np.ascontiguousarray(a.T), 0)


@pytest.mark.parametrize("length", [2, 3, 7, 9, 17, 131])
def test_the_winner_at_every_position_of_an_unaligned_row(kernels, length):
    rows = np.repeat(-np.eye(length, dtype=np.float16), 8, axis=0)  # each at several alignments
    check(kernels, "argmin", laid_out(rows, "offset"), 1)


@both
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_zeros_are_equal_and_subnormals_are_not_zero(device, name, dtype):
    tiny = np.array(1, f"u{dtype.itemsize}").view(dtype)
    a = np.zeros((6, 160), dtype)
    a[0, 0], a[1, 1:], a[2, 77], a[3, 77], a[4, [50, 90]] = -0.0, -0.0, tiny, -tiny, [-nan, nan]
    a[5, [9, 10, 11]] = inf, -inf, nan
    expected = [0, 0, 77, 0, 50, 11] if name == "argmax" else [0, 0, 0, 77, 50, 11]
    assert device.get(getattr(cupyops, name)(device.put(a), 1)).tolist() == expected


@both
def test_complex_numbers_go_by_real_then_imaginary_part(device, name):
    a = np.ones((2, 40), np.complex64)
    a[0, [3, 5, 7]] = 1 + 1j, 1 - 1j, 1 + 1j
    a[1, [2, 4, 6]] = 9, complex(1, nan), complex(nan, 1)
    result = getattr(cupyops, name)(device.put(a), 1)
    assert device.get(result).tolist() == [3 if name == "argmax" else 5, 4]


@given(data=st.data())
def test_any_axes_and_layout(device, data):
    shape = data.draw(strategies.shapes(1, 3).filter(all))
    axes = st.integers(-len(shape), len(shape) - 1)
    axis = data.draw(
        axes | st.none() | st.lists(axes, unique_by=lambda i: i % len(shape)).map(tuple)
    )
    values = data.draw(strategies.generators).integers(0, 4, shape).astype(np.float32)
    a = laid_out(values, data.draw(strategies.layouts))
    check(device, "argmax", a, axis, keepdims=data.draw(st.booleans()))


def test_scalars_broadcasts_and_empty_results(device):
    check(device, "argmax", np.array(3, np.float32))
    check(device, "argmax", np.broadcast_to(np.array([1, 5, 2], np.float32), (4, 3)), 0)
    check(device, "argmax", np.broadcast_to(np.array([1, 5, 2], np.float32), (4, 3)), 1)
    for shape in [(0, 3), (0, 0)]:
        assert_result(device, cupyops.argmax(device.put(np.ones(shape)), 1), np.zeros(0, np.int64))


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, np.float32])
def test_out_may_be_strided_and_of_another_dtype(device, dtype):
    a = np.random.default_rng(2).random((5, 256), np.float32)
    out = Guarded(device, np.zeros((5, 1), dtype), "stepped")
    assert cupyops.argmax(device.put(a), 1, out=out.array, keepdims=True) is out.array
    out.assert_holds(a.argmax(1, keepdims=True).astype(dtype))
    assert_result(device, cupyops.argmax(device.put(a), 1, np.uint8), a.argmax(1).astype(np.uint8))


def test_out_may_overlap_the_input(device):
    a = np.random.default_rng(3).integers(0, 1000, (600, 32))
    on_device = device.put(a)
    cupyops.argmin(on_device, 1, out=on_device[::-1, 0])
    assert device.get(on_device)[::-1, 0].tolist() == a.argmin(1).tolist()


@pytest.mark.parametrize(
    ("shape", "options", "error", "message"),
    [
        ((3, 0), {"axis": 1}, ValueError, "zero-size axis"),
        ((3, 4), {"axis": 2}, np.exceptions.AxisError, "axis 2"),
        ((3, 4), {"axis": (1, -1)}, ValueError, "repeated axis"),
        ((3, 4), {"axis": 1.0}, TypeError, "axis must be"),
        ((3, 4), {"axis": 0}, ValueError, r"out has shape \(3,\)"),
        ((3, 4), {"axis": 1, "dtype": float}, TypeError, "dtype must be an integer type"),
        ((3, 129), {"axis": 1}, ValueError, "out, int8, cannot hold"),
    ],
)
def test_bad_input_writes_nothing(device, shape, options, error, message):
    out = Guarded(device, np.full(3, 7, np.int8))
    with pytest.raises(error, match=message):
        cupyops.argmax(device.put(np.ones(shape, np.float32)), out=out.array, **options)
    out.assert_unchanged()


def test_a_part_may_be_shorter_than_a_rows_unaligned_ends(kernels):
    with kernels.tuned(ReduceTuning(threads=32, bytes_in_flight=16, part_batches=1, blocks=64)):
        for position in (0, 2, 3, 500, 1026):
            a = (np.arange(1027) == position).astype(np.float32)
            check(kernels, "argmax", laid_out(a, "offset"))


@pytest.mark.parametrize("dtype", ["i1", "f2", "f8"])
@pytest.mark.parametrize("axis", [0, 1, None])
def test_scratch_is_small_and_kernels_are_few(dtype, axis):
    sizes, entries = [1, 3, 16, 100, 1024, 4095, 4096, 2**20], set()
    for shape in [(rows, width) for rows in sizes for width in sizes]:
        planned = Call(cupyops.argmax, array(dtype, *shape), axis).on(specs.H100)
        assert planned.scratch <= 0.1 * math.prod(shape) * np.dtype(dtype).itemsize
        entries |= {pack(each).entry for each in planned.launches if max(shape) < 2**20}
    assert len(entries) <= 6


@both
def test_the_function_and_the_method_are_hooked(place, name):
    import cupy

    a = np.random.default_rng(4).random((5, 256), np.float32)
    on_device, out = place.put(a), place.put(np.zeros(5, np.int64))
    expected = getattr(a, name)(1).tolist()
    assert place.get(getattr(cupy, name)(on_device, 1)).tolist() == expected
    assert getattr(on_device, name)(1, out) is out
    assert place.get(out).tolist() == expected
    assert cupyops.report().served[name] == 2


@pytest.mark.gpu
@both
@pytest.mark.parametrize(
    ("options", "is_served"),
    [
        ({}, True),
        ({"axis": (2, 0), "keepdims": True}, True),
        ({"axis": ()}, True),
        ({"axis": [1]}, True),
        ({"axis": 1, "dtype": np.int16}, True),
        ({"axis": 1, "dtype": np.float32}, False),
        ({"axis": 3}, False),
    ],
    ids=str,
)
def test_hooked_calls_agree_with_cupy(name, options, is_served):
    a = np.random.default_rng(5).integers(0, 9, (4, 5, 6)).astype(np.float32)
    assert_as_cupy(lambda a: getattr(a, name)(**options), a, served=name if is_served else None)


@pytest.mark.gpu
@pytest.mark.xdist_group("huge")
@pytest.mark.usefixtures("large_gpu")
def test_positions_beyond_32_bits():
    import cupy

    length = huge.BEYOND_32_BITS
    a = cupy.zeros(length, np.int8)
    a[-7], a[-4], a[2**32 + 1] = 1, 1, -1
    assert int(cupyops.argmax(a)) == length - 7
    assert int(cupyops.argmin(a[::-1])) == length - 2 - 2**32
    columns = cupyops.argmax(a[3:].reshape(-1, 16), 0).get()
    assert columns.tolist() == [length // 16 - 1 if i in (9, 12) else 0 for i in range(16)]
