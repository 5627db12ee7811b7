"""Scans give NumPy's values, however lines are divided."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupyops
from cupyops._planning.primitives.lines_scan import ScanTuning
from tests.support import huge, specs
from tests.support.arrays import DTYPES, LAYOUTS, assert_same_bits, laid_out
from tests.support.both_paths import assert_as_cupy
from tests.support.huge import large_gpu  # noqa: F401
from tests.support.phantom import Call, M, array

# Several levels of a look-back fit in a few thousand elements.
SHORT_CHUNKS = ScanTuning(threads=64, state_bytes=16, max_items=2, least_chunks=2, blocks=99)


def small_numbers(shape, dtype=np.float32):
    """Whose sums are exact in any order."""
    return np.random.default_rng(0).integers(0, 3, shape).astype(dtype)


def check(device, function, a, *arguments, **options):
    expected = getattr(np, function)(a, *arguments, **options)
    assert_same_bits(
        device.get(getattr(cupyops, function)(device.put(a), *arguments, **options)), expected
    )


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "tuning",
    [ScanTuning(), SHORT_CHUNKS, ScanTuning(blocks=0, threads=64)],
    ids=["usual", "split", "whole"],
)
@pytest.mark.parametrize(
    ("shape", "axis", "layout"),
    [
        ((40_000,), 0, "dense"),
        ((3, 9001), 1, "offset"),
        ((5, 2051), 1, "dense"),
        ((90, 77), 1, "dense"),
        ((300, 32), 1, "dense"),
        ((701, 3), 1, "dense"),
        ((700, 72), 0, "dense"),
        ((5000, 3), 0, "dense"),
        ((2100, 4), 0, "dense"),
        ((3, 1001), 0, "dense"),
        ((4, 300, 20), 1, "reversed"),
        ((90, 110), None, "fortran"),
    ],
    ids=str,
)
def test_each_way_of_scanning_lines(kernels, tuning, shape, axis, layout):
    with kernels.tuned(tuning):
        check(kernels, "cumsum", laid_out(small_numbers(shape), layout), axis)


@pytest.mark.parametrize("dtype", ["i1", "i4", "i8"])
def test_the_edges_of_odd_rows_are_scanned_once_and_in_place(kernels, dtype):
    a = small_numbers((17, 259), dtype)
    given = kernels.put(a)
    cupyops.subtract.accumulate(given, 1, out=given)
    assert_same_bits(kernels.get(given), np.subtract.accumulate(a, 1))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype(device, dtype):
    a = small_numbers((3, 60), dtype)
    check(device, "cumsum", a, 1)
    check(device, "cumprod", (a + a.dtype.type(1)).astype(dtype), 0)


@pytest.mark.parametrize("dtype", ["i1", "f8", "c16"])
def test_wide_totals_pass_through_the_look_back(kernels, dtype):
    with kernels.tuned(SHORT_CHUNKS):
        check(
            kernels,
            "cumsum",
            small_numbers(9000, dtype) * np.array(1 + 2j if dtype == "c16" else 60, dtype),
        )


@given(st.data())
def test_any_axis_of_any_layout(device, data):
    shape = data.draw(st.lists(st.sampled_from([0, 1, 2, 3, 17, 40]), max_size=3))
    a = small_numbers(shape, np.int32)
    a = laid_out(a, data.draw(st.sampled_from(LAYOUTS))) if shape else a
    check(
        device, "cumsum", a, data.draw(st.none() | st.integers(-max(a.ndim, 1), max(a.ndim, 1) - 1))
    )


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "subtract",
        "multiply",
        "maximum",
        "minimum",
        "bitwise_and",
        "bitwise_or",
        "bitwise_xor",
    ],
)
@pytest.mark.parametrize("axis", [0, 1])
def test_accumulate(device, name, axis):
    a = np.random.default_rng(1).integers(-128, 128, (35, 70)).astype(np.int8)
    result = getattr(cupyops, name).accumulate(device.put(a), axis)
    assert_same_bits(device.get(result), getattr(np, name).accumulate(a, axis))


def test_special_values(device):
    a = np.array([-0.0, -0.0, 1, np.inf, np.nan, 2, -np.inf], np.float32)
    with np.errstate(invalid="ignore"):
        for function in ("cumsum", "nancumsum", "nancumprod"):
            result = device.get(
                getattr(cupyops, function)(device.put(a[function == "nancumprod" and 2 :]))
            )
            np.testing.assert_array_equal(
                result, getattr(np, function)(a[function == "nancumprod" and 2 :])
            )
    assert np.signbit(device.get(cupyops.cumsum(device.put(a)))[:2]).all()
    np.testing.assert_array_equal(
        device.get(cupyops.maximum.accumulate(device.put(a))), np.maximum.accumulate(a)
    )


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 2.0**-11), (np.float32, 1e-6)])
@pytest.mark.parametrize("shape", [(60_000,), (20_000, 2)])
def test_long_sums_do_not_drift(device, dtype, tolerance, shape):
    a = np.full(shape, 0.1, dtype)
    result = device.get(cupyops.cumsum(device.put(a), 0))
    assert result.dtype == dtype
    np.testing.assert_allclose(result, np.cumsum(a, 0, np.float64), rtol=1.01 * tolerance)


def test_dtype_and_out(device):
    a = np.array([[100, 100.5], [100, 1]], np.float32)
    check(device, "cumsum", a, 0, np.int8)
    for axis, out in [(1, np.zeros((2, 2)).T), (None, np.zeros(8, np.float32)[::-2])]:
        given = device.put(out)
        assert cupyops.cumsum(device.put(a), axis, out=given) is given
        assert_same_bits(device.get(given), np.cumsum(a, axis, out.dtype))
    given = device.put(np.zeros(4))
    cupyops.cumsum(device.put(a), dtype=np.int16, out=given)
    assert device.get(given).tolist() == [100, 200, 300, 301]


@pytest.mark.parametrize("key", [np.s_[:-1], np.s_[1:], np.s_[:0:-1]])
def test_out_may_overlap_the_input(device, key):
    a = small_numbers(9001)
    given = device.put(a)
    cupyops.cumsum(given[:-1], out=given[key])
    assert_same_bits(device.get(given[key]), np.cumsum(a[:-1]))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda a, out: cupyops.cumsum(a, 2, out=out), np.exceptions.AxisError),
        (lambda a, out: cupyops.cumsum(a, (0, 1), out=out), TypeError),
        (lambda a, out: cupyops.cumsum(a, out=out), ValueError),
        (lambda a, out: cupyops.bitwise_or.accumulate(a, out=out), TypeError),
        (lambda a, out: cupyops.add.accumulate(a[0, 0, ...]), TypeError),
    ],
)
def test_bad_input_writes_nothing(device, call, error):
    out = device.put(np.zeros((2, 3), np.float32))
    with pytest.raises(error):
        call(device.put(np.ones((2, 3), np.float32)), out)
    assert not device.get(out).any()


@pytest.mark.parametrize("shape", [(128 * M,), (8192, 8192), (M, 32), (4 * M, 3), (64, 2 * M)])
@pytest.mark.parametrize("axis", [0, -1])
def test_scratch_is_under_a_hundredth(shape, axis):
    a = array("f4", *shape)
    assert Call(cupyops.cumsum, a, axis).on(specs.H100).scratch < 0.01 * 4 * a.size


def test_a_small_scan_is_one_launch():
    for axis in (0, 1, None):
        assert len(Call(cupyops.cumsum, array("f4", 64, 64), axis).on(specs.H100).launches) == 1


def test_the_spellings_are_hooked(place):
    import cupy

    a = small_numbers((4, 5))
    given = place.put(a)
    for result in (
        given.cumsum(1),
        cupy.cumsum(given, 1),
        cupy.nancumsum(given, axis=1),
        cupy.add.accumulate(given, 1),
    ):
        assert_same_bits(place.get(result), a.cumsum(1))
    assert_same_bits(place.get(cupy.maximum.accumulate(given)), np.maximum.accumulate(a))
    served = cupyops.report().served
    assert (served["cumsum"], served["nancumsum"], served["ufunc.accumulate"]) == (3, 1, 1)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["?", "u1", "f2", "c8"])
@pytest.mark.parametrize("options", [{}, {"axis": 0}, {"axis": -1}, {"axis": 2}], ids=str)
def test_hooked_calls_agree_with_cupy(dtype, options):
    served = None if options.get("axis") == 2 else "cumsum"
    assert_as_cupy(lambda a: a.cumsum(**options), small_numbers((6, 7), dtype), served=served)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("shape", "axis"), [((40 * M,), 0), ((40_000, 1000), 0), ((9, 4 * M + 1), 1)]
)
def test_results_repeat_and_are_accurate(gpu, shape, axis):
    import cupy

    a = cupy.random.default_rng(0).random(shape, np.float32)
    first = cupyops.cumsum(a, axis)
    assert all(cupy.array_equal(cupyops.cumsum(a, axis), first) for _ in range(10))
    exact = a.astype(np.float64).cumsum(axis)
    assert float((abs(first - exact) / cupy.maximum(exact, 1)).max()) < 1e-6


@pytest.mark.gpu
@pytest.mark.xdist_group("huge")
@pytest.mark.usefixtures("large_gpu")
def test_a_line_beyond_32_bits():
    import cupy

    a = cupy.zeros(length := huge.BEYOND_32_BITS, np.int8)
    a[5], a[2**32 + 1], a[-1] = 1, 2, 4
    sums = cupyops.cumsum(a, dtype=np.int8)
    assert [int(sums[i]) for i in (4, 2**32, 2**32 + 1, length - 2, length - 1)] == [0, 1, 3, 3, 7]
