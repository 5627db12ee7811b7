"""The arguments of `sample`: shapes, dtypes, settings for each row, seeds and bad input."""

import numpy as np
import pytest

import cupyops
from cupyops._host.sampling import philox
from cupyops._runtime.source import pack
from tests.support import specs
from tests.support.arrays import laid_out
from tests.support.guards import Guarded, assert_result, late_error, synchronisations
from tests.support.phantom import Call, array

inf, nan = np.inf, np.nan
both_lengths = pytest.mark.parametrize("length", [40, 1300])


def logits_of(*shape):
    return 2 * np.random.default_rng(0).standard_normal(shape, np.float32)


def test_philox_gives_the_known_answers_of_random123():
    def first_words(key, low, high):
        return int(philox(key, np.array([low], np.uint64), high)[0])

    ones = 2**64 - 1
    assert first_words(0, 0, 0) == 0xE169C58D_6627E8D5
    assert first_words(ones, ones, ones) == 0x41C83B0E_408F276D
    assert (
        first_words(0x299F31D0_A4093822, 0x85A308D3_243F6A88, 0x03707344_13198A2E)
        == 0x94FDCCEB_D16CFE09
    )


@pytest.mark.parametrize("shape", [(5,), (2, 3, 5), (4, 1), (0, 5), (3, 0), (0, 0)], ids=str)
def test_shapes(device, shape):
    logits = laid_out(logits_of(*shape), "fortran")
    classes, logprobs = cupyops.sample(device.put(logits), temperature=0, return_logprobs=True)
    expected = logits.argmax(-1) if shape[-1] else np.full(shape[:-1], -1)
    assert_result(device, classes, expected)
    np.testing.assert_array_equal(
        device.get(logprobs), np.where(expected < 0, nan, 0).astype("f4"), strict=True
    )


def test_integer_logits(device):
    logits = np.random.default_rng(1).integers(-3, 4, (50, 9), np.int16)
    expected = cupyops.sample(logits.astype(np.float32), seed=3)
    assert_result(device, cupyops.sample(device.put(logits), seed=3), expected)


@pytest.mark.parametrize(
    ("length", "top_p", "kept"), [(10, 0.5, 5), (100, 0.07, 7), (1300, 0.07, 91)]
)
def test_top_p_that_equal_classes_reach_exactly(device, length, top_p, kept):
    logits = device.put(np.zeros((4, length), np.float32))
    classes, logprobs = cupyops.sample(logits, top_p=top_p, seed=0, return_logprobs=True)
    assert device.get(classes).max() < kept
    np.testing.assert_allclose(device.get(logprobs), -np.log(kept), rtol=1e-6)


@both_lengths
def test_extreme_temperatures(device, length):
    logits = logits_of(40, length)
    logits[:, 3:] = -inf
    assert_result(device, cupyops.sample(device.put(logits), temperature=1e-300), logits.argmax(1))
    classes, logprobs = cupyops.sample(
        device.put(logits), temperature=inf, seed=0, return_logprobs=True
    )
    assert set(device.get(classes)) == {0, 1, 2}
    np.testing.assert_allclose(device.get(logprobs), -np.log(3), rtol=1e-6)


PER_ROW = {
    "temperature": np.array([0, 0.5, 1, 2, 1, 1], np.float16),
    "top_k": np.array([5, 1, 40, 7, 30, 40], np.int32),
    "top_p": np.array([1, 0.5, 0.75, 1, 0.25, 1], np.float32),
    "min_p": np.array([0, 0, 0.125, 0.25, 0, 1]),
}


@both_lengths
@pytest.mark.parametrize("on_host", [False, True])
def test_each_row_may_have_its_own_settings(device, length, on_host):
    logits, put = logits_of(6, length), np.ndarray.tolist if on_host else device.put
    settings = {name: put(laid_out(values, "stepped")) for name, values in PER_ROW.items()}
    results = cupyops.sample(device.put(logits), seed=8, return_logprobs=True, **settings)
    classes, logprobs = map(device.get, results)
    for row in range(6):
        scalars = {name: values[row] for name, values in PER_ROW.items()}
        expected = cupyops.sample(logits, seed=8, return_logprobs=True, **scalars)
        assert classes[row] == expected[0][row]
        assert abs(logprobs[row] - expected[1][row]) < 1e-5


