"""Bad values: at once from the host, and without waiting from the GPU."""

import itertools
import re
import threading

import numpy as np
import pytest

import cupyops
from tests.support.interrupts import interrupted_at
from tests.support.processes import python

X = np.arange(6, dtype=np.float32)
ROWS = np.arange(24, dtype=np.float32).reshape(6, 4)


def case(function, argument, value, error, call, bad, name=None):
    """`call(x, rows, bad)` passes `bad`, which holds `value`, as `argument` of `function`."""
    values = (function, argument, value, error, call, np.asarray(bad))
    return pytest.param(*values, id=f"{function}-{name or argument}")


def index(function, argument, call, bad=(1, 7), name=None):
    return case(function, argument, np.ravel(bad)[-1], IndexError, call, bad, name)


def value(function, argument, bad_value, call, bad, name=None):
    return case(function, argument, bad_value, ValueError, call, bad, name)


def setting(name, bad):
    def call(x, rows, given):
        return cupyops.sample(rows[:2], seed=0, **{name: given})

    return value("sample", name, bad[-1], call, bad)


def by_segments(function, kind, bad_value, bad, name, **settings):
    def call(x, rows, given):
        return getattr(cupyops, function)(x, **{kind: given}, **settings)

    return value(function, kind, bad_value, call, bad, name)


CASES = [
    index("take", "indices", lambda x, rows, i: cupyops.take(x, i)),
    index("take", "indices", lambda x, rows, i: cupyops.take(x, i), [-6, -7], "negative"),
    index("take", "indices", lambda x, rows, i: cupyops.take(x, i), np.uint64([2**64 - 1]), "huge"),
    index("take", "indices", lambda x, rows, i: cupyops.take(rows[:, :0], i, 0), name="no-columns"),
    index("take_along_axis", "indices", lambda x, rows, i: cupyops.take_along_axis(x, i)),
    index("getitem", "key", lambda x, rows, i: cupyops.getitem(rows, (slice(None), i))),
    index("put", "ind", lambda x, rows, i: cupyops.put(x, i, 9)),
    index("put", "ind", lambda x, r, i: cupyops.put(x, i, r[0], deterministic=True), name="last"),
    index("put_along_axis", "indices", lambda x, rows, i: cupyops.put_along_axis(x, i, 9, 0)),
    index("setitem", "key", lambda x, rows, i: cupyops.setitem(rows, i, 9)),
    index("scatter_add", "slices", lambda x, rows, i: cupyops.scatter_add(x, i, 1)),
    index("scatter_max", "slices", lambda x, rows, i: cupyops.scatter_max(rows, i, 99)),
    index("add.at", "indices", lambda x, rows, i: cupyops.add.at(x, i, 1, deterministic=True)),
    index(
        "scatter_add",
        "slices",
        lambda x, rows, i: cupyops.scatter_add(x, cupyops.plan_scatter(i, 6), 1),
        name="plan",
    ),
    index("add.reduceat", "indices", lambda x, rows, i: cupyops.add.reduceat(x, i), [0, -1]),
    index("gather_reduce", "indices", lambda x, rows, i: cupyops.gather_reduce(rows, i, [0, 2])),
    index("gather_scatter", "slices", lambda x, r, i: cupyops.gather_scatter(x, i, r[0], [0, 1])),
    index("gather_scatter", "indices", lambda x, r, i: cupyops.gather_scatter(x, [0, 1], r[0], i)),
    value(
        "searchsorted", "sorter", 9, lambda x, r, i: cupyops.searchsorted(x, 2, sorter=i), [9] * 6
    ),
    by_segments("segment_reduce", "offsets", 2, [0, 4, 2, 6], "falling"),
    by_segments("segment_reduce", "offsets", 7, [0, 7], "past-the-end", reduce="median"),
    by_segments("segment_softmax", "offsets", -1, [-1, 3], "negative"),
    by_segments("segment_reduce", "lengths", -2, [3, -2], "negative-length"),
    by_segments("segment_reduce", "lengths", 8, [4, 4], "too-long", reduce="var"),
    value("gather_reduce", "offsets", 3, lambda x, r, o: cupyops.gather_reduce(x, [0], o), [0, 3]),
    value("repeat", "repeats", -3, lambda x, rows, n: cupyops.repeat(x[:2], n, size=4), [1, -3]),
    value("quantile", "q", 50.0, lambda x, rows, q: cupyops.quantile(x, q), [0.5, 50]),
    value("nanpercentile", "q", np.nan, lambda x, rows, q: cupyops.nanpercentile(x, q), [np.nan]),
    value("digitize", "bins", 1.0, lambda x, rows, b: cupyops.digitize(x, b), [0.0, 2.0, 1.0, 3.0]),
    setting("temperature", [1.0, -0.5]),
    setting("top_k", [1, -4]),
    setting("top_p", [0.5, 0.0]),
    setting("min_p", [0.5, 1.5]),
]
cases = pytest.mark.parametrize(
    ("function", "argument", "bad_value", "error", "call", "bad"), CASES
)


