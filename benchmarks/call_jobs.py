"""Measures, in a worker process, the time that the host spends on one call."""

import operator
import random
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from itertools import islice, repeat
from typing import Any

import cupy as cp
import numpy as np
from cupyx.scipy import special

import cupyops

from . import jobs, timing
from .agreement import mismatch
from .libraries import bind
from .report import INSTALLED, failure
from .workload import CUPY, OURS, Workload

# A round's launches fit the GPU's queue many times over, so the host never waits for room in it.
_CALLS = 32
_ROUNDS = 41
_LEAD_IN = 4  # untimed calls that start a round
_TOLERANCE = 1e-4

_SIDE = 64
_SIZES = range(4_096, 20_480)
_unseen = iter(random.Random(0).sample(_SIZES, len(_SIZES)))  # shared by all rows and both sides

Spelling = Callable[[int], Any]  # takes n, and returns the array that it made or changed


def _spellings() -> dict[str, Spelling]:
    """The rows of `table.HOST_TARGETS`, on arrays that are new but always hold the same values."""
    rng = np.random.default_rng(0)
    a = cp.array(rng.standard_normal((_SIDE, _SIDE), np.float32))
    few = cp.array(rng.integers(_SIDE, size=_SIDE))
    rows = cp.array(rng.standard_normal((_SIDE, _SIDE), np.float32))
    later_rows = rows[1:]
    mask = cp.array(rng.random((_SIDE, _SIDE)) < 0.5)
    table = cp.array(rng.standard_normal((5_000, _SIDE), np.float32))
    i = cp.array(rng.integers(len(table), size=_SIZES.stop))
    x = cp.array(rng.standard_normal((_SIZES.stop, _SIDE), np.float32))
    u = x[:, 0].copy()

    def assign(_: int) -> cp.ndarray:
        a[few, 0] = 1
        return a

    def assign_rows(_: int) -> cp.ndarray:
        a[1:] = later_rows
        return a

    def add_rows(_: int) -> cp.ndarray:
        cp.add.at(a, few, rows)
        return a

    def add_n_rows(n: int) -> cp.ndarray:
        cp.add.at(table, i[:n], x[:n])
        return table

    return {
        "a[1:-1, 2:]": lambda _: a[1:-1, 2:],
        "a[i]": lambda _: a[few],
        "a[i, 0]": lambda _: a[few, 0],
        "a[i, 0] = 1": assign,
        "add.at(a, i, v)": add_rows,
        "a[mask]": lambda _: a[mask],
        "a[i[:n]]": lambda n: table[i[:n]],
        "add.at(a, i[:n], v[:n])": add_n_rows,
        "softmax(x[:n], -1)": lambda n: special.softmax(x[:n], -1),
        "bincount(i[:n])": lambda n: cp.bincount(i[:n]),
        "a + b": lambda _: a + rows,
        "u[:n] + u[:n]": lambda n: u[:n] + u[:n],
        "a * 2.0": lambda _: a * 2.0,
        "a > 0.0": lambda _: a > 0.0,
        "a += b": lambda _: operator.iadd(a, rows),
        "exp(a)": lambda _: cp.exp(a),
        "where(m, a, b)": lambda _: cp.where(mask, a, rows),
        "a.copy()": lambda _: a.copy(),
        "a.astype(float64)": lambda _: a.astype(np.float64),
        "a[1:] = b": assign_rows,
        "a.sum()": lambda _: a.sum(),
        "a.sum(0)": lambda _: a.sum(0),
        "a.mean(1)": lambda _: a.mean(1),
        "a.std(0)": lambda _: a.std(0),
        "m.any()": lambda _: mask.any(),
        "norm(a)": lambda _: cp.linalg.norm(a),
        "a.cumsum(1)": lambda _: a.cumsum(1),
        "argsort(a)": lambda _: cp.argsort(a),
        "concatenate((a, b))": lambda _: cp.concatenate((a, rows)),
        "stack((a, b))": lambda _: cp.stack((a, rows)),
        "roll(a, 1, 0)": lambda _: cp.roll(a, 1, 0),
    }


def _round(call: Callable[..., Any], arguments: Iterable[tuple[Any, ...]]) -> float:
    """Microseconds a call. The clock starts on an idle GPU, and stops without waiting for it."""
    chosen = list(islice(arguments, _LEAD_IN + _CALLS))
    if len(chosen) < _LEAD_IN + _CALLS:
        raise RuntimeError("this process has used every size")
    lead_in, timed = chosen[:_LEAD_IN], chosen[_LEAD_IN:]
    for each in lead_in:
        call(*each)
    cp.cuda.runtime.deviceSynchronize()
    began = time.perf_counter()
    for each in timed:
        call(*each)
    spent = time.perf_counter() - began
    cp.cuda.runtime.deviceSynchronize()
    return round(1e6 * spent / _CALLS, 3)


def _interleaved(sides: Sequence[str], one_round: Callable[[str], float]) -> dict[str, Any]:
    samples: dict[str, list[float]] = {side: [] for side in sides}
    for number in range(_ROUNDS):
        for side in reversed(sides) if number % 2 else sides:
            samples[side].append(one_round(side))
    return {"us": {side: statistics.median(samples[side]) for side in sides}, "samples": samples}


def spelled(name: str) -> dict[str, Any]:
    """A call in CuPy's spelling, without and with `install()`."""
    contexts = {CUPY: nullcontext, INSTALLED: cupyops.install}
    calls, results = {side: _spellings()[name] for side in contexts}, []
    for side, context in contexts.items():
        with context():  # a size above all the timed ones, which also fills the memory pool
            results.append([cp.asnumpy(calls[side](_SIZES.stop))])

    def one_round(side: str) -> float:
        with contexts[side]():
            return _round(calls[side], zip(_unseen) if "[:n]" in name else repeat((0,)))

    return _interleaved(list(contexts), one_round) | {"failure": mismatch(*results, _TOLERANCE)}


def direct(work: Workload, libraries: Sequence[str]) -> dict[str, Any]:
    """Each library's own function, on a shape that repeats."""
    case, wrong = jobs.case_of(work), None
    if OURS in libraries:
        error = timing.measure(case, OURS, 0).error
        wrong = failure({"right": error <= 1, "error": f"{error:.3g}"})
    calls = {each: bind(each, work, case.arrays) for each in libraries}
    times = _interleaved(libraries, lambda each: _round(calls[each], repeat(())))
    return times | {"failure": wrong}
