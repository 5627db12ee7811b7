"""A program that is reused at another size does just what one planned for that size would."""

import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cupyops
from cupyops._core.errors import TooLarge
from cupyops._core.layout import PACK_BYTES, Layout
from cupyops._runtime import programs
from cupyops._runtime.devices import backends
from tests.kernels import problems
from tests.support import specs
from tests.support.arrays import LAYOUTS, assert_same_bits
from tests.support.catalogue import b8, f16, f32, i32, i64
from tests.support.phantom import Call, PhantomBackend, array, phantom_backend
from tests.support.simulator.backend import check_launch


def activity(call, backend):
    """Every allocation, launch and download of a call, to the byte, or its refusal."""
    backend.restart(answer=lambda shape: 0 if shape else 3)
    try:
        call.run(backend)
    except (TooLarge, ValueError, IndexError) as error:
        return [("refused", str(error))]
    return backend.log


def first_activity(call, spec):
    """On a device that has no programs, with the planner seeing plain integers."""
    backend = PhantomBackend(spec)
    with mock.patch.object(programs, "_SELDOM_CHANGING", math.inf):
        log = activity(call, backend)
    del backends[backend.device]
    return log


def resized(value, extents, shift):
    """With each extent replaced, and each array moved by some elements."""
    if isinstance(value, Layout):
        kinds = LAYOUTS if value.shape else ["dense"]
        kind = next(k for k in kinds if array(value.dtype, *value.shape, layout=k) == value)
        moved = array(value.dtype, *map(extents, value.shape), layout=kind)
        return moved.shifted(shift * value.dtype.itemsize)
    if isinstance(value, tuple):
        return tuple(resized(each, extents, shift) for each in value)
    return value