def holding(bad_value):
    return rf"(?<![\d.]){re.escape(str(bad_value))}(?!\d)"


@cases
def test_a_bad_value_on_the_gpu_is_raised_once_and_later(
    kernels, function, argument, bad_value, error, call, bad
):
    x, rows, downloads = kernels.put(X), kernels.put(ROWS), getattr(kernels.backend, "downloads", 0)
    call(x, rows, kernels.put(bad))
    assert getattr(kernels.backend, "downloads", 0) == downloads
    with pytest.raises(error, match=holding(bad_value)) as raised:
        cupyops.synchronize()
    assert type(raised.value) is error
    assert f"in an earlier call of {function}, {argument} " in str(raised.value)
    assert 'mode="raise"' in str(raised.value)
    assert 'mode="wrap"' in str(raised.value)
    cupyops.synchronize()
    assert kernels.get(cupyops.take(kernels.put(X), kernels.put([5, -6]))).tolist() == [5, 0]


@cases
@pytest.mark.parametrize("where", ["on the host", "under raise"])
def test_a_bad_value_that_the_host_sees_raises_at_once(
    device, where, function, argument, bad_value, error, call, bad
):
    x, rows = device.put(X), device.put(ROWS)
    mode, given = ("check", bad) if where == "on the host" else ("raise", device.put(bad))
    with cupyops.options(mode=mode), pytest.raises(error, match=holding(bad_value)) as raised:
        call(x, rows, given)
    assert "earlier" not in str(raised.value)
    assert (device.get(x) == X).all()
    assert (device.get(rows) == ROWS).all()


def fails(device):
    """Leaves an error in the log, once its kernel has run."""
    result = cupyops.take(device.put(X), device.put([2, 7]))
    assert device.get(result).tolist() == [2, 0]


def test_a_kernel_goes_on_as_under_drop(kernels):
    x = kernels.put(X)
    cupyops.scatter_add(x, kernels.put([7, -1, -7, 0]), 10)
    assert kernels.get(x).tolist() == [10, 1, 2, 3, 4, 15]
    with pytest.raises(IndexError, match="axis of size 6"):
        cupyops.synchronize()


def test_the_next_call_raises_before_it_does_anything(kernels):
    x = kernels.put(X)
    fails(kernels)
    with pytest.raises(IndexError, match="earlier call of take"):
        cupyops.setitem(x, ..., 9)
    assert (kernels.get(x) == X).all()
    cupyops.setitem(x, ..., 9)
    assert (kernels.get(x) == 9).all()


def test_each_failing_call_has_its_own_error(kernels):
    for _ in range(3):
        fails(kernels)
        with pytest.raises(IndexError):
            cupyops.synchronize()


def test_a_call_that_waits_anyway_raises_its_own_error(kernels):
    key = (kernels.put([True, False, True, False, False, False]), kernels.put([1, 4]))
    with pytest.raises(IndexError, match="key holds 4"):
        cupyops.getitem(kernels.put(ROWS), key)


def test_two_bad_arguments_make_one_error(kernels):
    a, table, bad = kernels.put(X), kernels.put(X), kernels.put([7, 0])
    cupyops.gather_scatter(a, bad, table, bad[::-1])
    with pytest.raises(IndexError) as raised:
        cupyops.synchronize()
    assert len(raised.value.__notes__) == 1
    cupyops.synchronize()


def test_a_report_that_comes_after_its_error_is_not_raised_again(sim):
    fails(sim)
    with pytest.raises(IndexError):
        cupyops.synchronize()
    cupyops.synchronize()
    sim.backend.faults.changed[0] = 1  # as a thread that is still running would set it
    cupyops.synchronize()
    assert not sim.backend.faults.changed[0]


def test_checking_takes_no_launch(kernels):
    x, indices = kernels.put(X), kernels.put([0, 2, 6])
    for function, arguments in [
        (cupyops.take, (x, indices[:2])),
        (cupyops.add.reduceat, (x, indices[:2])),
        (cupyops.digitize, (x, indices)),
    ]:
        checked = cupyops.explain(function, *arguments).launches
        with cupyops.options(mode="wrap"):
            assert checked == cupyops.explain(function, *arguments).launches


