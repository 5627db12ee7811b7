"""Lines that one logit dominates, whose results near 0 are made of the other terms alone."""

import numpy as np
import pytest

import cupyops
from tests.softmax.softmaxes import REGIMES, assert_close, wide
from tests.support.arrays import FLOATS


def dominated(shape, dtype, axis=-1):
    """Logits with one 0 in each line, where it is, and each line's sum of the other terms."""
    rng, length = np.random.default_rng(0), shape[axis]
    lines = np.delete(shape, axis)
    labels = rng.integers(0, length, lines)
    labels.flat[:2] = length - 1, 0
    gaps = np.resize([17, 9, 25, 4, 1.3], lines) + np.log(length)
    x = (rng.uniform(-1, 1, (*lines, length)) - gaps[..., None]).astype(dtype)
    chosen = labels[..., None] == np.arange(length)
    rest = np.sum(np.exp(wide(x)), -1, where=~chosen)
    x[chosen] = 0
    return np.ascontiguousarray(np.moveaxis(x, -1, axis)), labels, rest


def check_logs(device, shape, dtype, axis):
    x, _, rest = dominated(shape, dtype, axis)
    expected = wide(x) - np.expand_dims(np.log1p(rest), axis)
    assert_close(device.get(cupyops.log_softmax(device.put(x), axis)), expected, dtype)
    assert_close(device.get(cupyops.logsumexp(device.put(x), axis)), np.log1p(rest), dtype)


def check_loss(device, shape, dtype, smoothing=0.0, weight=None):
    x, labels, rest = dominated(shape, dtype)
    losses, grad = cupyops.cross_entropy(
        device.put(x), labels, return_grad=True, label_smoothing=smoothing, weight=weight
    )
    chosen, logs = labels[:, None] == np.arange(shape[1]), wide(x) - np.log1p(rest)[:, None]
    targets = ((1 - smoothing) * chosen + smoothing / shape[1]) * (1 if weight is None else weight)
    assert_close(device.get(losses), -np.sum(targets * logs, 1), np.promote_types(dtype, "f4"))
    at_label = (np.sum(targets, 1, where=~chosen) - targets[chosen] * rest) / (1 + rest)
    assert_close(device.get(grad)[chosen], at_label, dtype)


def test_two_classes(device):
    loss = cupyops.cross_entropy(device.put(np.float32([[15, 0]])), [0])
    assert_close(device.get(loss), [3.0590227e-7], np.float32)
    logs = cupyops.log_softmax(device.put(np.float32([20, 0])))
    assert_close(device.get(logs), [-2.0611536e-9, -20], np.float32)


@pytest.mark.parametrize("regime", REGIMES)
def test_logarithms_in_each_regime(kernels, regime):
    tuning, shape, axis, _ = REGIMES[regime]
    with kernels.tuned(tuning):
        check_logs(kernels, shape, np.float32, axis)


@pytest.mark.parametrize("regime", ["staged", "block, peeled", "shared cluster", "split"])
def test_losses_and_gradients_in_each_regime(kernels, regime):
    tuning, shape, _, _ = REGIMES[regime]
    with kernels.tuned(tuning):
        check_loss(kernels, shape, np.float16)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_each_dtype(device, dtype):
    check_logs(device, (5, 70), dtype, 1)
    check_loss(device, (5, 70), dtype)


@pytest.mark.parametrize("name", ["log_softmax", "logsumexp"])
def test_complex(device, name):
    result = device.get(getattr(cupyops, name)(device.put(np.array([0, -40 + 1j]))))
    np.testing.assert_allclose(abs(result.flat[0].real), np.exp(-40) * np.cos(1), rtol=1e-13)


@pytest.mark.parametrize("smoothing", [0.0, 1e-14])
def test_weights_and_smoothing(device, smoothing):
    check_loss(device, (5, 70), np.float32, smoothing, np.linspace(0.5, 2, 70, dtype=np.float32))


def test_a_scale_and_a_mask(device):
    x = device.put(np.float32([40, 0, 50]))
    logs = cupyops.log_softmax(x, scale=0.5, where=[True, True, False])
    assert_close(device.get(logs), [-np.exp(-20), -20, -np.inf], np.float32)


@pytest.mark.parametrize(("dtype", "gap"), [(np.float32, 20), (np.float64, 40), (np.float64, 3)])
def test_the_gradient_of_log_softmax(device, dtype, gap):
    y = (np.array([0, -gap]) - np.log1p(np.exp(-gap))).astype(dtype)
    grad = cupyops.log_softmax_backward(device.put(y), device.put(np.array([1, 0], dtype)))
    assert_close(device.get(grad), np.array([1, -1]) / (1 + np.exp(gap)), dtype)


@pytest.mark.parametrize("by", [{"lengths": [3, 2]}, {"ids": [0, 0, 0, 1, 1]}], ids=str)
def test_logsumexp_of_segments(device, by):
    x = device.put(np.float32([-20, 0, -20, 0, -40]))
    logs = cupyops.segment_reduce(x, reduce="logsumexp", **by)
    assert_close(device.get(logs), [2 * np.exp(-20), np.exp(-40)], np.float32)
