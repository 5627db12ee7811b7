"""Draws fit the exact probabilities, by a test that biased samplers fail."""

import numpy as np
import pytest

import cupyops
from tests.sampling.distributions import SIGNIFICANCE, draws_from, fit, probabilities
from tests.support.huge import BEYOND_32_BITS, large_gpu  # noqa: F401

DRAWS = 20_000
ROW = np.array([1, -1, 2, 0, 1, 0.5, 1, -np.inf, 2, -0.5, 1], np.float32)  # four ties at 1
FILTERS = {
    "plain": {},
    "temperature": {"temperature": 1.7},
    "top_k": {"top_k": 8},
    "top_k among ties": {"top_k": 4},
    "top_p": {"top_p": 0.95},
    "top_p among ties": {"top_p": 0.7},
    "min_p": {"min_p": 0.2},
    "all": {"temperature": 2.0, "top_k": 9, "top_p": 0.9, "min_p": 0.4},
}
every_filter = pytest.mark.parametrize("name", FILTERS)


def drifting_row(length):
    """The first class has half the mass. In float32, adding any other's to it changes nothing."""
    row = np.zeros(length, np.float32)
    row[0] = np.log(length)
    return row


@every_filter
def test_short_rows(device, name):
    draws = draws_from(device, ROW, DRAWS, seed=1, **FILTERS[name])
    assert fit(draws, probabilities(ROW, **FILTERS[name])) > SIGNIFICANCE


@every_filter
def test_long_rows(device, name):
    """The same classes, each in another part of a long row."""
    row = np.full(1201, -np.inf, np.float32)
    row[::120] = ROW
    draws = draws_from(device, row, DRAWS if device.is_gpu else 300, seed=2, **FILTERS[name])
    assert fit(draws, probabilities(row, **FILTERS[name])) > SIGNIFICANCE


@pytest.mark.parametrize("settings", [{}, {"top_k": 50}, {"top_k": 5000}, {"top_p": 0.9}], ids=str)
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_vocabulary(gpu, settings, dtype):
    row = (3 * np.random.default_rng(0).standard_normal(50_257)).astype(dtype)
    draws = draws_from(gpu, row, 100_000, seed=0, **settings)
    assert fit(draws, probabilities(row, **settings), bins=500) > SIGNIFICANCE


def test_successive_offsets_are_independent(device):
    seed, logits = device.put(np.array([7, 0], np.uint64)), device.put(np.zeros((2000, 4), "f4"))
    first, second = (device.get(cupyops.sample(logits, seed=seed)) for _ in range(2))
    assert fit(4 * first + second, np.full(16, 1 / 16)) > SIGNIFICANCE
    assert fit(4 * first[::2] + first[1::2], np.full(16, 1 / 16)) > SIGNIFICANCE


@pytest.mark.parametrize("top_p", [None, 0.75])
def test_rows_on_which_a_float32_running_sum_drifts(gpu, top_p):
    row = drifting_row(2**25)
    expected = np.exp(row.astype(np.float64))
    if top_p:
        expected[np.searchsorted(np.cumsum(expected), top_p * expected.sum()) + 1 :] = 0
    draws = draws_from(gpu, row, 600, seed=4, top_p=top_p)
    assert fit(draws, expected / expected.sum()) > SIGNIFICANCE


def test_a_long_rows_mass_does_not_drift(device):
    row = drifting_row(2**18 + 5)
    row[1:] -= 0.1  # no longer near a power of two, so each step of a float32 sum rounds
    masses, running = np.exp(row.astype(np.float64)), np.cumsum(np.exp(row - row[0]))
    assert abs(running[-1] * masses[0] / masses.sum() - 1) > 1e-4
    drawn, logprob = map(device.get, cupyops.sample(device.put(row), seed=5, return_logprobs=True))
    assert abs(logprob - np.log(masses[drawn] / masses.sum())) < 3e-6


@pytest.mark.gpu
@pytest.mark.xdist_group("huge")
@pytest.mark.usefixtures("large_gpu")
def test_a_row_beyond_32_bits():
    import cupy

    row = cupy.zeros(BEYOND_32_BITS, np.float16)
    classes, logprob = cupyops.sample(row, seed=0, return_logprobs=True)
    assert abs(float(logprob) + np.log(BEYOND_32_BITS)) < 1e-5
    assert 0 <= int(classes) < BEYOND_32_BITS
    row[-3:] = 1
    draws = {int(cupyops.sample(row, top_k=3, top_p=0.6, seed=seed)) for seed in range(12)}
    assert draws == {BEYOND_32_BITS - 3, BEYOND_32_BITS - 2}


# ---- The test has power ----


def by_inverse_cdf(masses, count, dtype=np.float64):
    running = np.cumsum(masses.astype(dtype))
    return np.searchsorted(running, np.random.default_rng(6).random(count) * running[-1], "right")


@pytest.mark.parametrize(
    ("name", "mistake"),
    [
        ("plain", {"temperature": 1.1}),
        ("top_k", {"top_k": 7}),
        ("top_k among ties", {"top_k": 6}),  # keeps every tie
        ("top_p", {"top_p": 0.92}),  # drops the class that reaches it
        ("top_p among ties", {"top_p": 0.85}),
        ("min_p", {"min_p": 0.25}),
    ],
)
def test_a_biased_sampler_fails(name, mistake):
    expected = probabilities(ROW, **FILTERS[name])
    assert fit(by_inverse_cdf(expected, DRAWS), expected) > SIGNIFICANCE
    assert fit(by_inverse_cdf(probabilities(ROW, **mistake), DRAWS), expected) < SIGNIFICANCE


def test_a_sampler_that_keeps_the_last_ties_fails():
    mirrored = probabilities(ROW[::-1], top_k=4)[::-1]
    assert fit(by_inverse_cdf(mirrored, DRAWS), probabilities(ROW, top_k=4)) < SIGNIFICANCE


def test_a_float32_running_sum_fails():
    row = drifting_row(2**25)
    expected = np.exp(row.astype(np.float64))
    expected /= expected.sum()
    assert fit(by_inverse_cdf(expected, 600, np.float32), expected) < SIGNIFICANCE