@both_lengths
def test_bad_settings_on_the_device_are_clamped_and_reported(kernels, length):
    logits = logits_of(6, length)
    wild_and_clamped = {
        "temperature": ([-1, nan, 1, 1, 1, 1], [0, 0, 1, 1, 1, 1]),
        "top_k": ([9, 9, -3, 2**31 - 1, 9, 9], [9, 9, length, length, 9, 9]),
        "top_p": ([1, 1, 1, 7, -1, 1], [1, 1, 1, 1, 1e-30, 1]),
        "min_p": ([0, 0, 0, -1, nan, 5], [0, 0, 0, 0, 0, 1]),
    }
    wild = {
        name: kernels.put(np.array(values, PER_ROW[name].dtype))
        for name, (values, _) in wild_and_clamped.items()
    }
    clamped = {name: values for name, (_, values) in wild_and_clamped.items()}
    with late_error(ValueError, "temperature|top_k|top_p|min_p"):
        results = cupyops.sample(kernels.put(logits), seed=9, return_logprobs=True, **wild)
    expected = cupyops.sample(logits, seed=9, return_logprobs=True, **clamped)
    assert_result(kernels, results[0], expected[0])
    np.testing.assert_allclose(kernels.get(results[1]), expected[1], atol=1e-5)


# ---- Seeds ----


@both_lengths
def test_a_seed_array_is_advanced_by_each_call(device, length):
    logits, start = logits_of(30, length), np.array([2**63 + 5, 2**32 - 1], np.uint64)
    seed, on_host = Guarded(device, start, "reversed"), start.copy()
    draws = [device.get(cupyops.sample(device.put(logits), seed=seed.array)) for _ in range(2)]
    assert [each.tolist() for each in draws] == [
        cupyops.sample(logits, seed=on_host).tolist() for _ in range(2)
    ]
    assert draws[0].tolist() != draws[1].tolist()
    cupyops.sample(device.put(logits[:0]), seed=seed.array)
    seed.assert_holds(start + np.array([0, 3], np.uint64))


def test_an_integer_seed_is_offset_zero_and_none_is_fresh(device):
    logits = device.put(logits_of(200, 40))

    def draw(seed):
        return device.get(cupyops.sample(logits, seed=seed)).tolist()

    assert draw(5) == draw(np.int8(5)) == draw(device.put(np.array([5, 0], np.uint64))) != draw(6)
    assert draw(None) != draw(None)


def test_no_call_waits_and_explain_leaves_the_seed(sim):
    seed, logits = Guarded(sim, np.array([1, 2], np.uint64)), sim.put(logits_of(3, 1300))
    with synchronisations(sim, 0):
        cupyops.sample(logits, top_k=5, top_p=0.5)
    cupyops.explain(cupyops.sample, logits, seed=seed.array)
    seed.assert_unchanged()


@both_lengths
def test_a_graph_draws_anew_at_each_replay_and_refuses_fresh_entropy(gpu, length):
    import cupy

    logits, on_host = logits_of(30, length), np.array([3, 0], np.uint64)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        on_device, seed = cupy.array(logits), cupy.array(on_host)
        stream.begin_capture()
        try:
            with pytest.raises(RuntimeError, match="seed=None cannot be captured"):
                cupyops.sample(on_device)
            classes = cupyops.sample(on_device, top_k=[20] * 30, seed=seed)
        finally:
            graph = stream.end_capture()
        for _ in range(3):
            graph.launch()
            assert classes.get().tolist() == cupyops.sample(logits, top_k=20, seed=on_host).tolist()


@pytest.mark.parametrize("shape", [(300, 20_000), (2, 3_000_000)], ids=str)
def test_the_order_of_atomics_changes_nothing(gpu, shape):
    logits = gpu.put(logits_of(*shape))
    runs = [cupyops.sample(logits, top_p=0.9, seed=1, return_logprobs=True) for _ in range(10)]
    assert len({b"".join(each.get().tobytes() for each in run) for run in runs}) == 1


