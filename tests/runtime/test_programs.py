"""A program that is reused at another size does just what one planned for that size would."""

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
from tests.support import specs
from tests.support.arrays import LAYOUTS, assert_same_bits
from tests.support.calls import CALLS as EXAMPLES
from tests.support.catalogue import enlarged, gathered
from tests.support.phantom import (
    Call,
    PhantomBackend,
    array,
    f16,
    i64,
    phantom_backend,
)
from tests.support.simulator.backend import check_launch

PROBLEMS, CHANGING = gathered("PROBLEMS"), gathered("CHANGING")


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


@pytest.mark.parametrize("family", PROBLEMS)
@mock.patch.object(programs, "_CHANGES_BEFORE_SPECIALISING", 3)
@settings(max_examples=3 * settings().max_examples)
@given(spec=st.sampled_from([*specs.CARDS, specs.SIM64]), data=st.data())
def test_a_reused_program_equals_a_fresh_plan_and_is_legal(family, spec, data):
    call = data.draw(PROBLEMS[family]).call
    for each in data.draw(st.lists(neighbours(call), min_size=10, max_size=10)):
        log = activity(each, phantom_backend(spec))
        assert log == first_activity(each, spec) == activity(each, phantom_backend(spec))
        for _, entry, grid, shared, *_ in filter(lambda event: event[0] == "launch", log):
            check_launch(spec, grid, entry.kernel.block, entry.kernel.cluster, shared)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_examples_programs_equal_fresh_plans_as_it_grows(name):
    backend = PhantomBackend(specs.H100)
    for factor in (1, 2, 3, 1000, 1001, 1008, 2**20):
        call = enlarged(EXAMPLES[name], factor)
        log = activity(call, backend)
        assert log == first_activity(call, specs.H100)
        assert "launch" in [event[0] for event in log]


@pytest.mark.parametrize(("spec", "expected"), [(specs.H100, True), (specs.A100, False)])
def test_launches_after_the_first_are_dependent_where_the_device_can(spec, expected):
    call = Call(cupyops.scatter_add, f16(1000, 128), i64(100_000), 1, deterministic=True)
    launches = [event for event in first_activity(call, spec) if event[0] == "launch"]
    first, *later = [is_dependent for _, _, _, _, _, is_dependent, *_ in launches]
    assert (first, set(later)) == (False, {expected})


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
def test_the_second_program_serves_a_nearby_size(name, traces):
    backend = PhantomBackend(specs.H100)
    activity(CHANGING[name](2984), backend)
    assert not any(symbolic for _, symbolic in traces)
    activity(CHANGING[name](3000), backend)
    first = len(traces)
    activity(CHANGING[name](2992), backend)
    assert len(traces) == first > 0


def test_a_program_whose_sizes_change_often_is_specialised_once(traces):
    backend = PhantomBackend(specs.H100)
    for n in range(3000, 3000 + 3 * programs._CHANGES_BEFORE_SPECIALISING):
        activity(CHANGING["take rows"](30 * n), backend)
    _, (_, general), (_, specialised) = traces
    assert len(specialised) == 1 < len(general)


def test_sizes_that_change_only_between_long_runs_are_not_specialised_for(traces):
    backend = PhantomBackend(specs.H100)
    for n in np.repeat(range(90_000, 90_006), programs._CHANGES_BEFORE_SPECIALISING + 5).tolist():
        activity(CHANGING["take rows"](n), backend)
    assert len(traces) == 2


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
