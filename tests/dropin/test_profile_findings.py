"""What a profile makes of its records: the times, the cut, the waits and the lines to fuse."""

import itertools
import runpy
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

import cupyops
from cupyops._dropin import calls, profiling
from cupyops._dropin.calls import Site, Tally


@pytest.fixture
def cp():
    return pytest.importorskip("cupy", exc_type=ImportError)


def profile_of(tallies, wall):
    p = cupyops.profile()
    p._table = {Site("a.py", line, "take", 0): each for line, each in enumerate(tallies, start=1)}
    p._earlier_seconds = wall
    return p


def test_it_opens_with_the_wall_time_the_gpu_time_and_what_is_left():
    tally = Tally((), served=1, gpu_seconds=0.75, passed_gpu_seconds=0.25, compile_seconds=0.25)
    first, *parts = str(profile_of([tally], wall=2)).split("\n\n")[0].splitlines()
    assert first == "cupyops profile: 2,000.000 ms of wall time"
    assert [part.split()[:4] for part in parts] == [
        ["500.000", "ms", "25%", "GPU"],
        ["250.000", "ms", "12%", "GPU"],
        ["250.000", "ms", "12%", "compiling"],
        ["1,000.000", "ms", "50%", "left:"],
    ]
    assert profile_of([tally], wall=0.5).times.rest == 0


def test_wall_time_is_that_of_its_blocks(monkeypatch):
    monkeypatch.setattr(profiling, "time", SimpleNamespace(perf_counter=itertools.count().__next__))
    p = cupyops.profile()
    for _ in range(3):
        with p:
            pass
    assert p.times.wall == p.times.wall == 3


def test_the_costliest_rows_come_first_and_the_others_are_summed():
    p = profile_of([Tally((), served=1, gpu_seconds=ms / 1000) for ms in range(1, 24)], wall=1)
    p._table[Site("a.py", 1, "take", 0)].passed["some reason"] = 7
    _, *listed, more, reason, total = str(p).split("\n\n")[1].splitlines()
    assert [line.split()[0] for line in listed] == [f"a.py:{n}" for n in range(23, 3, -1)]
    assert more.split() == ["3", "more", "3", "7", "6.000", "0.0"]
    assert reason.strip() == "7 passed on: some reason"
    assert total.split()[:4] == ["Total", "23", "7", "276.000"]
    assert len(p.rows) == p.text().count("a.py:") == 23


def test_every_way_to_read_an_array_on_the_host_is_one_wait(place, cp):
    a = place.put(np.array(1.0))
    with cupyops.profile() as p:
        for read in (float, bool, repr, cp.ndarray.item, cp.ndarray.get, cp.asnumpy):
            with suppress(cp.cuda.runtime.CUDARuntimeError):  # if CuPy has no GPU
                read(a)
    assert {(wait.file, wait.call, wait.count) for wait in p.waits} == {
        (__file__, "get", 5),
        (__file__, "get in asnumpy", 1),
    }
    assert p.rows == []
    assert "read(a)" in str(p).partition("Lines that wait for the GPU")[2]
    assert "get" not in vars(cp.ndarray)


@pytest.mark.gpu
def test_readbacks_and_synchronising_are_waits_and_the_profiles_own_are_not(cp):
    a = cp.array([0, 3, 4])
    with cupyops.profile() as p:
        cupyops.take(a, a[:1])
        cupyops.flatnonzero(a)
        cupyops.synchronize()
        cp.cuda.get_current_stream().synchronize()
        assert p.times.served > 0 == p.times.passed
    waits = [(wait.call, wait.count) for wait in sorted(p.waits, key=lambda wait: wait.line)]
    assert waits == [("cupyops.flatnonzero", 1), ("cupyops.synchronize", 1), ("synchronize", 1)]


def served(name):
    """A method that is recorded as a hook's call is."""
    names = {"__name__": "cupyops", "recorded": calls.recorded, "name": name}
    return eval("lambda a, *_: recorded(name, None, lambda *_: None, type(a))", names)


class Array:
    __add__ = __iadd__ = served("add")
    __mul__, __gt__, __neg__ = served("multiply"), served("greater"), served("negative")
    __getitem__, __setitem__ = served("getitem"), served("setitem")
    sum, astype, sort = served("sum"), served("astype"), served("sort")

    def __matmul__(self, other):
        return self


@pytest.mark.parametrize(
    ("statement", "linked", "temporaries"),
    [
        ("b = a * a + a", 2, 1),
        ("b = (a * a\n        + -a)", 3, 2),
        ("b = (a > 0).sum()", 2, 1),
        ("b = ((a + a)\n        .astype(int)\n        .sum())", 3, 2),
        ("a[1:] = a[i] * 2", 3, 2),
        ("a += a * 2", 2, 1),
        ("b = a + a", 0, 0),
        ("b = a + a; c = b * b", 0, 0),
        ("b = (a + a, a * a)", 0, 0),
        ("b = (a + a) @ a + a", 0, 0),
        ("b = (a + a).sort()", 0, 0),
        ("b = a + a if i else a * a", 0, 0),
    ],
)
def test_a_statement_is_fusible_if_its_calls_hand_on_temporaries(
    statement, linked, temporaries, tmp_path
):
    (script := tmp_path / "script.py").write_text(f"for i in range(10):\n    {statement}\n")
    with cupyops.profile() as p:
        runpy.run_path(str(script), {"a": Array()})
    found = [(each.line, each.calls, each.temporaries) for each in p.fusible]
    assert found == ([(2, 10 * linked, 10 * temporaries)] if linked else [])
    assert ("fuse would speed up" in str(p)) == bool(linked)


def test_hooked_calls_are_fusible_and_a_source_that_is_gone_is_passed_over(place, cp):
    a, rows = place.put(np.arange(4.0)), place.put(np.array([2, 0]))
    with cupyops.profile() as p:
        cp.add.at(a, rows, a[rows])
        exec("cp.add.at(a, rows, a[rows])")
    assert [(each.file, each.calls, each.temporaries) for each in p.fusible] == [(__file__, 2, 1)]


def test_the_hooks_on_arithmetic_slices_and_reductions_are_known_by_their_names(place, cp):
    u = place.put(np.ones(8, np.float32))
    with cupyops.profile() as p:
        u[1:] = cp.exp(u[:-1])
        (u * u).sum()
    assert [(each.calls, each.temporaries) for each in p.fusible] == [(2, 1), (2, 1)]
