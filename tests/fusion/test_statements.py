"""What fuses, into how many kernels, and that it gives what NumPy and CuPy give."""

import gc
import math
import traceback
import weakref
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest

import cupyops
from cupyops._fusion import kernels
from cupyops._fusion.syntax.regions import MAX_OPERANDS
from tests.fusion.support import function_of
from tests.support.arrays import assert_same_bits

cp = pytest.importorskip("cupy", exc_type=ImportError)

Grid = namedtuple("Grid", "step inner")


class Model:
    def __init__(self, u):
        self.u, self.k = u, 0.5

    @property
    def rate(self):
        return 2 * self.k


def arrays():
    """Quarters, so that sums are exact in any order."""
    rng = np.random.default_rng(0)
    a, b = rng.integers(1, 17, (2, 12, 8)).astype(np.float32) / 4
    i, k = rng.integers(-12, 12, (2, 20))
    return {"a": a, "b": b, "i": i, "k": k, "w": np.arange(20, dtype=np.float32)}


def function(statements, xp, put):
    """Of the arrays. It returns the value of the last line if that has one."""
    *before, last = statements.split("; ")
    is_statement = " = " in last or "= " in last.replace("== ", "").replace(">= ", "")
    body = "\n".join([*before, last if is_statement else f"return {last}"])
    names = {"np": np, "math": math, "Model": Model, "Grid": Grid, "Bag": SimpleNamespace}
    return function_of(body, arrays(), xp=xp, same=lambda x: x, put=put, **names)


# With the kernels that each takes.
STATEMENTS = {
    "a * 2 + b": 1,
    "a[1:-1] += 0.25 * (b[2:] - 2 * b[1:-1] + b[:-2])": 1,
    "a[1:-1] += 0.25 * (a[2:] - 2 * a[1:-1] + a[:-2])": 2,
    "a[1:-1, 1:-1] = b[2:, 1:-1] + b[:-2, 1:-1] + b[1:-1, 2:] - 4 * a[1:-1, 1:-1]": 1,
    "a *= b - 1": 1,
    "a[0] = 0": 1,
    "xp.where(a > b, xp.sqrt(a), abs(-b)).clip(None, 3)": 1,
    "np.maximum(a, 2) ** 2 + b**0.5 + a**-1.0": 1,
    "(a * 4).astype(xp.int32) % 3": 1,
    "(a + b.T.T)[::2, None, 1] * 2": 1,
    "(a + b).T.astype('d')": 1,
    "(a + b)[None].T.copy().T.astype('d')": 1,
    "((a - b) ** 2).sum(axis=1)": 1,
    "xp.sqrt(((a[i] - a[k]) ** 2).sum(1))": 1,
    "abs(a[:, None] - b[None]).sum(2)": 1,
    "xp.linalg.norm(a[i, :3] - b[k, 5:], axis=-1)": 1,
    "(a[:4, None] * b[:4, :, None]).sum(0, keepdims=True) + 1": 1,
    "(a[i[:2]] + 1).sum(0)": 1,
    "a[:, 0] += (a * b).max(1) * 2": 2,
    "b[:, 0] = (a * 2).min(1) - a[:, 1]": 1,
    "a / xp.sqrt((a * a).sum())": 2,
    "xp.linalg.norm(a - b, axis=0) + 1": 1,
    "(a > b).any(0) & (a > 3).all(axis=0)": 2,
    "a[i] * w[:, None]": 1,
    "a[i, k % 8] + w": 1,
    "a[1:, i % 8].T + w[:, None]": 1,
    "w[k[i]] * 2": 2,
    "w.take(i) * 2": 1,
    "xp.roll(a, 1, 0) + xp.roll(a, -1, 0) + xp.roll(a, 1, 1) + np.roll(a, -21, axis=-1) - 4 * a": 1,
    "xp.roll(xp.roll(a, 5, 0), (1, 2), (1, 0))[::-2, 1:].T + 1": 1,
    "(xp.roll(w, 3) * w).sum() + xp.roll(a, 3, 1).max()": 3,
    "xp.roll(a, 3) + b": 2,
    "a += xp.roll(a, 1, 1)": 2,
    "xp.add.at(a, i, b[k] * w[:, None])": 1,
    "xp.add.at(w, i, k * 2.0)": 2,
    "xp.multiply(a + 1, b, out=a)": 1,
    "n = 3; a[n] * n**2 + b[n + 1 :].sum(n - 3) / a.shape[0] - math.sqrt(4) * len(b)": 1,
    "e = xp.square; e(a + 1) * np.float32(2) * np.sqrt(4.0)": 1,
    "m = Model(a); m.u += m.k * b + 1": 1,
    "m = Model(a); m.rate * (a + b) + a": 1,
    "g = Grid(0.5, slice(1, -1)); d = {'u': [a]}; d['u'][0][g.inner] * g.step + 1": 1,
    "m = Bag(d={}); m.d['k'] = a * b + 1; m.d['k']": 1,
    "m = Bag(T=a); m.T[1:] - m.T[:-1]": 1,
    "a.reshape(8, 12) * 2 + 1": 1,
    "a * 2 + same(b) * 3 + a": 2,
    "a[1:] += same(b)[1:] * 3 + 1": 1,
    "m = Bag(u=a); m.u -= same(b) * 3 + 1": 1,
    "t = [0]; t[0] = (a * b).sum(); t[0]": 1,
    " + ".join(["a"] * (MAX_OPERANDS + 2)): 2,
}