def test_ids_out_of_range_still_mean_no_segment(device):
    sums = cupyops.segment_reduce(
        device.put(X), ids=device.put([0, -1, 2, 1, 9, 1]), num_segments=2
    )
    assert device.get(sums).tolist() == [0, 8]


def test_an_interrupt_never_loses_an_error(kernels):
    shown = []

    def synchronize():
        try:
            cupyops.synchronize()
        except IndexError as error:
            shown.append(error)
        except KeyboardInterrupt as interrupt:  # an error that was on its way is printed with it
            shown.extend([interrupt.__context__] * isinstance(interrupt.__context__, IndexError))
            raise

    for point in itertools.count():
        fails(kernels)
        is_interrupted = interrupted_at(point, synchronize, events=("line",))
        synchronize()
        assert len(shown) == point + 1
        if not is_interrupted:
            break
    assert point > 10


def test_cupys_spellings_wrap_until_a_mode_is_set(place):
    x, bad = place.put(X), place.put([7])
    assert place.get(x[bad]).tolist() == place.get(x.take(bad)).tolist() == [1]
    with cupyops.options(deterministic=True):
        x[bad] = 5
    cupyops.synchronize()
    with cupyops.options(mode="check"):
        assert place.get(x[bad]).tolist() == [0]
    with pytest.raises(IndexError, match="earlier call of getitem"):
        x[bad]  # which must not pass for a call that we refuse, and go to CuPy


@pytest.mark.parametrize(("mode", "output"), [("", "0"), ("wrap", "[1]")])
def test_the_environment_can_restore_wrapping(mode, output):
    program = "import cupyops\ntry: print(cupyops.take([0, 1], [3]))\nexcept IndexError: print(0)"
    assert python("-c", program, CUPYOPS_MODE=mode).stdout.strip() == output


@pytest.mark.parametrize(
    "device_name",
    [pytest.param(name, marks=getattr(pytest.mark, name[:3])) for name in ("sim32", "gpu")],
)
def test_an_error_that_is_left_at_exit_is_printed(device_name):
    program = f"""
import cupyops
from tests.support.devices import open_device
with open_device({device_name!r}) as device:
    cupyops.gather_scatter(*map(device.put, ([1.0], [7, 0], [1.0], [0, 8])))
"""
    printed = python("-c", program).stderr
    assert "IndexError: in an earlier call of gather_scatter" in printed
    assert "slices holds 7" in printed
    assert "indices holds 8" in printed


# ---- Graphs, streams and threads ----


def test_every_replay_of_a_graph_reports_anew(gpu):
    import cupy as cp

    x, indices, stream = gpu.put(X), gpu.put([0, 1]), cp.cuda.Stream(non_blocking=True)
    offsets = gpu.put([0, 2, 6])
    cp.cuda.Device().synchronize()
    with stream:
        stream.begin_capture()
        cupyops.take(x, indices), cupyops.segment_reduce(x, offsets=offsets)
        graph = stream.end_capture()
        for array, bad_value, error in [(indices, 7, IndexError), (offsets, 9, ValueError)] * 2:
            graph.launch(stream)
            cupyops.synchronize()
            array[1] = bad_value
            graph.launch(stream)
            with pytest.raises(error, match=f"holds {bad_value}"):
                cupyops.synchronize()
            cupyops.synchronize()
            array[1] = 2


def test_synchronize_cannot_be_captured(gpu):
    import cupy as cp

    with cp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        with pytest.raises(RuntimeError, match="cannot be captured"):
            cupyops.synchronize()
        stream.end_capture()


def test_threads_and_streams_raise_one_error_for_each_failing_call(gpu):
    import cupy as cp

    x, good = gpu.put(X), gpu.put([1])
    bad = cp.full(2**24, 7)  # so that its kernels go on reporting after the error is raised
    cp.cuda.Device().synchronize()
    errors, done = [], threading.Event()

    def attempt(function, *arguments, **settings):
        try:
            function(*arguments, **settings)
        except IndexError as error:
            errors.append(error)

    def poll():
        with cp.cuda.Stream(non_blocking=True):
            while not done.is_set():
                attempt(cupyops.take, x, good)

    threads = [threading.Thread(target=poll) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        with cp.cuda.Stream(non_blocking=True):
            for calls in range(1, 11):
                cupyops.scatter_add(x, bad, 1, deterministic=calls % 2 == 0)
                attempt(cupyops.synchronize)
                assert len(errors) <= calls
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert len(errors) == 10
