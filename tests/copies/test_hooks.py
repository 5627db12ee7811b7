"""Which calls the hooks of copies and joins serve, and with how many programs and launches."""

import numpy as np
import pytest

import cupyops
from cupyops._runtime import programs
from tests.copies.compare import assert_as_numpy, cupy, noise
from tests.support.arrays import assert_same_bits

A = np.arange(24, dtype="float32").reshape(4, 6)


def assigned(a, key, value):
    a[key] = value


SPELLINGS = {
    "astype": lambda xp, a: (a.T).astype("int16"),
    "ascontiguousarray": lambda xp, a: xp.ascontiguousarray(a.T),
    "asfortranarray": lambda xp, a: xp.asfortranarray(a, "float64"),
    "astype, only an order": lambda xp, a: a.astype("float32", order="F", copy=False),
    "array": lambda xp, a: xp.array(a[::-1]),
    "array, a cast": lambda xp, a: xp.asarray(a, "float64"),
    "array, an order": lambda xp, a: xp.asanyarray(a.T, order="C"),
    "append": lambda xp, a: xp.append(a, a[0]),
    "append, along an axis": lambda xp, a: xp.append(a, a[:, :2], axis=1),
    "fill, a 0-d array": lambda xp, a: a.fill(np.array(0.1)),
    "slice assignment, a 0-d array": lambda xp, a: assigned(a, 1, np.array(7, "int8")),
    "copy": lambda xp, a: xp.copy(a[::-1]),
    "copyto": lambda xp, a: xp.copyto(a[1:], a[:-1]),
    "copyto, a number": lambda xp, a: xp.copyto(a[1], 0.1),
    "fill": lambda xp, a: a[:, 1].fill(0),
    "fill, zeros": lambda xp, a: a[1:3].fill(0),
    "fill, negative zeros": lambda xp, a: a.fill(-0.0),
    "slice assignment": lambda xp, a: assigned(a, np.s_[:, 2:], a[0, :4]),
    "slice assignment, contiguous": lambda xp, a: assigned(a, 1, a[2]),
    "slice assignment, a scalar": lambda xp, a: assigned(a, (1, 2), np.int8(-3)),
    "concatenate, dtypes": lambda xp, a: xp.concatenate([a, a.astype("int32")], 1),
    "concatenate, out": lambda xp, a: xp.concatenate([a[2:].copy(), a[:2].copy()], out=a),
    "hstack": lambda xp, a: xp.hstack([a[0, 0], a[:, 1], a[2]]),
    "vstack": lambda xp, a: xp.vstack([a[0], a[1]]),
    "vstack, ranks": lambda xp, a: xp.vstack([a[0], a]),
    "column_stack": lambda xp, a: xp.column_stack([a[:, 1], a[0, :4]]),
    "column_stack, ranks": lambda xp, a: xp.column_stack([a[:, 1], a]),
    "fftshift": lambda xp, a: xp.fft.fftshift(a[1:, 1:]),
    "ifftshift": lambda xp, a: xp.fft.ifftshift(a[1:, 1:], axes=[1]),
    "pad, an empty array": lambda xp, a: xp.pad(a[:0], np.array([1, 2]), constant_values=7),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling(place, name):
    assert_as_numpy(place, SPELLINGS[name], A, served=name.partition(",")[0])


def test_a_call_that_copies_nothing_is_cupys(place):
    a = place.put(A)
    assert a.astype("float32", copy=False) is a
    assert cupy.ascontiguousarray(a) is a
    assert a.astype("float32", "C", copy=False) is a
    assert cupy.asfortranarray(transposed := a.T) is transposed
    assert not cupyops.report().served


def test_the_switch_leaves_copies_to_cupy():
    originals = cupy.ndarray.copy, cupy.concatenate.__code__
    with cupyops.install(arithmetic=False):
        assert (cupy.ndarray.copy, cupy.concatenate.__code__) == originals
    with cupyops.install():
        assert cupy.ndarray.copy != originals[0]
        assert cupy.concatenate.__code__ != originals[1]


def test_a_view_that_is_assigned_to_itself_runs_nothing(place):
    a = place.put(A)
    assert not cupyops.explain(assigned, a, np.s_[1:, ::2], a[1:, ::2]).launches


@pytest.mark.parametrize("value", [0, "row"])
def test_explain_writes_nothing(place, value):
    a = place.put(A)
    assert cupyops.explain(assigned, a, 1, a[2] if value else value).launches
    assert_same_bits(place.get(a), A)


def test_few_programs_serve_a_list_that_grows(place, monkeypatch):
    traced, compiled = [], programs._compiled
    monkeypatch.setattr(programs, "_compiled", lambda *x: traced.append(1) or compiled(*x))
    rows = noise((200, 8), "uint32")
    placed = list(map(place.put, rows))
    for count in range(1, len(rows)):
        assert_same_bits(place.get(cupy.stack(placed[:count])), rows[:count])
    assert len(traced) <= 10
    assert len(cupyops.explain(cupy.stack, placed).launches) == 1


def test_a_transposed_operand_of_arithmetic_is_staged(place):
    rng = np.random.default_rng(0)
    for shape in [(1200, 900), (360000, 3)] if place.is_gpu else [(132, 68), (1000, 3)]:
        a, b = rng.random(shape, "float32"), rng.random(shape[::-1], "float32")
        assert_as_numpy(place, lambda xp, a, b: a - b.T, a, b, served="subtract")
        explained = cupyops.explain(cupy.subtract, place.put(a), place.put(b).T)
        assert "map_transposing" in str(explained)