@st.composite
def neighbours(draw, call):
    """The same kind of call, mostly at sizes near enough for its program to serve them."""
    chosen = {}

    def extents(n):
        if n not in chosen:
            near = st.integers(-2, 2).map(lambda k: n + k) | st.just(n + PACK_BYTES)
            chosen[n] = max(0, draw(st.just(n) | near | st.integers(n // 2, 2 * n)))
        return chosen[n]

    shift = draw(st.sampled_from([0, 0, 0, 1, 2, 4]))
    kwargs = {
        name: extents(value) if name in ("length", "num_segments") else resized(value, extents, 0)
        for name, value in call.kwargs.items()
    }
    return Call(call.function, *resized(call.args, extents, shift), **kwargs)


@pytest.mark.parametrize("family", problems.FAMILIES)
@mock.patch.object(programs, "_CHANGES_BEFORE_SPECIALISING", 3)
@settings(max_examples=3 * settings().max_examples)
@given(spec=st.sampled_from([*specs.CARDS, specs.SIM64]), data=st.data())
def test_a_reused_program_equals_a_fresh_plan_and_is_legal(family, spec, data):
    call = data.draw(problems.FAMILIES[family]).call
    for each in data.draw(st.lists(neighbours(call), min_size=10, max_size=10)):
        log = activity(each, phantom_backend(spec))
        assert log == first_activity(each, spec) == activity(each, phantom_backend(spec))
        for _, entry, grid, shared, *_ in filter(lambda event: event[0] == "launch", log):
            check_launch(spec, grid, entry.kernel.block, entry.kernel.cluster, shared)


@pytest.mark.parametrize(("spec", "expected"), [(specs.H100, True), (specs.A100, False)])
def test_launches_after_the_first_are_dependent_where_the_device_can(spec, expected):
    call = Call(cupyops.scatter_add, f16(1000, 128), i64(100_000), 1, deterministic=True)
    launches = [event for event in first_activity(call, spec) if event[0] == "launch"]
    first, *later = [is_dependent for _, _, _, _, _, is_dependent, *_ in launches]
    assert (first, set(later)) == (False, {expected})


CHANGING = {
    "take rows": lambda n: Call(cupyops.take, f32(5000, 64), i64(n), 0),
    "take from a changing table": lambda n: Call(cupyops.take, f16(n, 8), i32(100), 0),
    "take changing rows": lambda n: Call(cupyops.take, f32(100, n), i32(50), 0),
    "a[i, n]": lambda n: Call(cupyops.getitem, f32(64, 2**33), (i64(64), n)),
    "a[:n, i]": lambda n: Call(cupyops.getitem, f32(2**33, 8), (slice(n), i64(4))),
    "a[i, j]": lambda n: Call(cupyops.getitem, f32(257, 257), (i32(n), i32(n))),
    "fill": lambda n: Call(cupyops.take, f32(9), i64(9), mode="fill", fill_value=n / 7),
    "checked": lambda n: Call(cupyops.take, f32(n), i64(n), mode="raise"),
    "a[i] = float": lambda n: Call(cupyops.setitem, f32(10**6), i64(n), n / 7),
    "ordered put": lambda n: Call(cupyops.put, f32(10**6), i64(n), f32(n), deterministic=True),
    "a[mask]": lambda n: Call(cupyops.getitem, f32(n, 3), b8(n)),
    "nonzero": lambda n: Call(cupyops.nonzero, b8(n, 3)),
    "argwhere, padded": lambda n: Call(cupyops.argwhere, f32(7, n), size=n // 2, fill_value=n),
    "repeat": lambda n: Call(cupyops.repeat, f32(n), i64(n)),
    "repeat to a size": lambda n: Call(cupyops.repeat, f32(n, 3), i32(n), 0, size=5 * n),
    "repeat changing rows": lambda n: Call(cupyops.repeat, f32(50, n), i32(50), 0, size=99),
    "repeat evenly": lambda n: Call(cupyops.repeat, f32(100), n),
    "search for more": lambda n: Call(cupyops.searchsorted, f32(1000), f32(n)),
    "search a changing table": lambda n: Call(cupyops.digitize, f32(2**24), f32(n)),
    "add rows": lambda n: Call(cupyops.scatter_add, f32(5000, 64), i64(n), f32(n, 64)),
    "add changing rows": lambda n: Call(cupyops.scatter_add, f32(50, n), i64(99), f32(99, n)),
    "add to a grid": lambda n: Call(cupyops.scatter_add, f32(257, 257), (i32(n), i32(n)), f32(n)),
    "add to a changing target": lambda n: Call(cupyops.scatter_add, f32(n), i32(3 * n), 1.0),
    "ordered add": lambda n: Call(cupyops.add.at, f32(n, 8), i32(n), f32(n, 8), deterministic=True),
    "bincount": lambda n: Call(cupyops.bincount, i64(n), minlength=n // 3),
    "segments": lambda n: Call(cupyops.segment_reduce, f32(n, 16), offsets=i64(n // 7 + 2)),
    "variance by ids": lambda n: Call(
        cupyops.segment_reduce, f32(n), ids=i32(n), num_segments=n // 99, reduce="var"
    ),
    "statistics of rows": lambda n: Call(
        cupyops.segment_reduce, f32(n, 64), ids=i32(n), num_segments=50, reduce=("std", "median")
    ),
    "bags": lambda n: Call(cupyops.gather_reduce, f16(999, 64), i64(n), i64(65)),
    "regions of more rows": lambda n: Call(cupyops.ndimage.mean, f32(n, 99), i32(n, 99), i32(999)),
    "more regions": lambda n: Call(cupyops.ndimage.minimum, f32(500, 500), i32(500, 500), i64(n)),
    "isin": lambda n: Call(cupyops.isin, i64(n), i64(n // 9)),
    "unique": lambda n: Call(cupyops.unique, i32(n), return_inverse=True),
    "unique rows": lambda n: Call(cupyops.unique, f32(n, 3), axis=0),
    "bags of one length": lambda n: Call(cupyops.gather_reduce, f16(999, 64), i64(n, 20)),
    "edges": lambda n: Call(cupyops.gather_scatter, f32(n // 9, 64), i64(n), f32(n, 64), i64(n)),
    "histogram": lambda n: Call(cupyops.histogram, f32(n), 100, (-n, n / 7), weights=f32(n)),
    "histogram of more bins": lambda n: Call(cupyops.histogram, i32(10**7), n),
    "histogram2d": lambda n: Call(cupyops.histogram2d, f32(n), f32(n), 300, [(0, 1), None]),
    "top_k of more rows": lambda n: Call(cupyops.top_k, f32(n, 5000), 10),
    "top_k of longer rows": lambda n: Call(cupyops.top_k, f16(8, n + 9), 10),
    "top_k of more": lambda n: Call(cupyops.top_k, f32(4, 2**33), n),
    "argpartition": lambda n: Call(cupyops.argpartition, f32(3, n), n // 2),
    "quantile": lambda n: Call(cupyops.quantile, f32(n), 1 / n),
    "argmin of more rows": lambda n: Call(cupyops.argmin, f32(n, 64), 1),
    "argmax of longer rows": lambda n: Call(cupyops.argmax, f16(8, n), 1),
    "argmax of columns": lambda n: Call(cupyops.argmax, f32(n, 40), 0),
    "sample more rows": lambda n: Call(cupyops.sample, f16(n, 50257), temperature=n / 7, seed=n),
    "sample longer rows": lambda n: Call(
        cupyops.sample, f32(8, n), top_k=n // 9, top_p=9 / n, seed=0
    ),
    "softmax of more rows": lambda n: Call(cupyops.softmax, f32(n, 128), -1),
    "softmax of longer rows": lambda n: Call(cupyops.softmax, f32(32, 1, n), -1),
    "softmax of columns": lambda n: Call(cupyops.softmax, f32(n, 40), 0),
    "cross entropy": lambda n: Call(cupyops.cross_entropy, f16(n, 50257), i64(n)),
}


@pytest.fixture
def traces(monkeypatch):
    calls, trace = [], programs._trace
    monkeypatch.setattr(programs, "_trace", lambda *args: calls.append(args) or trace(*args))
    return calls


@pytest.mark.parametrize("start", [300, 30_000, 3_000_000, 2**31 - 2**24 - 3500])
@pytest.mark.parametrize("name", CHANGING)
def test_few_programs_serve_a_changing_size(name, start, traces):
    backend, sizes = PhantomBackend(specs.H100), range(start, start + 7 * 1000, 7)
    logs = [activity(CHANGING[name](n), backend) for n in sizes]
    assert len(traces) <= len(sizes) // 10
    for n, log in list(zip(sizes, logs, strict=True))[::91]:
        assert log == first_activity(CHANGING[name](n), specs.H100)


@pytest.mark.parametrize("name", ["take rows", "add rows", "a[mask]", "softmax of longer rows"])
def test_the_first_program_serves_a_nearby_size(name, traces):
    backend = PhantomBackend(specs.H100)
    activity(CHANGING[name](3000), backend)
    first = len(traces)
    activity(CHANGING[name](2992), backend)
    assert len(traces) == first > 0


def test_a_program_whose_sizes_change_often_is_specialised_once(traces):
    backend = PhantomBackend(specs.H100)
    for n in range(3000, 3000 + 3 * programs._CHANGES_BEFORE_SPECIALISING):
        activity(CHANGING["take rows"](30 * n), backend)
    (_, general), (_, specialised) = traces
    assert len(specialised) == 1 < len(general)


def test_sizes_that_change_only_between_long_runs_need_one_trace(traces):
    backend = PhantomBackend(specs.H100)
    for n in np.repeat(range(90_000, 90_006), programs._CHANGES_BEFORE_SPECIALISING + 5).tolist():
        activity(CHANGING["take rows"](n), backend)
    assert len(traces) == 1


def test_values_are_right_as_sizes_and_alignments_change(kernels, traces):
    rng = np.random.default_rng(0)
    table, rows = rng.integers(0, 9, (50, 8)).astype(np.float32), rng.integers(0, 50, 400)
    on_device, indices, steps = kernels.put(table), kernels.put(rows), range(100, 160)
    for n in steps:
        i, expected = indices[n % 5 : n], np.zeros_like(table)
        picked, total = cupyops.take(on_device, i, axis=0), kernels.put(expected)
        cupyops.scatter_add(total, i, picked)
        np.add.at(expected, rows[n % 5 : n], table[rows[n % 5 : n]])
        assert_same_bits(kernels.get(total), expected)
        assert_same_bits(kernels.get(cupyops.bincount(i)), np.bincount(rows[n % 5 : n]))
        kept = cupyops.getitem(indices[:n], kernels.put(rows[:n] < n % 50))
        assert_same_bits(kernels.get(kept), rows[:n][rows[:n] < n % 50])
    assert len(traces) < len(steps)
