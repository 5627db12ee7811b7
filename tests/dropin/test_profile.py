"""`profile`: what it records, from where, and that it leaves nothing behind."""

import inspect
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import cupyops
from cupyops import take
from cupyops._runtime import programs
from tests.support.calls import keep_stream_busy
from tests.support.processes import python

ON_HOST = "no GPU array, so NumPy ran it"
A, ROWS = np.arange(12, dtype=np.float32).reshape(4, 3), np.array([2, 0, 3])


@pytest.fixture
def cp():
    return pytest.importorskip("cupy", exc_type=ImportError)


def this_line():
    return sys._getframe(1).f_lineno


def outcomes(profile):
    return [(row.call, row.served, row.passed, row.raised) for row in profile.rows]


def test_direct_calls_are_counted_by_line_however_they_were_imported():
    with cupyops.profile() as p:
        first = this_line() + 2
        for _ in range(3):
            assert take([10, 20], [1]).tolist() == [20]
        cupyops.add.at(np.zeros(2), [0], cupyops.take([1.0], [0]))
    take([10], [0])
    assert [(row.file, row.line - first, row.call, row.passed) for row in p.rows] == [
        (__file__, 0, "cupyops.take", {ON_HOST: 3}),
        (__file__, 1, "cupyops.add.at", {ON_HOST: 1}),
        (__file__, 1, "cupyops.take", {ON_HOST: 1}),
    ]


def test_every_function_on_arrays_is_watched():
    tools = {
        "fuse",
        "load_ipython_extension",
        "unload_ipython_extension",
        "device_info",
        "explain",
        "kernel_header",
        "options",
        "profile",
        "report",
        "synchronize",
    }
    functions = {
        f"{module.__name__}.{function.__name__}": function
        for module in (cupyops, cupyops.ndimage)
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if name not in tools | {"install", "uninstall"}
    }
    with cupyops.profile() as p:
        for function in functions.values():
            with pytest.raises(TypeError):
                function()
    assert {row.call for row in p.rows} == set(functions)


def test_the_table_shows_lines_figures_reasons_and_a_total():
    with cupyops.profile() as p:
        assert "no call" in str(p)
        line = this_line() + 2
        for _ in range(1200):
            take([10], [0])
    heading, row, reason, total = str(p).split("\n\n")[1].splitlines()
    assert heading.split()[:3] == ["Line", "Call", "Served"]
    where, *cells = row.split()
    assert where.endswith(f"test_profile.py:{line}")
    assert cells == ["cupyops.take", "0", "1,200", "0.000", "0.0", "take([10],", "[0])"]
    assert reason.strip() == f"1,200 passed on: {ON_HOST}"
    assert total.split() == ["Total", "0", "1,200", "0.000", "0.0"]


def test_calls_of_every_thread_add_up():
    def work(_):
        for _ in range(100):
            take([10], [0])

    with ThreadPoolExecutor(4) as threads:
        threads.submit(work, 0).result()  # so that one thread is older than the profile
        with cupyops.profile() as p:
            list(threads.map(work, range(8)))
    assert outcomes(p) == [("cupyops.take", 0, {ON_HOST: 800}, {})]


def test_profiles_nest_and_one_can_be_resumed_but_not_entered_twice():
    def call():
        take([10], [0])

    with cupyops.profile() as outer:
        with cupyops.profile() as inner:
            call()
        call()
        with pytest.raises(RuntimeError, match="already recording"), outer:
            pass
        call()
    with inner:
        call()
    assert [p.rows[0].passed[ON_HOST] for p in (outer, inner)] == [3, 2]


def test_functions_keep_their_signature_and_pickling_and_get_their_code_back():
    functions = [take, cupyops.add.at.__func__, programs._compiled]
    before = [(f.__code__, f.__kwdefaults__, vars(f).copy()) for f in functions]
    signature = inspect.signature(take)
    with suppress(KeyError), cupyops.profile():
        assert inspect.signature(take) == signature
        assert pickle.loads(pickle.dumps(take)) is take
        raise KeyError
    assert [(f.__code__, f.__kwdefaults__, vars(f)) for f in functions] == before


def test_it_needs_no_cupy():
    program = (
        "import sys; sys.modules['cupy'] = None; import cupyops\n"
        "with cupyops.profile() as p: cupyops.softmax([0.0])\n"
        "print(p)"
    )
    assert "<string>:2  cupyops.softmax" in python("-c", program).stdout


