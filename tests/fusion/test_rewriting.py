"""A rewritten function means what it meant. These need no GPU, and run on every Python."""

import asyncio
import contextlib
import functools
import inspect
import linecache
import pickle
import sys
import traceback
import warnings
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

from cupyops import fuse
from cupyops._fusion.syntax.regions import MAX_OPERANDS
from cupyops._fusion.syntax.sites import sites_in
from tests.fusion.support import function_of, module_of

SCALE = 2


def fused(function):
    result = fuse(function)
    assert sites_in(result.__code__)
    return result


def plain(x, y=3):
    return x * SCALE + y


@fuse
def decorated(x):
    return x * SCALE + 1


def rebound(x):
    return x * SCALE + 1


rebound = fuse(rebound)


def test_globals_and_closures_are_read_at_each_call(monkeypatch):
    offset = 1

    @fused
    def f(x):
        nonlocal offset
        offset += x * SCALE
        return offset * 10 + x

    assert (f(1), offset) == (31, 3)
    monkeypatch.setitem(globals(), "SCALE", 5)
    offset = 0
    assert f(1) == 51


def test_the_description_of_a_function_is_kept():
    def f(a: int, /, b=[], *rest, c=2, **named) -> int:  # noqa: B006
        """Text."""
        return a * c + len(b)

    f.extra = 1
    g = fused(f)
    assert g is not f
    assert not sites_in(f.__code__)
    assert inspect.signature(g) == inspect.signature(f)
    assert inspect.getsource(g) == inspect.getsource(f)
    assert (g.__doc__, g.__qualname__, g.__module__, g.extra) == (
        "Text.",
        f.__qualname__,
        __name__,
        1,
    )
    assert g.__defaults__[0] is f.__defaults__[0]
    assert g(3) == 6


def test_it_gains_no_variable_and_no_global():
    before = set(globals())

    @fused
    def f(a):
        b = a * 2 + abs(-a) + id(a) * 0
        b += int(str(a)) * 2
        return locals()

    assert f(1) == {"a": 1, "b": 5}
    assert set(globals()) == before


def test_generators_coroutines_and_comprehensions():
    @fused
    def generator(a):
        b = a * 2 + (yield a + 1) * a
        yield [x * b + y + (z := x - 1) for x in range(a - 1) if x * 2 < b for y in (a * 2, 0)], z

    running = generator(3)
    assert next(running) == 4
    assert running.send(1) == ([5, -1, 15, 9], 0)

    @fused
    async def coroutine(a):
        return a * 2 + await asyncio.sleep(0, a + 1) * a

    assert asyncio.run(coroutine(3)) == 18


def test_methods_with_super_and_private_names():
    class Base:
        def value(self):
            return 10

    class Derived(Base):
        __hidden = 3

        @fused
        def value(self):
            __local = 2
            self.__hidden += super().value() * __local
            return super().value() * self.__hidden + __local

        @fuse
        @classmethod
        def of_class(cls, x):
            return cls.__hidden * x + 1

        @fuse
        @staticmethod
        def alone(x):
            return x * 2 + 1

    assert (Derived().value(), Derived.of_class(2), Derived().alone(2)) == (232, 7, 5)
    assert fuse(Derived().value)() == 232


def test_class_bodies_annotations_and_patterns():
    source = """
        from __future__ import annotations
        def f(a):
            class C:
                b: a + 1 = a * 2 + 1
                b += a * b
                def g(self, x: a * 2 = a + 1):
                    return x * a + 1
            match a * 2 - 7:
                case -1 | 1 + 2j:
                    return C.b, C.__annotations__, C.g.__annotations__, C().g(), f"{a * 2 + 1=}"
    """
    f = module_of(source)["f"]
    assert fused(f)(3) == f(3) == (28, {"b": "a + 1"}, {"x": "a * 2"}, 13, "a * 2 + 1=7")


def test_a_function_under_another_decorator_is_fused_too():
    def doubled(function):
        @functools.wraps(function)
        def wrapper(x):
            return function(x) * 2

        return wrapper

    @fused
    @doubled
    def f(x):
        return x * 3 + 1

    assert f(1) == 8
    assert sites_in(f.__closure__[0].cell_contents.__code__)


def test_lambdas_on_one_line():
    functions = [lambda x: x * 2 + 1, lambda x: x * 3 + 1, lambda x: lambda y: x * y + 1]
    first, second, third = map(fused, functions)
    assert (first(1), second(1), third(2)(4), fused(functions[2](2))(5)) == (3, 4, 9, 11)


@pytest.mark.parametrize("function", [decorated, rebound])
def test_it_pickles_by_name(function):
    assert sites_in(function.__code__)
    assert pickle.loads(pickle.dumps(function)) is function