# ---- Bad input ----


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"temperature": -0.1}, ValueError, "temperature must be at least 0, not -0.1"),
        ({"temperature": nan}, ValueError, "temperature must be at least 0"),
        ({"temperature": [1, -1, 1]}, ValueError, "temperature must be at least 0, not -1"),
        ({"temperature": 1j}, TypeError, "temperature must be real"),
        ({"temperature": "1"}, TypeError, "temperature has the unsupported dtype"),
        ({"top_k": -1}, ValueError, "top_k must be .*-1"),
        ({"top_k": 2.0}, TypeError, "top_k must be an integer"),
        ({"top_k": True}, TypeError, "top_k must be an integer"),
        ({"top_p": 0}, ValueError, r"top_p must be in the range \(0, 1\]"),
        ({"top_p": 1.01}, ValueError, r"top_p must be in the range \(0, 1\]"),
        ({"min_p": -0.5}, ValueError, r"min_p must be in the range \[0, 1\]"),
        ({"top_p": [0.5] * 5}, ValueError, r"top_p has shape \(5,\).* shape \(3,\)"),
        ({"top_k": [[1]] * 3}, ValueError, r"top_k has shape \(3, 1\)"),
        ({"return_logprobs": "no"}, TypeError, "return_logprobs must be"),
        ({"seed": -1}, ValueError, "seed must be in"),
        ({"seed": 2**64}, ValueError, "seed must be in"),
        ({"seed": 1.5}, TypeError, "seed must be None, an integer or"),
        ({"seed": [1, 2]}, TypeError, "seed must be None, an integer or"),
    ],
)
def test_bad_settings_are_named_and_leave_the_seed(device, options, error, message):
    seed = Guarded(device, np.array([1, 2], np.uint64))
    with pytest.raises(error, match=message):
        cupyops.sample(device.put(logits_of(3, 5)), **{"seed": seed.array} | options)
    seed.assert_unchanged()


@pytest.mark.parametrize("top_k", [0, 6, 10**30])
def test_a_top_k_of_zero_or_above_the_classes_is_no_limit(device, top_k):
    logits = device.put(logits_of(50, 5))
    expected = device.get(cupyops.sample(logits, top_k=5, seed=3))
    assert_result(device, cupyops.sample(logits, top_k=top_k, seed=3), expected)


def test_bad_arrays(device):
    logits = device.put(logits_of(3, 5))
    for main, seed, error, message in [
        (device.put(np.float32(1)), np.zeros(2, np.uint64), ValueError, "at least one axis"),
        (device.put(np.ones(3, complex)), np.zeros(2, np.uint64), TypeError, "logits must be real"),
        (logits, np.zeros(2, np.int64), TypeError, "seed must be uint64"),
        (logits, np.zeros(3, np.uint64), ValueError, r"\[seed, offset\]"),
        (logits, np.broadcast_to(np.zeros(1, np.uint64), 2), ValueError, "seed is broadcast"),
    ]:
        with pytest.raises(error, match=message):
            cupyops.sample(main, seed=device.put(seed))


# ---- Plans ----


@pytest.mark.parametrize("spec", specs.CARDS, ids=lambda spec: spec.name)
def test_scratch_is_under_a_tenth_of_the_input(spec):
    for rows in (1, 64, 5000):
        for length in (1, 100, 513, 1025, 50_257, 2**18 + 1, 2**33):
            call = Call(cupyops.sample, array("f2", rows, length), top_k=1, top_p=0.5, seed=0)
            assert call.on(spec).scratch < 0.1 * 2 * rows * length


def test_few_kernels_serve_every_size_and_setting():
    calls = [
        Call(cupyops.sample, array("f4", rows, length), top_k=1 + length // 2, top_p=1 / rows)
        for rows in (1, 7, 4096)
        for length in (1, 5, 64, 511, 513, 3000, 50_257, 152_064)
    ]
    assert len({pack(each).entry for call in calls for each in call.on(specs.H100).launches}) <= 6