def test_a_direct_call_is_served_or_raises_and_its_compiling_is_counted_once(sim, monkeypatch):
    sim.backend = type(sim.backend)(sim.backend.spec)  # which has no programs
    a = sim.put(A)
    with cupyops.profile() as p:
        take(a, ROWS, 0)
        take(a, ROWS, 0)
        cupyops.explain(take, a, ROWS, 0)
        with pytest.raises(np.exceptions.AxisError):
            take(a, ROWS, 2)
    served = ("cupyops.take", 1, {}, {})
    assert outcomes(p) == [served, served, ("cupyops.take", 0, {}, {"AxisError": 1})]
    assert p.rows[0].compile_seconds > p.rows[1].compile_seconds == 0
    assert "1 raised AxisError" in str(p)


def test_hooked_calls_are_served_or_passed_on_as_the_report_says(place, cp):
    a, rows, floats = place.put(A), place.put(ROWS), place.put([0.5])
    inside_cupy = eval("lambda a, i: a[i]", {"__name__": "cupyx.scipy.some_algorithm"})
    with cupyops.profile() as p:
        a[1:, 0]
        for key in (rows, rows, floats):
            with suppress(IndexError):
                a[key]
        np.take(a, rows, axis=0)
        inside_cupy(a, rows)
        cp.multiply.at(a, rows, 2)
    rejected = {"input that cupyops rejects (IndexError)": 1}
    assert outcomes(p) == [
        ("getitem", 2, rejected, {}),
        ("take", 1, {}, {}),
        ("getitem in <lambda>", 1, {}, {}),
        ("ufunc.at", 1, {}, {}),
    ]
    assert {row.file for row in p.rows} == {__file__}
    assert cupyops.report().served == {"getitem": 3, "take": 1, "ufunc.at": 1}


def test_it_follows_install_and_uninstall_and_restores_the_very_same_hooks(place, cp):
    def index():
        with suppress(cp.cuda.runtime.CUDARuntimeError):  # if CuPy has no GPU
            a[rows]

    a, rows, hooked = place.put(A), place.put(ROWS), dict(vars(cp.ndarray))
    with cupyops.profile():
        pass
    assert dict(vars(cp.ndarray)) == hooked
    with cupyops.profile() as p:
        cupyops.uninstall()
        index()
        with cupyops.install():
            index()
    assert outcomes(p) == [("getitem", 1, {"cupyops is not installed": 1}, {})]
    assert "__getitem__" not in vars(cp.ndarray)


@pytest.mark.gpu
def test_gpu_time_is_the_calls_own_on_its_stream(cp):
    a, rows = cp.zeros((2**20, 64), cp.float32), cp.arange(2**20)
    with cp.cuda.Stream(non_blocking=True) as stream, cupyops.install():
        cp.cuda.Device().synchronize()
        a[rows]
        with cupyops.profile() as p:
            keep_stream_busy()
            stream.record(busy := cp.cuda.Event())
            a[rows]
            stream.record(end := cp.cuda.Event())
    (row,) = p.rows
    end.synchronize()
    assert 0 < 1000 * row.gpu_seconds <= cp.cuda.get_elapsed_time(busy, end)


@pytest.mark.gpu
def test_cupys_compiling_is_counted_for_a_call_that_it_runs(cp):
    a, rows = cp.array(np.zeros((2, 3, 2, 2), np.uint16)), cp.array(np.zeros(1, np.int16))
    cp.clear_memo()
    with cupyops.profile() as p:
        a.take(rows, 2)
    assert p.rows[0].compile_seconds > 0


@pytest.mark.gpu
def test_a_captured_call_is_counted_and_not_timed_and_its_graph_works(cp):
    a, rows = cp.array(A), cp.array(ROWS)
    cp.cuda.Device().synchronize()
    with cp.cuda.Stream(non_blocking=True) as stream, cupyops.profile() as p:
        take(a, rows, 0)
        stream.begin_capture()
        result = take(a, rows, 0)
        stream.end_capture().launch()
        np.testing.assert_array_equal(result.get(), A[ROWS])
    assert [(r.served, r.captured, r.gpu_seconds > 0) for r in p.rows] == [
        (1, 0, True),
        (1, 1, False),
    ]


@pytest.mark.gpu
def test_nvtx_ranges_are_balanced_and_events_are_reused(cp, monkeypatch):
    from cupyops._dropin import timers

    a, rows, marks = cp.array(A), cp.array(ROWS), []
    monkeypatch.setattr(timers.nvtx, "RangePush", marks.append)
    monkeypatch.setattr(timers.nvtx, "RangePop", lambda: marks.append(None))
    monkeypatch.setattr(timers, "_MAX_UNREAD", 4)
    with cupyops.install(), cupyops.profile():
        for _ in range(20):
            a[rows]
        with pytest.raises(np.exceptions.AxisError):
            take(a, rows, 2)
        assert len(timers._unread) <= 8
    take(a, rows, 0)
    assert marks == ["cupyops: getitem", None] * 20 + ["cupyops.take", None]
