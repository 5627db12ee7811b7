"""What a contributor may write in an operation either works or fails with advice."""

import copyreg
import gc
import logging
import math
import weakref
from contextlib import suppress

import numpy as np
import pytest

import cupyops
from cupyops._core.dtypes import FLOAT32, INT64
from cupyops._core.errors import TracingError, bad_value
from cupyops._core.options import current
from cupyops._ops.steps.copying import copy_into, dense_copy, filled
from cupyops._ops.steps.indices import count_true, extremes
from cupyops._runtime.dispatch import operation, operation_on_numbers

SIZES = (24, 120, 240, 36)  # the first is traced as it is, and the others as symbols


def vector(n):
    return np.arange(n, dtype=np.float32)


def copied(a):
    return copy_into(a.trace.empty(a.shape, a.dtype), a)


@pytest.mark.parametrize(
    ("traced", "expected"),
    [
        (lambda a: copied(a).reshape((a.size // 4, 4)), lambda a: a.reshape(-1, 4)),
        (lambda a: copied(a)[2:][1::2], lambda a: a[2:][1::2]),
        (lambda a: a[2:][::-1], lambda a: a[2:][::-1]),
        (lambda a: dense_copy(a[::2]), lambda a: a[::2]),
        (
            lambda a: dense_copy(a).reshape((4, a.size // 4)).transposed((1, 0)),
            lambda a: a.reshape(4, -1).T,
        ),
    ],
)
def test_any_view_or_temporary_can_be_returned(kernels, traced, expected):
    function = operation(traced)
    for n in SIZES:
        np.testing.assert_array_equal(
            kernels.get(function(kernels.put(vector(n)))), expected(vector(n)), strict=True
        )


def test_a_result_can_have_any_order_in_memory(kernels):
    @operation
    def copy(a):
        return copy_into(a.trace.empty_in_order(a.shape, a.dtype, (1, 2, 0)), a)

    result = copy(kernels.put(a := vector(24).reshape(2, 3, 4)))
    assert result.strides == (4, 32, 8)
    np.testing.assert_array_equal(kernels.get(result), a)


def closes_over_a_size(a):
    (total,) = a.trace.read(dense_copy(a), lambda values: (int(a.size),))
    return a[:total]


def writes_before_a_readback(a):
    count_true(filled(a, 1))


def returns_an_early_temporary(a):
    copy = dense_copy(a)
    count_true(a)
    return copy


@pytest.mark.sim
@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda a: dense_copy(a[::2].reshape((a.size // 4, 2))), "use dense_copy or flattened"),
        (lambda a: a.reshape((-1, 2)), "no -1"),
        (lambda a: a.layout, "an operation returns"),
        (lambda a: a.trace.constant(1, FLOAT32), "copy a scalar into trace.empty"),
        (lambda a: cupyops.take(a, [0, 1]), "must be an argument of the outer operation"),
        (closes_over_a_size, "pass it as an argument of trace.read"),
        (writes_before_a_readback, "read first"),
        (returns_an_early_temporary, "use trace.empty"),
    ],
)
def test_a_broken_rule_says_what_to_write(sim, function, advice):
    broken, arrays = operation(function), [sim.put(vector(n)) for n in SIZES]
    with pytest.raises(TracingError, match=advice):
        [broken(each) for each in arrays]
    assert all((sim.get(each) == vector(each.size)).all() for each in arrays)


def test_a_summary_gets_the_sizes_of_its_own_call(sim):
    @operation
    def function(a):
        return a.trace.read(dense_copy(a), lambda values, size: (size - 1,), a.size)[0]

    assert [function(sim.put(vector(n))) for n in SIZES] == [n - 1 for n in SIZES]


def test_an_operation_sees_the_options_of_each_call(sim):
    function, a = operation(lambda a: current().mode), sim.put(vector(3))
    for mode in ("wrap", "clip", "wrap", "fill"):
        with cupyops.options(mode=mode):
            assert function(a) == mode


@pytest.mark.parametrize("kind", [float, np.float32, complex])
def test_floats_that_compare_equal_have_their_own_programs(sim, kind):
    traces = []

    @operation
    def function(a, value):
        traces.append(value)
        return str(math.copysign(1, value.real))

    a, values = sim.put(vector(3)), [0.0, -0.0, 0.0, math.nan, math.nan]
    assert [function(a, kind(each)) for each in values] == ["1.0", "-1.0", "1.0", "1.0", "1.0"]
    assert len(traces) == 3


def test_numbers_can_travel_by_value(kernels):
    seen = []

    @operation_on_numbers("value")
    def full(a, value):
        seen.append(value.number)
        return copy_into(a.trace.empty((1,), value.dtype), value)

    a, values = kernels.put(vector(3)), [1, 127, 128, -128, -129, 2**63, 0.5, -0.0, True, 2j]
    results = [kernels.get(full(a, each)).item() for each in values]
    assert list(map(repr, results)) == list(map(repr, values))
    assert [each.extreme for each in seen[:5]] == [127, 255, -128, -256, 2**64 - 1]
    assert [each.type for each in seen[5:]] == [float, bool, complex]
    with pytest.raises(OverflowError, match="value is an integer that does not fit"):
        full(a, 2**64)


def test_operations_call_each_other_and_public_functions(kernels):
    @operation
    def rows_of(table, indices):
        return cupyops.take(table, indices, axis=0)

    @operation
    def counted(table, indices):
        rows = rows_of(table, indices)
        cupyops.scatter_add(rows, indices[:1], 100, mode="wrap")
        return rows, extremes(indices)[1]

    table, indices = vector(12).reshape(6, 2), np.array([1, 5, 7], INT64)
    with cupyops.options(mode="wrap"):
        rows, largest = counted(kernels.put(table), kernels.put(indices))
    assert (kernels.get(rows).tolist(), largest) == ([[2, 3], [110, 111], [2, 3]], 7)
    with cupyops.options(mode="fill"):
        rows, _ = counted(kernels.put(table), kernels.put(indices))
    assert kernels.get(rows)[2].tolist() == [0, 0]


def test_a_refusal_is_traced_once(sim):
    traces = []

    @operation
    def refuses(a):
        traces.append(a)
        raise bad_value("no")

    errors = set()
    for _ in range(3):
        with pytest.raises(ValueError, match="no") as raised:
            refuses(sim.put(vector(3)))
        errors.add(raised.value)
    assert (len(traces), len(errors)) == (1, 3)


def test_the_log_shows_programs_and_why_each_was_traced(sim, caplog):
    @operation
    def halved(a):
        return a[: a.size // 2] if a.size < 1000 else a

    with caplog.at_level(logging.DEBUG, "cupyops.programs"):
        for n in (100, 200, 300, 2000):
            halved(sim.put(vector(n)))
    first, _, _, general, refused, _ = caplog.messages
    assert "tracing halved: the first call" in first
    assert "<= v0 <= 999: return None" in general
    assert "def run(a0, p0):" in general
    assert "<= v0 <= 999`; a.shape = (2000,)" in refused


def test_a_cached_rejection_is_whole_however_exceptions_are_pickled(kernels, monkeypatch):
    kind = np.exceptions.AxisError
    monkeypatch.setitem(copyreg.dispatch_table, kind, lambda error: (kind.__new__, (kind,)))
    for _ in range(2):
        with pytest.raises(kind, match="axis 3 is out of bounds"):
            cupyops.sum(kernels.put(vector(4)), axis=3)


def test_a_cached_rejection_keeps_no_argument_alive(sim):
    @operation
    def refuse(a):
        try:
            return int("no number")
        except ValueError:
            raise bad_value("refused") from None

    def memory_of_a_refused_array():
        with suppress(ValueError):
            refuse(array := sim.put(vector(4)))
        return weakref.ref(array.host)

    gc.disable()  # so that a reference cycle counts too
    try:
        traced, cached = memory_of_a_refused_array(), memory_of_a_refused_array()
        assert (traced(), cached()) == (None, None)
    finally:
        gc.enable()
