"""Every method keeps exactly the classes that the definition does, and draws as the host path."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cupyops
from tests.sampling.distributions import METHODS, hard_rows, probabilities
from tests.support import strategies
from tests.support.arrays import FLOATS, laid_out
from tests.support.guards import kernel_names

pytestmark = pytest.mark.sanitized

inf, nan = np.inf, np.nan
every_method = pytest.mark.parametrize("method", METHODS)


def check(device, logits, seed=0, **given):
    """A log-probability depends on all that was kept, so it shows a cut that is off by one class.

    Every setting is passed, so that few kernels are compiled.
    """
    settings = {"top_k": logits.shape[-1], "top_p": 1.0} | given if given else {}
    results = cupyops.sample(device.put(logits), seed=seed, return_logprobs=True, **settings)
    classes, logprobs = map(device.get, results)
    assert classes.tolist() == cupyops.sample(logits, seed=seed, **settings).tolist()
    rows = logits.reshape(-1, logits.shape[-1])
    exact = [probabilities(row, **given)[at] for row, at in zip(rows, classes.ravel(), strict=True)]
    tolerance = 1e-12 if logits.dtype == np.float64 else 5e-6
    np.testing.assert_allclose(logprobs.ravel(), np.log(exact), rtol=0, atol=tolerance)


@every_method
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"temperature": 0.0},
        {"top_k": 2},
        {"top_k": 9, "top_p": 0.8, "temperature": 2.0},
        {"top_p": 0.9, "temperature": 0.8},
        {"top_p": 0.05},
        {"min_p": 0.1},
        {"top_k": 10, "top_p": 0.99, "min_p": 0.4},
    ],
    ids=lambda settings: ",".join(f"{name}={value}" for name, value in settings.items()),
)
def test_hard_rows(kernels, method, settings):
    tuning, length, kernel = METHODS[method]
    logits = np.stack([*hard_rows(length).values()])
    with kernels.tuned(tuning):
        assert kernel in kernel_names(cupyops.sample, kernels.put(logits), top_k=2, seed=0)
        check(kernels, logits, **settings)


@pytest.mark.parametrize("method", ["part of a warp", "a block of tiles"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_every_float(kernels, method, dtype):
    tuning, length, _ = METHODS[method]
    logits = np.stack([*hard_rows(length, dtype, seed=1).values()])
    with kernels.tuned(tuning):
        check(kernels, logits, top_k=length // 2, top_p=0.95, temperature=1.5)
        check(kernels, logits, top_p=0.7, min_p=0.01)


@every_method
def test_rows_with_special_values(device, method):
    tuning, length, _ = METHODS[method]
    logits = np.zeros((7, length), np.float32)
    logits[0, -1], logits[1], logits[2], logits[3, :-1], logits[4, 3] = nan, -inf, inf, -inf, inf
    logits[5], logits[5, 2], logits[6, [1, 4]] = -inf, inf, [inf, -nan]
    with device.tuned(tuning):
        for settings in [{}, {"temperature": 0}, {"top_k": 5, "top_p": 0.5, "min_p": 0.5}]:
            results = cupyops.sample(device.put(logits), seed=1, return_logprobs=True, **settings)
            classes, logprobs = map(device.get, results)
            assert classes.tolist() == [-1, -1, -1, length - 1, 3, -1, -1]
            np.testing.assert_array_equal(logprobs, [nan, nan, nan, 0, 0, nan, nan])


@every_method
def test_subnormal_and_huge_logits_are_ordered(kernels, method):
    tuning, length, _ = METHODS[method]
    logits = np.zeros((2, length), np.float32)
    logits[0, [5, 7]], logits[1], logits[1, 6] = [1e-45, 3e-45], -3e38, 3e38
    with kernels.tuned(tuning):
        for seed in range(3):
            check(kernels, logits, seed, top_k=2)


@pytest.mark.parametrize("length", [7, 500, 509, 510, 513, 1021, 1022, 1025, 2048])
def test_every_class_of_an_unaligned_row_can_be_drawn(kernels, length):
    winners = np.unique(np.r_[0:5, length // 2, length - 5 : length])
    logits = np.where(winners[:, None] == np.arange(length), 1, -inf).astype(np.float32)
    classes = cupyops.sample(kernels.put(laid_out(logits, "offset")), seed=0)
    assert kernels.get(classes).tolist() == winners.tolist()


@pytest.mark.parametrize("top_k", [4, 5, 64, 65, 128, 129, 200, 256, 257, 511, 514, 4000])
def test_top_k_beside_the_limits_of_the_bound_and_the_list(kernels, top_k):
    tuning, length, _ = METHODS["a block of tiles"]
    logits = np.stack([hard_rows(length)[name] for name in ("normal", "rising", "whole numbers")])
    with kernels.tuned(tuning):
        check(kernels, logits, top_k=top_k, top_p=0.99, temperature=4.0)


@pytest.mark.parametrize("count", [9, 128, 129, 256, 257])
@pytest.mark.parametrize(
    "settings", [{}, {"top_p": 0.7}, {"top_p": 0.2}, {"min_p": 0.5}, {"min_p": 0.01}], ids=str
)
def test_tied_candidates_that_fill_or_overflow_their_list(kernels, count, settings):
    """`count` logits reach the bound. Both top_k and top_p cut among equal ones."""
    tuning, length, _ = METHODS["a block of tiles"]
    logits, rng = np.full((16, length), -inf, np.float32), np.random.default_rng(count)
    for row in logits:
        row[rng.choice(length, count, replace=False)] = np.r_[1, 1, 1, np.zeros(count - 3)]
    with kernels.tuned(tuning):
        check(kernels, logits, top_k=8, **settings)


def test_more_tiles_than_threads(kernels):
    logits = np.stack([hard_rows(70_001)[name] for name in ("normal", "two values")])
    with kernels.tuned(METHODS["split"][0]):
        check(kernels, logits)
        check(kernels, logits, top_k=40, top_p=0.9)


@given(data=st.data())
def test_any_settings_and_layout(device, data):
    length = data.draw(st.integers(1, 40) | st.integers(400, 2200))
    rng, spread = data.draw(strategies.generators), data.draw(st.sampled_from([0.01, 1, 10]))
    values = np.round(rng.standard_normal((3, length)) * spread, data.draw(st.sampled_from([0, 9])))
    check(
        device,
        laid_out(values.astype(np.float32), data.draw(strategies.layouts)),
        seed=data.draw(st.integers(0, 2**64 - 1)),
        temperature=data.draw(st.sampled_from([1.0, 0.3, 5.0])),
        top_k=data.draw(st.integers(1, length)),
        top_p=data.draw(st.integers(1, 100)) / 100,
        min_p=data.draw(st.sampled_from([0.0, 0.02, 1.0])),
    )