def test_a_copy_pickles_as_its_original_does():
    loaded = pickle.loads(pickle.dumps(fused(plain)))
    assert sites_in(loaded.__code__)
    assert (loaded(1), loaded.__name__, inspect.signature(loaded)) == (
        5,
        "plain",
        inspect.signature(plain),
    )


def test_cloudpickle_sends_a_fused_closure():
    cloudpickle, k = pytest.importorskip("cloudpickle"), 3
    f = fused(lambda x: x * k + int(str(x)))
    assert f(1) == 4
    loaded = pickle.loads(cloudpickle.dumps(f))
    assert sites_in(loaded.__code__)
    assert loaded(2) == 8


def test_a_notebook_compiles_each_statement_alone():
    source = "import math\ndef f(x):\n    return math.floor(x) * 2 + 1\n"
    namespace = module_of(source)
    filename = namespace["f"].__code__.co_filename
    exec(compile(source.replace("import math", ""), filename, "exec"), namespace)
    assert fused(namespace["f"])(1.5) == 3


def _without_source():
    return eval("lambda x: x * 2 + 1")


def _with_other_source():
    f = function_of("return x * 2 + 1", "x")
    linecache.cache[f.__code__.co_filename][2][1] = "    return x * 3 + 1\n"
    return f


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (_without_source, "cannot be found"),
        (_with_other_source, "no longer matches"),
        (lambda: functools.partial(plain, y=1), "not a Python function"),
    ],
)
def test_a_function_that_cannot_be_rewritten_runs_as_written(make, reason):
    function = make()
    with pytest.warns(RuntimeWarning, match=reason) as caught:
        assert fuse(function)(1) == 3
    assert [each.filename for each in caught] == [__file__]


def test_what_is_not_callable_is_refused():
    with pytest.raises(TypeError, match="fuse takes a function, not int"):
        fuse(3)


@pytest.mark.parametrize("first", ["a", "same(a)", "box.real"])
def test_errors_and_warnings_keep_their_line(first):
    f = fused(function_of(f"box = a\nreturn ({first} *\n 2 + (a\n / b))", "ab", same=lambda x: x))
    with pytest.raises(ZeroDivisionError) as raised:
        f(1, 0)
    last = traceback.extract_tb(raised.tb)[-1]
    assert (last.filename, last.lineno) == (f.__code__.co_filename, 4)
    for _ in range(5):  # past the point at which the site generates code
        with warnings.catch_warnings(record=True, action="always") as caught:
            f(np.float64(1), 0)
        assert [(each.filename, each.lineno) for each in caught] == [(last.filename, 4)]


def test_the_compiler_does_not_warn_again():
    with pytest.warns(SyntaxWarning):
        f = function_of("return id(a) * 2 + 1[a]", "a")
    with pytest.raises(TypeError, match="not subscriptable"):
        fused(f)(0)


def test_a_call_can_rebind_a_name_in_its_own_statement():
    k = 1

    def bump():
        nonlocal k
        k *= 10
        return 0

    assert fused(lambda: k * 2 + bump() + k * 3 + bump() + k)() == 132
    k, maths = 1, SimpleNamespace(sqrt=lambda _: bump())  # which a site takes for a part of itself
    assert fused(lambda: id(k) * 0 + maths.sqrt(0) + k)() == 10


def test_targets_are_left_alone():
    @fused
    def f(a, i):
        with contextlib.nullcontext(i + 1) as a[i]:
            for a[i + 1] in [7]:
                del a[i + 2]
        return a

    assert f([0, 0, 0], 0) == [1, 7]


def test_a_property_is_read_once():
    class Counter:
        reads = 0

        @property
        def value(self):
            self.reads += 1
            return self.reads

        def __getattr__(self, name):
            return self.value

    counter, f = Counter(), fused(lambda c: c.value * 100 + c.reads * 10 + c.other)
    assert [f(counter) for _ in range(5)] == [112, 334, 556, 778, 1000]


def test_a_temporary_is_freed_when_it_was():
    class Value:
        def __add__(self, other):
            return Value()

        def __mul__(self, other):
            return made[0]() is None

    def make():
        made.append(weakref.ref(value := Value()))
        return value

    f = fused(function_of("return (make() + 1) * 2", "", make=make))
    for _ in range(2):
        made = []
        assert f()


def test_an_unbound_name_raises_after_the_calls_to_its_left():
    calls = []
    f = fused(function_of("return (calls.append(a) or 1) * a + missing", "a", calls=calls))
    with pytest.raises(NameError, match="missing"):
        f(1)
    assert calls == [1]


def test_a_long_expression_is_split():
    limit, terms = sys.getrecursionlimit(), 400
    f = fused(function_of("return " + " + ".join(["a * 2"] * terms), "a"))
    assert f(3) == 6 * terms
    assert len(sites_in(f.__code__)) >= 2 * terms // MAX_OPERANDS
    assert sys.getrecursionlimit() == limit
