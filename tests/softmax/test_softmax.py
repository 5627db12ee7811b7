"""The contract of the softmax family, on the host path, the simulator and the GPU."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.exceptions import AxisError

import cupyops
from cupyops._planning.softmax.tuning import SoftmaxTuning
from tests.softmax.softmaxes import (
    assert_close,
    check,
    check_backward,
    check_cross_entropy,
    logits,
    reference,
    specialised,
    wide,
)
from tests.support.arrays import COMPLEX, FLOATS, LAYOUTS, assert_same_bits, bfloat16, laid_out

inf, nan = np.inf, np.nan
NAMES = ["softmax", "log_softmax", "logsumexp"]


@pytest.fixture(params=[SoftmaxTuning(), specialised()], ids=["general", "specialised"])
def tuning(request):
    """These arrays are small, so the kernels of large ones have to be asked for."""
    return request.param


@pytest.fixture
def device(device, tuning):
    with device.tuned(tuning):
        yield device


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_values_and_special_values_are_scipys(device, name, dtype):
    special = [[0, -inf], [-inf, -inf], [0, inf], [nan, 0], [inf, inf], [inf, nan], [-inf, inf]]
    x = np.concatenate([np.array(special).astype(dtype), logits((9, 2), dtype)])
    check(device, name, x, -1)


@given(st.data())
def test_any_shape_strides_and_axes(device, data):
    shape = data.draw(st.lists(st.sampled_from([1, 2, 3, 8, 13]), max_size=4).map(tuple))
    axes = st.permutations(range(len(shape))).flatmap(
        lambda order: st.integers(0, len(order)).map(lambda n: tuple(order[:n]))
    )
    x = laid_out(
        logits(shape, data.draw(st.sampled_from(FLOATS))), data.draw(st.sampled_from(LAYOUTS))
    )
    x = x.transpose(data.draw(st.permutations(range(len(shape)))))
    check(
        device, data.draw(st.sampled_from(NAMES)), x, data.draw(st.none() | axes) if shape else None
    )


@pytest.mark.parametrize("axis", [0, 1])
def test_a_broadcast_input(device, axis):
    check(device, "softmax", np.broadcast_to(logits(12, np.float32), (5, 12)), axis)


def test_a_result_is_dense_whatever_the_input(device):
    result = cupyops.softmax(device.put(laid_out(logits((3, 5), np.float32), "fortran")), 1)
    assert result.strides == (20, 4)


def test_70000_float16_zeros(device):
    x = device.put(np.zeros(70000, np.float16))
    assert_same_bits(device.get(cupyops.softmax(x)), np.full(70000, 1 / 70000, np.float16))
    assert device.get(cupyops.logsumexp(x)) == np.float16(11.156)


def test_an_odd_width_of_zeros(device):
    check(device, "softmax", np.zeros((2, 781)), 1)


def test_a_large_offset_does_not_swallow_the_logarithm(device):
    result = device.get(cupyops.log_softmax(device.put(np.full(3, -1e7, np.float32))))
    np.testing.assert_allclose(result, -1.0986123, rtol=2e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logsumexp_keeps_a_tiny_term(device, dtype):
    result = device.get(cupyops.logsumexp(device.put(np.array([0, -40], dtype))))
    assert_close(result, 4.248354255291589e-18, dtype)


def test_the_ends_of_the_finite_range(device):
    big = np.finfo(np.float32).max
    x = np.array([[-big, -big], [big, big], [big, 0], [-big, -inf]], np.float32)
    check(device, "softmax", x, 1)
    check(device, "logsumexp", x, 1)


def test_float64_exponentials_down_to_underflow(device):
    x = -np.concatenate([np.linspace(40, 760, 2000), [1e3, 1e10, 1e300, inf]])
    result = device.get(cupyops.softmax(device.put(np.stack([x, np.zeros_like(x)], 1)), 1))
    with np.errstate(under="ignore"):
        np.testing.assert_array_max_ulp(result[:, 0], np.exp(x), 2)


def test_float64_exponentials_up_to_overflow(device):
    y = np.concatenate([np.linspace(40, 760, 2000), [709.78, 709.79, 1e300, inf]])[:, None]
    result = cupyops.log_softmax_backward(device.put(y), device.put(np.ones_like(y)))
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(device.get(result), -np.exp(y), rtol=5e-16)


def test_empty_inputs(device):
    rows = device.put(np.zeros((0, 3), np.float32))
    assert device.get(cupyops.softmax(rows, 1)).shape == (0, 3)
    assert device.get(cupyops.logsumexp(rows, 1)).shape == (0,)
    assert device.get(cupyops.softmax_backward(rows, rows, 0)).shape == (0, 3)
    assert device.get(cupyops.cross_entropy(rows, [])).shape == (0,)
    logs, signs = cupyops.logsumexp(rows, 0, return_sign=True)
    assert (device.get(logs).tolist(), device.get(signs).tolist()) == ([-inf] * 3, [-1] * 3)
    for function in (cupyops.softmax, cupyops.log_softmax):
        with pytest.raises(ValueError, match="zero-size"):
            function(rows, 0)
    no_classes = device.put(np.zeros((2, 0), np.float32))
    losses = cupyops.cross_entropy(no_classes, [0, 7], ignore_index=7)
    np.testing.assert_array_equal(device.get(losses), [nan, 0])


@pytest.mark.parametrize(
    ("dtype", "result"), [("?", "f2"), ("u1", "f2"), ("i2", "f4"), ("i4", "f8"), ("u8", "f8")]
)
def test_integers_promote(device, dtype, result):
    x = np.random.default_rng(0).integers(0, 9, (3, 16)).astype(dtype)
    check(device, "softmax", x, 1, result)
    check(device, "logsumexp", x, 1, np.float64)


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_complex(device, name, dtype):
    x = (logits((4, 40), float) / 4 + 1j * logits((4, 40), float, seed=1)).astype(dtype)
    check(device, name, x, 1)


def complex_special_rows(dtype, length):
    """Every pair of some special values, at the two ends of rows that are otherwise finite."""
    values = [2 + 1j, 3, inf, -inf, nan, *[complex(x, y) for x in (inf, -inf) for y in (1, -2.5)]]
    values += [complex(inf, inf), complex(-inf, inf)]
    pairs = list(itertools.product(values, repeat=2))
    pairs += [(x, complex(1, y)) for x in (2 + 1j, inf) for y in (inf, nan)]
    rows = np.full((len(pairs), length), -1 + 0.25j, dtype)
    rows[:, [0, -1]] = pairs
    return rows


def assert_parts_close(actual, expected):
    """Each part alone, so the phase of an infinity counts. A NaN may be in either part."""
    is_nan = np.isnan(expected)
    np.testing.assert_array_equal(np.isnan(actual), is_nan)
    for part in (np.real, np.imag):
        assert_close(part(actual[~is_nan]), part(expected[~is_nan]), actual.real.dtype, 1)


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_an_infinite_term_beside_a_complex_one(device, dtype):
    result = device.get(cupyops.logsumexp(device.put(np.array([inf, 2 + 1j], dtype))))
    assert (result.real, result.imag) == (inf, 0)


@pytest.mark.parametrize("length", [2, 150])
@pytest.mark.parametrize("name", NAMES)
def test_complex_special_values_are_scipys(device, name, length):
    x = complex_special_rows(np.complex128, length)
    assert_parts_close(device.get(getattr(cupyops, name)(device.put(x), 1)), reference(name, x, 1))


@pytest.mark.parametrize("weight", [None, -2.0, 1 - 1j, inf])
@pytest.mark.parametrize("return_sign", [False, True])
def test_complex_special_values_with_weights_and_signs(device, weight, return_sign):
    a = complex_special_rows(np.complex128, 3)
    if weight == inf:
        a = a[np.isfinite(a).all(1)]
    b = None if weight is None else np.array([weight, 1, 0.5], complex)
    actual = cupyops.logsumexp(
        device.put(a), 1, b if b is None else device.put(b), False, return_sign
    )
    expected = reference("logsumexp", a, 1, b, return_sign=return_sign)
    for got, each in zip(actual, expected, strict=True) if return_sign else [(actual, expected)]:
        assert_parts_close(device.get(got), each)


def test_a_zero_weight_drops_a_complex_special_value(device):
    a = np.array([complex(inf, 1), complex(nan, nan), complex(1, inf), 2 + 1j])
    result = cupyops.logsumexp(device.put(a), b=device.put(np.array([0, 0, 0, 1], complex)))
    assert_parts_close(device.get(result), np.array(2 + 1j))


def test_scale_keeps_the_finite_part_of_a_complex_infinity(device):
    x = np.array([complex(-inf, 2), 4 + 2j, 1])
    result = device.get(cupyops.log_softmax(device.put(x), scale=0.5))
    assert_parts_close(result, reference("log_softmax", [complex(-inf, 1), 2 + 1j, 0.5]))


# ---- scale, where, dtype and out ----


@pytest.mark.parametrize("name", NAMES[:2])
def test_scale_where_and_dtype_together(device, name):
    x = logits((4, 3, 40), np.float16)
    where = np.random.default_rng(1).random((4, 1, 40)) < 0.7
    where[2] = False
    x[~np.broadcast_to(where, x.shape)] = nan  # what is left out has no effect
    for scale in (0.125, -0.7, 0.0):
        result = getattr(cupyops, name)(
            device.put(x), -1, scale=scale, where=device.put(where), dtype=np.float32
        )
        expected = reference(name, np.where(where, wide(x) * scale, -inf), -1)
        expected = np.where(where, expected, 0 if name == "softmax" else -inf)
        assert_close(device.get(result), expected, np.float32, name != "softmax")


@pytest.mark.parametrize(("shape", "axis"), [((60, 7, 5), 2), ((60, 7, 5, 3), 2)], ids=str)
def test_short_lines_under_a_mask_that_skips_an_axis(device, shape, axis):
    x = logits(shape, np.float32)
    where = np.random.default_rng(1).random(x[:, :1].shape) < 0.7
    result = device.get(cupyops.softmax(device.put(x), axis, where=device.put(where)))
    expected = reference("softmax", np.where(where, wide(x), -inf), axis)
    assert_close(result, np.where(where, expected, 0), np.float32)


def test_scale_and_where_as_scalars(device):
    x = logits((2, 8), np.float32) / 2
    result = cupyops.softmax(device.put(x), 1, scale=device.put(np.float32(2)), where=True)
    assert_close(device.get(result), reference("softmax", 2 * x, 1), np.float32)


def test_a_scaled_maximum_cancels_exactly(device):
    result = cupyops.softmax(device.put(np.full(4, 3.3333333e12, np.float32)), scale=0.7)
    assert device.get(result).tolist() == [0.25] * 4


@pytest.mark.parametrize("layout", LAYOUTS)
def test_out_in_any_layout_and_nothing_around_it(device, layout):
    x = logits((3, 403), np.float16)
    view = {
        "dense": lambda a: a[:1209].reshape(3, 403),
        "offset": lambda a: a[3:1212].reshape(3, 403),
        "padded": lambda a: a.reshape(3, 806)[:, 1:404],
        "stepped": lambda a: a.reshape(3, 806)[:, ::2],
        "reversed": lambda a: a.reshape(3, 806)[::-1, 403:0:-1],
        "fortran": lambda a: a[:1209].reshape(403, 3),
    }[layout]
    x, axis = (x.T, 0) if layout == "fortran" else (x, 1)
    memory = device.put(np.full(2418, 7, np.float16))
    out = view(memory)
    assert cupyops.softmax(device.put(x), axis, out=out) is out
    after = device.get(memory)
    assert_close(view(after), reference("softmax", x, axis), np.float16)
    view(after)[...] = 7
    assert (after == 7).all()


@pytest.mark.parametrize("source", [np.s_[:-1], np.s_[1:], np.s_[:0:-1]], ids=str)
def test_out_may_overlap_the_input(device, source):
    x = logits((301, 8), np.float32)
    memory = device.put(x)
    cupyops.softmax(memory[source], 1, out=memory[1:])
    assert_close(device.get(memory)[1:], reference("softmax", x[source], 1), np.float32)


# ---- logsumexp ----


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_weights_and_signs(device, dtype):
    a = np.array(
        [[1, 1], [1, 2], [inf, 0], [nan, 3], [inf, 1], [-inf, -inf], [4, 4], [0, -3]], dtype
    )
    b = np.array([[1, -1], [1, -1], [0, 2], [0, -1], [-1, 1], [1, 1], [0, 0], [1e-9, 1e-9]], dtype)
    on_device = device.put(a), 1, device.put(b)
    expected = reference("logsumexp", a, 1, wide(b), return_sign=True)
    for actual, each in zip(cupyops.logsumexp(*on_device, return_sign=True), expected, strict=True):
        assert_close(device.get(actual), each, dtype, 1)
    unsigned = device.get(cupyops.logsumexp(*on_device))
    assert_close(unsigned, reference("logsumexp", a, 1, wide(b)), dtype, 1)


def test_weights_broadcast_both_ways_and_keepdims(device):
    a, b = logits((4, 1, 2, 1), np.float32), np.arange(15).reshape(3, 1, 5)
    result = cupyops.logsumexp(device.put(a), (1, -1), device.put(b), keepdims=True)
    assert_close(device.get(result), reference("logsumexp", a, (1, -1), b, True), np.float64, 1)


def test_a_python_weight_keeps_the_dtype(device):
    a = logits(5, bfloat16)
    result = device.get(cupyops.logsumexp(device.put(a), b=3))
    assert_close(result, reference("logsumexp", a, b=3), bfloat16, 1)


def test_a_complex_sign(device):
    a, b = np.array([1 + 5j, 2 - 1j, 0.5j]), np.array([1, -2j, 0])
    actual = cupyops.logsumexp(device.put(a), b=device.put(b), return_sign=True)
    for got, expected in zip(actual, reference("logsumexp", a, b=b, return_sign=True), strict=True):
        assert_close(device.get(got), expected, expected.dtype)


# ---- Gradients ----


def finite_differences(function, x, step=1e-5):
    nudges = step * np.eye(x.size).reshape(-1, *x.shape)
    slopes = [(function(x + nudge) - function(x - nudge)) / (2 * step) for nudge in nudges]
    return np.reshape(slopes, x.shape)


@pytest.mark.parametrize("axis", [-1, 0])
@pytest.mark.parametrize("name", NAMES[:2])
def test_backward_agrees_with_finite_differences(device, name, axis):
    x, dy = logits((3, 5), float) / 10, logits((3, 5), float, seed=1) / 10
    y = device.put(reference(name, x, axis))
    actual = device.get(getattr(cupyops, f"{name}_backward")(y, device.put(dy), axis))
    expected = finite_differences(lambda x: (reference(name, x, axis) * dy).sum(), x)
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(("log", "dtype"), [(False, np.float16), (True, bfloat16)], ids=str)
def test_backward_in_16_bits(device, log, dtype):
    check_backward(device, log, logits((6, 264), dtype), -1)


def test_the_loss_gradient_agrees_with_finite_differences(device):
    x, labels = logits((3, 5), float) / 10, np.array([4, 0, 2])
    _, grad = cupyops.cross_entropy(device.put(x), labels.tolist(), return_grad=True)
    expected = finite_differences(
        lambda x: -reference("log_softmax", x, 1)[range(3), labels].sum(), x
    )
    np.testing.assert_allclose(device.get(grad), expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_cross_entropy_with_ignored_and_wrong_labels(device, dtype):
    labels = np.array([[0, 36, -100, 37], [-1, 2**62, -(2**63), 2**32 + 1]])
    x = logits((2, 4, 37), dtype)
    x[0, 2] = nan  # an ignored row gives 0 whatever it holds
    check_cross_entropy(device, x, labels, ignore_index=-100)


@pytest.mark.parametrize(("dtype", "ignore_index"), [("u1", -100), ("i1", 5), ("u8", -100)])
def test_labels_are_read_in_their_own_dtype_and_strides(device, dtype, ignore_index):
    labels = laid_out(np.array([[5, -100, 127], [0, 1, -1]]).astype(dtype), "fortran")
    check_cross_entropy(device, logits((2, 3, 300), np.float32), labels, ignore_index, False)


def test_cross_entropy_of_transposed_logits_and_of_one_row(device):
    x = logits((7, 24), np.float32).T
    check_cross_entropy(device, x, np.arange(24) % 7)
    check_cross_entropy(device, x, np.arange(24) % 7, with_grad=False)
    check_cross_entropy(device, x[0], np.array(3))


# ---- Errors ----


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"axis": 2}, AxisError, "axis 2"),
        ({"axis": (0, -2)}, ValueError, "repeated axis"),
        ({"axis": 1.0}, TypeError, "axis must be"),
        ({"axis": True}, TypeError, "axis must be"),
        ({"where": [True, False]}, ValueError, "where of shape"),
        ({"where": [[[True]]]}, ValueError, "more axes than x"),
        ({"where": [1, 0, 1]}, TypeError, "where must be boolean"),
        ({"scale": [[[1.0, 2.0]]]}, ValueError, "scale must be a scalar"),
        ({"scale": 1j}, TypeError, "scale must be real"),
        ({"scale": "2"}, TypeError, "scale has the unsupported dtype"),
        ({"dtype": np.int32}, TypeError, "dtype must be a floating-point"),
        ({"dtype": np.float64}, TypeError, "out has dtype"),
    ],
    ids=str,
)
def test_a_bad_argument_leaves_out_untouched(device, arguments, error, message):
    out = device.put(np.full((2, 3), 7, np.float32))
    with pytest.raises(error, match=message):
        cupyops.softmax(device.put(np.zeros((2, 3), np.float32)), out=out, **arguments)
    assert (device.get(out) == 7).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: cupyops.softmax(x, out=x[0]), ValueError, "out has shape"),
        (lambda x: cupyops.softmax(x, out=[0]), TypeError, "out"),
        (lambda x: cupyops.logsumexp(x, -3), AxisError, "axis -3"),
        (lambda x: cupyops.logsumexp(x, b=[1, 2]), ValueError, "b of shape"),
        (lambda x: cupyops.softmax_backward(x, x[0]), ValueError, "dy has shape"),
        (lambda x: cupyops.softmax_backward(x[0], [1j] * 3), TypeError, "dy must be real"),
        (lambda x: cupyops.cross_entropy(x, [0]), ValueError, "labels has shape"),
        (lambda x: cupyops.cross_entropy(x, [0.0, 1.0]), TypeError, "labels must be integers"),
        (lambda x: cupyops.cross_entropy(x[0, 0, ...], 0), ValueError, "at least one axis"),
        (lambda x: cupyops.cross_entropy(x, [0, 1], ignore_index=0.5), TypeError, "ignore_index"),
    ],
)
def test_other_errors_name_their_cause(device, call, error, message):
    with pytest.raises(error, match=message):
        call(device.put(np.zeros((2, 3))))


def test_no_call_synchronises(sim):
    x, before = sim.put(logits((9, 2), np.float32)), sim.backend.downloads
    for name in NAMES:
        getattr(cupyops, name)(x, 1)
    cupyops.cross_entropy(x, [0] * 9)
    assert sim.backend.downloads == before


def test_log_softmax_replays_in_a_graph(gpu):
    import cupy

    for shape in [(8, 100), (1, 3_000_000)]:  # the second needs scratch
        first, second = logits(shape, np.float32), logits(shape, np.float32, seed=1)
        with cupy.cuda.Stream(non_blocking=True) as stream:
            x = cupy.asarray(first)
            cupyops.log_softmax(x, -1, scale=0.5)
            stream.begin_capture()
            result = cupyops.log_softmax(x, -1, scale=0.5)
            graph = stream.end_capture()
            x.set(second)
            graph.launch(stream)
            stream.synchronize()
        assert_close(result.get(), reference("log_softmax", second / 2, -1), np.float32, 1)
