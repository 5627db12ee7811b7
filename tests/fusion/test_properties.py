"""Random statements give the same bits, effects and exceptions whether or not they are fused."""

import random
import traceback
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import cupyops
from tests.fusion.support import function_of

PARAMETERS = ("a", "b", "alias", "ints", "i", "k", "box", "other")
ARRAYS = ("a", "b", "alias", "ints", "a[::-1]", "b[0]", "a.T", "box.array", "a[:, :1]", "b[i]")
NUMBERS = ("k", "2", "0.5", "box.number", "np.float32(3)", "len(a)", "True")
EFFECTS = ("scale(a)", "rebind()", "box.logged", "log(b)", "box.sqrt(b)", "log(1)")
STRANGE = ("other", "'text'", "[1]", "None", "a[:3]", "a[9]", "box.missing", "1 / 0")
FORMS = (
    *[f"({{}} {operator} {{}})" for operator in "++--**"],
    *("({} > {})", "({} // 2)", "(-{})", "abs({})", "xp.maximum({}, {})", "{}.max(0)", "{}[::-1]"),
    *("xp.where(a > 1, {}, {})", "({} if k else {})", "log({})", "({} ** 2)", "{}.astype('d')"),
)
STATEMENTS = (
    *("results.append({})", "results.append({})", "b = {}", "a += {}", "a[:] = {}"),
    *("a[::-1] -= {}", "box.array *= {}", "box.items[0] += {}", "k += {}", "alias[:, ::-1] = {}"),
)


def expression(rng, depth):
    if not depth or rng.random() < 0.1:
        return f"({rng.choice(rng.choices((ARRAYS, NUMBERS, EFFECTS, STRANGE), (30, 7, 7, 1))[0])})"
    return rng.choice(FORMS).format(*[expression(rng, depth - 1) for _ in range(2)])


def source(seed):
    rng = random.Random(seed)
    statements = [rng.choice(STATEMENTS).format(expression(rng, 3)) for _ in range(2)]
    rebind = "def rebind():\n    nonlocal k\n    k = log(k) + 1\n    return 1"
    return "\n".join([rebind, *statements, "results.extend([b, k])"])


def outcome(seed, decorate, xp, put, get):
    events, results = [], []

    def log(value):
        events.append(seen(value))
        return value

    def scale(array):
        array *= 2
        return array

    def seen(value):
        if isinstance(value, xp.ndarray):
            values = get(value)
            return values.dtype, values.shape, values.tobytes()
        return type(value), repr(value)

    class Box(SimpleNamespace):
        logged = property(lambda self: log(scale(self.array)))

    rng = np.random.default_rng(seed)
    a, b = (put((rng.integers(1, 9, (4, 4)) / 4).astype(dtype)) for dtype in "fd")
    ints, i = put(rng.integers(1, 5, (4, 4), np.int32)), put(rng.integers(-4, 4, 4))
    box = Box(array=a, number=1.5, items=[b], sqrt=log)
    arguments = (a, b, a[::-1], ints, i, 2, box, np.ones(4))
    names = {"xp": xp, "np": np, "log": log, "scale": scale, "results": results}
    with warnings.catch_warnings(action="ignore"):  # of a number with a subscript
        written = function_of(source(seed), PARAMETERS, **names)
    f, error = decorate(written), None
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(4):  # as a site generates code only for a call that it has met before
            try:
                f(*arguments)
            except Exception as raised:
                frames = traceback.extract_tb(raised.__traceback__)
                lines = [each.lineno for each in frames if each.filename == f.__code__.co_filename]
                error = type(raised), str(raised), lines[-1]
            if xp is not np:
                break
    state = [seen(each) for each in (a, b, box.array, *box.items, *results)]
    return error, events, state, [(each.category, each.lineno) for each in caught]


@pytest.mark.parametrize("first", range(0, 300, 50))
def test_on_numpy(first):
    for seed in range(first, first + 50):
        plain, fused = (
            outcome(seed, d, np, np.array, np.array) for d in (lambda f: f, cupyops.fuse)
        )
        assert fused == plain, source(seed)


@pytest.mark.parametrize("first", range(0, 48, 8))
def test_on_cupy(place, first):
    import cupy

    compared = 0
    for seed in range(first, first + 8):
        plain = outcome(seed, lambda f: f, cupy, place.put, place.get)
        if plain[0] and plain[0][0] is cupy.cuda.runtime.CUDARuntimeError:
            continue  # it reached a kernel of CuPy's, which the simulator cannot run
        assert outcome(seed, cupyops.fuse, cupy, place.put, place.get) == plain, source(seed)
        compared += 1
    assert compared
