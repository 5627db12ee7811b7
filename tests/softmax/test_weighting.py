"""A scale for each line, and cross_entropy's class weights and label smoothing."""

import numpy as np
import pytest

import cupyops
from tests.softmax.softmaxes import REGIMES, assert_close, logits, reference, wide
from tests.support.arrays import laid_out
from tests.support.guards import Guarded

# ---- scale ----


def scales(shape):
    """Powers of two, so that products are exact. Some are negative, and some 0."""
    return np.random.default_rng(1).choice([-1, -0.25, 0, 0.125, 0.5, 1], shape).astype(np.float32)


@pytest.mark.parametrize(
    "regime",
    [
        "peeled columns",
        "small",
        "small columns",
        "staged",
        "staged slabs",
        "shared cluster",
        "split",
        "columns",
    ],
)
def test_a_scale_for_each_line(kernels, regime):
    tuning, shape, axis, _ = REGIMES[regime]
    x = logits(shape, np.float32)
    scale = scales(x.sum(axis).shape)
    with kernels.tuned(tuning):
        on_device = kernels.put(laid_out(scale, "reversed"))
        result = kernels.get(cupyops.softmax(kernels.put(x), axis, scale=on_device))
    assert_close(result, reference("softmax", x * np.expand_dims(scale, axis), axis), np.float32)


@pytest.mark.parametrize(
    ("axis", "shape", "meaning"),
    [
        (2, (4, 4), (4, 4, 1)),
        (2, (4, 1), (1, 4, 1)),
        (1, (4,), (1, 1, 4)),
        ((0, 2), (4,), (1, 4, 1)),
        (0, (1, 4, 4), (1, 4, 4)),
    ],
    ids=str,
)
def test_shapes_of_scale_with_a_mask(device, axis, shape, meaning):
    x, scale = logits((4, 4, 4), np.float32), scales(shape)
    where = np.arange(64).reshape(x.shape) % 7 > 0
    result = cupyops.log_softmax(device.put(x), axis, scale=scale.tolist(), where=device.put(where))
    expected = reference("log_softmax", np.where(where, x * scale.reshape(meaning), -np.inf), axis)
    assert_close(device.get(result), expected, np.float32, 1)


def test_a_scale_that_the_output_overlaps(device):
    x = logits((600, 5), np.float32) / 10
    on_device = device.put(x)
    cupyops.softmax(on_device, 1, scale=on_device[::-1, 0], out=on_device)
    assert_close(device.get(on_device), reference("softmax", wide(x) * x[::-1, :1], 1), np.float32)


@pytest.mark.parametrize("shape", [(5,), (3, 5), (2, 1), (1, 3, 1)], ids=str)
def test_a_scale_that_changes_along_a_line_is_refused(device, shape):
    x = Guarded(device, logits((3, 5), np.float32))
    with pytest.raises(ValueError, match=r"one value for each line, with shape \(3,\)"):
        cupyops.softmax(x.array, 1, scale=np.ones(shape), out=x.array)
    x.assert_unchanged()


# ---- cross_entropy ----


def check(device, x, labels, smoothing, weight):
    classes = x.shape[-1]
    targets = (1 - smoothing) * (labels[:, None] == np.arange(classes)) + smoothing / classes
    targets *= 1 if weight is None else wide(weight)
    expected = reference("softmax", x, -1) * targets.sum(1, keepdims=True)
    status = np.where(labels == -100, 0, np.where(labels < classes, 1, np.nan))
    losses, grad = cupyops.cross_entropy(
        device.put(x),
        device.put(labels),
        ignore_index=-100,
        return_grad=True,
        label_smoothing=smoothing,
        weight=None if weight is None else device.put(weight),
    )
    exact = -np.sum(targets * reference("log_softmax", x, -1), 1) * status
    assert_close(device.get(losses), exact, np.promote_types(x.dtype, np.float32), 1)
    # A difference is only as accurate as what went into it.
    assert_close(device.get(grad), (expected - targets) * status[:, None], x.dtype, targets)


def problem(shape, dtype):
    rows, classes = shape
    weight = np.random.default_rng(2).uniform(0.5, 2, classes).astype(np.float32)
    return (
        logits(shape, dtype),
        np.resize([classes - 1, 0, classes // 2, -100, classes], rows),
        weight,
    )


@pytest.mark.parametrize("regime", ["small", "staged", "block, peeled", "shared cluster", "split"])
def test_smoothing_and_weights_in_each_regime(kernels, regime):
    tuning, shape, _, _ = REGIMES[regime]
    x, labels, weight = problem(shape, np.float16)
    with kernels.tuned(tuning):
        check(kernels, x, labels, 0.1, weight)


@pytest.mark.parametrize(
    ("smoothing", "is_weighted"), [(0.2, False), (1, False), (0, True), (0.2, True)]
)
def test_each_alone_on_logits_with_a_large_offset(device, smoothing, is_weighted):
    x, labels, weight = problem((7, 300), np.float32)
    check(device, x + 1e6, labels, smoothing, laid_out(weight, "reversed") if is_weighted else None)


def test_a_masked_class_matters_only_with_smoothing(device):
    x, labels = device.put(np.array([[0, -np.inf, 0]], np.float32)), device.put(np.array([2]))
    weighted = cupyops.cross_entropy(x, labels, weight=[1.0, 1.0, 3.0])
    assert_close(device.get(weighted), [3 * np.log(2)], np.float32)
    assert device.get(cupyops.cross_entropy(x, labels, label_smoothing=0.1)).tolist() == [np.inf]


@pytest.mark.parametrize("smoothing", [0.0, 0.3])
def test_the_meanings_are_pytorchs(smoothing):
    torch = pytest.importorskip("torch")
    x, _, weight = problem((4, 9), np.float64)
    labels, options = (
        np.array([8, 0, -100, 3]),
        {"ignore_index": -100, "label_smoothing": smoothing},
    )
    losses, grad = cupyops.cross_entropy(x, labels, return_grad=True, weight=weight, **options)
    tensor = torch.tensor(x, requires_grad=True)
    theirs = torch.nn.functional.cross_entropy(
        tensor, torch.tensor(labels), torch.tensor(wide(weight)), reduction="none", **options
    )
    theirs.sum().backward()
    np.testing.assert_allclose(losses, theirs.detach().numpy(), rtol=1e-13)
    np.testing.assert_allclose(grad, tensor.grad.numpy(), atol=1e-14)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"label_smoothing": -0.1}, ValueError, r"label_smoothing must be in \[0, 1\]"),
        ({"label_smoothing": np.nan}, ValueError, r"label_smoothing must be in \[0, 1\]"),
        ({"label_smoothing": "0.1"}, TypeError, "label_smoothing must be a real number"),
        ({"weight": [1.0, 2.0]}, ValueError, r"one weight for each class: shape \(3,\)"),
        ({"weight": 2.0}, ValueError, "one weight for each class"),
        ({"weight": [1j] * 3}, TypeError, "weight must be real"),
    ],
)
def test_bad_weights_and_smoothing(device, options, error, message):
    with pytest.raises(error, match=message):
        cupyops.cross_entropy(device.put(np.zeros((2, 3))), [0, 1], **options)
