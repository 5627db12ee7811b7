"""Trains a float16 table that maps tokens to classes, with take, softmax and scatter_add."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cupyops._ops.indexing import take
from cupyops._ops.scatter.updates import scatter_add
from cupyops._ops.softmax import softmax
from cupyops._tools.info import device_info
from cupyops._tools.synchronize import synchronize

_STEPS = 20
_RATE = 0.25
_SAMPLES_PER_TOKEN = 4
_ROUNDING = 2.0**-11  # of one float16 operation, relative
_TINY = 2.0**-24  # the least float16


def demo() -> int:
    """Print the run. Returns the exit status: 0 if it learned and agrees with NumPy."""
    info = device_info()
    xp: Any = np
    if info["problem"]:
        print(f"{info['problem']}\nRunning on the host path (NumPy), at a small size.\n")
        vocabulary, classes = 512, 64
    else:
        import cupy

        xp = cupy
        print(f"Running on {info['device']['name']}.\n")
        vocabulary, classes = 16384, 256

    rng = np.random.default_rng(0)
    drawn = rng.integers(0, vocabulary, _SAMPLES_PER_TOKEN * vocabulary)
    labels = rng.integers(0, classes, vocabulary)[drawn]
    tokens = xp.asarray(drawn)
    truth = xp.asarray(labels[:, None] == np.arange(classes))
    table = xp.zeros((vocabulary, classes), np.float16)

    print(f"Training a float16 {table.shape} table on {tokens.size:,} tokens:")
    losses = []
    for step in range(1, _STEPS + 1):
        before = table.copy()
        logits = take(table, tokens, axis=0)
        probabilities = softmax(logits, axis=-1)
        update = _RATE * (truth - probabilities)
        scatter_add(table, tokens, update)
        likelihood = (probabilities * truth).sum(axis=-1, dtype=np.float32)
        losses.append(float(-xp.log(likelihood).mean()))
        if step == 1 or step % 5 == 0:
            print(f"  step {step:2}  loss {losses[-1]:.3f}")

    arrays = (before, logits, probabilities, update, table)
    checks = _check(drawn, *[each if xp is np else each.get() for each in arrays])
    checks["the loss fell"] = losses[-1] < losses[0] / 2
    print("\nThe last step, against NumPy in float64:")
    for name, passed in checks.items():
        print(f"  {name}: {'ok' if passed else 'FAILED'}")
    if xp is not np:
        _print_times(xp, table, tokens, logits, update)
    synchronize()
    return int(not all(checks.values()))


def _check(tokens: NDArray[Any], *arrays: NDArray[Any]) -> dict[str, bool]:
    before, logits, probabilities, update, after = (each.astype(np.float64) for each in arrays)
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    softmax = powers / powers.sum(axis=-1, keepdims=True)
    total, magnitude = before.copy(), np.abs(before)
    np.add.at(total, tokens, update)
    np.add.at(magnitude, tokens, np.abs(update))
    additions = np.bincount(tokens, minlength=len(before))[:, None]  # each may round
    return {
        "take": np.array_equal(logits, before[tokens]),
        "softmax": np.allclose(probabilities, softmax, rtol=2 * _ROUNDING, atol=_TINY),
        "scatter_add": bool((abs(after - total) <= additions * _ROUNDING * magnitude).all()),
    }


def _print_times(cupy: Any, table: Any, tokens: Any, logits: Any, update: Any) -> None:
    from cupyx.scipy import special

    def microseconds(function: Callable[..., Any], *arguments: Any, repeats: int = 20) -> float:
        function(*arguments)  # compiles
        synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            function(*arguments)
        synchronize()
        return (time.perf_counter() - start) / repeats * 1e6

    print(f"\n{'Microseconds a call':20}{'CuPy':>9}{'cupyops':>9}{'ratio':>8}")
    for name, theirs, ours, arguments in (
        ("take", cupy.take, take, (table, tokens, 0)),
        ("softmax", special.softmax, softmax, (logits, -1)),
        ("scatter_add", cupy.add.at, scatter_add, (table, tokens, update)),
    ):
        try:
            slow = microseconds(theirs, *arguments)
        except (TypeError, RuntimeError, cupy.cuda.compiler.CompileException):
            slow = float("nan")  # CuPy has no float16 atomics on AMD
        fast = microseconds(ours, *arguments)
        print(f"  {name:18}{slow:9.0f}{fast:9.0f}{slow / fast:7.1f}x")