def outcome(f, put, get):
    given = [put(each) for each in arrays().values()]
    result = f(*given)
    return [get(each) for each in (*given, *([] if result is None else [result]))], result


@pytest.mark.parametrize("statements", STATEMENTS)
def test_a_statement_gives_what_numpy_gives(place, statements):
    cupyops.uninstall()
    fused = cupyops.fuse(function(statements, cp, place.put))
    expected, theirs = outcome(function(statements, np, np.array), np.array, np.array)
    for _ in range(2):
        actual, ours = outcome(fused, place.put, place.get)
        for pair in zip(actual, expected, strict=True):
            assert_same_bits(*pair)
    if theirs is not None and "astype('d')" in statements:
        assert ours.strides[-2:] == theirs.strides[-2:]
    explanation = cupyops.explain(fused, *map(place.put, arrays().values()))
    assert sum(each.kernels for each in explanation.lines) == STATEMENTS[statements], explanation


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["e", "f", "d", "i", "?"])
def test_arithmetic_has_cupys_bits(dtype):
    source = """return [
        xp.exp(-((a - b) ** 2) / (2 * 0.3**2)) * a + b,
        a * b + a * 0.1 + (a + b) ** 2.0 + (a * a) ** 0.5 + b**-1.0 + a**3,
        xp.where(a > b, xp.tanh(a) / 3, xp.hypot(a, b)).astype("f") * np.float64(1.1),
    ]"""
    f = function_of(source, "ab", xp=cp, np=np)
    a, b = cp.asarray(np.random.default_rng(0).uniform(1, 9, (2, 1001)).astype(dtype))
    b = b.astype("f") if dtype == "?" else b
    with cupyops.install():
        hooked = f(a, b)
    for *ours, theirs in zip(cupyops.fuse(f)(a, b), hooked, f(a, b), strict=True):
        for each in ours:
            assert_same_bits(each.get(), theirs.get())


def test_a_power_of_a_half_is_a_square_root_as_in_cupy(place):
    if not pytest.importorskip("cupyops._runtime.cupy_compat").SPECIAL_POWERS:
        pytest.skip("this CuPy calls power")
    a = place.put(np.array([-0.0, 4.0]))
    for root in (lambda a, n: a**n, cupyops.fuse(lambda a, n: a**n)):
        for exponent, expected in [(0.5, [-0.0, 2]), (0.0, [1, 1]), (2, [0, 16])]:
            assert_same_bits(place.get(root(a, exponent)), np.array(expected, float))


def test_a_call_sees_the_operations_to_its_left_done(place):
    def doubled(x):
        x *= 2
        return x

    f = cupyops.fuse(lambda a: a * 3 + doubled(a) + a)
    assert place.get(f(place.put(np.ones(3)))).tolist() == [7] * 3


def test_no_array_is_kept_alive(place):
    f = cupyops.fuse(lambda m, a: (m.rate * a[1:] + id(a) * m.u[1:]).sum())
    gc.disable()
    try:
        for _ in range(2):
            array = place.put(np.ones(3))
            result, reference = weakref.ref(f(Model(array), array)), weakref.ref(array)
            del array
            assert (reference(), result()) == (None, None)
    finally:
        gc.enable()


def test_a_function_is_known_by_identity(place):
    f = cupyops.fuse(lambda xp, a: xp.square(a + 1) * 2)
    a, other = place.put(np.ones(3)), SimpleNamespace(square=lambda x: x + 10)
    for xp, expected in [(cp, 8), (other, 24), (SimpleNamespace(square=cp.negative), -4), (np, 8)]:
        assert place.get(f(xp, a)).tolist() == [expected] * 3


def test_one_site_takes_any_type(place):
    class Greedy:
        __array_ufunc__ = None

        def __radd__(self, other):
            return type(other)

    f, a = cupyops.fuse(lambda a, b: a * 2 + b), place.put(np.ones(2))
    for _ in range(2):
        assert place.get(f(a, 1)).tolist() == [3, 3]
        assert (f(1, 1), f("a", "b"), f([1], [2]), f(np.ones(1), 1)) == (3, "aab", [1, 1, 2], [3])
        assert f(a, Greedy()) is cp.ndarray


def test_a_site_that_saw_only_numbers_still_fuses(place):
    f, model = cupyops.fuse(lambda m, x: m.u * 2 + x), Model(1.0)
    assert {f(model, 1) for _ in range(2000)} == {3}
    assert cupyops.explain(f, model, place.put(np.ones(2))).lines[0].kernels == 1


@pytest.mark.parametrize(
    ("statement", "error"),
    [("a * 2 + w", ValueError), ("a[12] * 2", IndexError), ("a[0] = b * 2", ValueError)],
)
def test_an_error_is_cupys_own(place, statement, error):
    f = cupyops.fuse(function(statement, cp, None))
    if not place.is_gpu and error is ValueError:
        pytest.skip("CuPy asks for the current device before it looks at the shapes")
    with pytest.raises(error) as raised:
        f(*map(place.put, arrays().values()))
    frames = [each for each in traceback.extract_tb(raised.tb) if each.name == "f"]
    assert [each.lineno for each in frames] == [2]


def test_indices_wrap_unless_the_user_sets_a_mode(place):
    f = cupyops.fuse(lambda a, i: a[i] + 1)
    a, i = place.put(np.arange(1.0, 4)), place.put(np.array([4, -1]))
    assert place.get(f(a, i)).tolist() == [3, 4]
    for mode, expected in [("clip", [4, 2]), ("fill", [1, 4]), ("check", [1, 4])]:
        with cupyops.options(mode=mode):
            assert place.get(f(a, i)).tolist() == expected
    with pytest.raises(IndexError, match="earlier call of getitem, key holds 4"):
        cupyops.synchronize()
    with cupyops.options(mode="raise"), pytest.raises(IndexError, match="index 4"):
        f(a, i)


def test_a_gather_from_the_target_is_read_first(place):
    def reverse(a, i):
        a[:] = a[i] + 1

    a = place.put(np.arange(5000.0))
    cupyops.fuse(reverse)(a, place.put(np.arange(5000)[::-1]))
    assert_same_bits(place.get(a), np.arange(5000.0, 0, -1))


@pytest.mark.parametrize("width", [3, 8, 70])
@pytest.mark.parametrize("axis", [0, 1])
def test_large_gathers_before_a_reduction(place, width, axis):
    rng = np.random.default_rng(0)
    table, i = rng.integers(0, 4, (50, width)).astype("f"), rng.integers(-99, 99, 80_000 // width)
    f = cupyops.fuse(lambda table, i, axis: (table[i] * 2).sum(axis))
    assert_same_bits(place.get(f(place.put(table), place.put(i), axis)), f(table, i % 50, axis))


@pytest.mark.parametrize("rows", [32, 33])
def test_pairwise_distances_transpose_the_smaller_operand(place, monkeypatch, rows):
    monkeypatch.setattr(kernels, "_MIN_PAIRWISE_ELEMENTS", 1)
    a, b = np.random.default_rng(0).integers(0, 9, (2, rows, 5)).astype("f")
    f = cupyops.fuse(lambda a, b: abs(b[None] - a[:, None]).sum(-1))
    assert_same_bits(place.get(f(place.put(a), place.put(b))), f(a, b))
    assert "Columns" in cupyops.explain(f, place.put(a), place.put(b)).launches[1].kernel


def test_an_expensive_part_that_is_broadcast_is_computed_once(place):
    f = cupyops.fuse(function_of("a *= xp.exp(row + 1)", ["a", "row"], xp=cp))
    a, row = place.put(np.ones((2048, 1024), "f")), place.put(np.zeros(1024, "f"))
    assert [len(cupyops.explain(f, a[:n], row).launches) for n in (4, 2048)] == [1, 2]


def test_explain_and_profile_say_what_each_line_did(place):
    f = cupyops.fuse(function_of("b = a * 2 + 1\nreturn m.rate * b", "am"))
    a, name = place.put(np.ones(2)), f.__code__.co_filename
    assert str(cupyops.explain(f, a, Model(a))).splitlines()[:3] == [
        f"{name}:2: 1 kernel for multiply, add",
        f"{name}:3: not fused: the attribute rate, which is computed",
        f"{name}:3: 1 kernel for multiply",
    ]
    with cupyops.profile() as profile:
        f(a, Model(a))
    assert [(row.file, row.line, row.call, row.served, row.passed) for row in profile.rows] == [
        (name, 2, "fuse(multiply, add)", 1, {}),
        (name, 3, "fuse()", 0, {"the attribute rate, which is computed": 1}),
        (name, 3, "fuse(multiply)", 1, {}),
    ]


def test_one_program_serves_changing_sizes_and_shifts(place):
    f = cupyops.fuse(lambda a, n: (np.roll(a, n, 0) * 2 - a)[1:-1] + a[2:])
    for size, shift in [(40, 17), (57, 100), (33, -20), (90, 45), (18, 18)]:
        a = np.arange(size, dtype="f") ** 2
        assert_same_bits(place.get(f(place.put(a), shift)), f(a, shift))
