"""The programs, calls and memory benchmarks, with NumPy and SciPy standing in for CuPy."""

import importlib
import itertools
import json
import os
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.ndimage
import scipy.special

import cupyops
from benchmarks import __main__ as cli
from benchmarks import commands, program_runs, programs, report, table
from benchmarks.agreement import mismatch
from benchmarks.workers import Worker

pytest.importorskip("cupy")
# SciPy averages label 0 too, which no pixel has.
pytestmark = pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning:scipy.ndimage.*")

MACHINE = {"gpu": "imaginary GPU", "copy_bytes_per_second": 3e12, "versions": {"cupy": "14"}}

# Each program's reduced sizes, and the calls in it that cupyops is to speed up.
SMALL = {
    "attention decode": ({"STEPS": 12}, ["softmax"]),
    "graph minibatches": (
        {"STEPS": 5, "MOST_EDGES": 900, "SOURCES": 200, "TARGETS": 50},
        ["add.at", "bincount"],
    ),
    "particles": ({"STEPS": 3, "PARTICLES": 20_000}, ["add.at"]),
    "kmeans": ({"STEPS": 2, "POINTS": 4_000}, ["argmin", "add.at", "bincount"]),
    "cell regions": (
        {"REGIONS_ACROSS": 3},
        ["unique", "mean", "standard_deviation", "maximum", "minimum"],
    ),
    "nearest neighbours": ({"QUERIES": 30, "POINTS": 2_000}, ["argpartition", "add.at"]),
    "event histograms": ({"BATCHES": 2, "EVENTS": 6_000}, ["repeat", "histogram", "histogram2d"]),
    "embedding training": (
        {"STEPS": 3, "MOST_TOKENS": 100, "VOCABULARY": 101, "WIDTH": 16},
        ["softmax", "add.at"],
    ),
    "small stencil": ({"STEPS": 10}, []),
    "image stacking": ({"SIDE": 100}, ["median", "percentile"]),
    "kmer counting": ({"READS": 300, "GENOME": 3_000}, ["searchsorted"]),
    "voxel grid": ({"SWEEPS": 2, "POINTS": 18_000}, ["add.at"]),
    "portfolio risk": ({"ROUNDS": 2, "PATHS": 300}, ["quantile", "argmin", "bincount"]),
    "expert routing": ({"STEPS": 2, "MOST_TOKENS": 100}, ["argpartition", "softmax"]),
}


class StandIn:
    """A module under CuPy's names. `hooks` maps a name to a function of the original and a call."""

    def __init__(self, module, hooks, **extras):
        self._module, self._hooks = module, hooks
        vars(self).update(extras)

    def _hooked(self, name, original):
        hook = self._hooks.get(name)
        return (lambda *args, **kwargs: hook(original, *args, **kwargs)) if hook else original

    def __getattr__(self, name):
        if name == "add":
            return SimpleNamespace(at=self._hooked("add.at", np.add.at))
        return self._hooked(name, getattr(self._module, name))


@pytest.fixture
def hooks(monkeypatch):
    """Puts the benchmarks on the host, at reduced sizes."""
    hooks = {}
    pool = SimpleNamespace(free_all_blocks=lambda: None, used_bytes=int, total_bytes=int)
    stand_ins = {
        "cp": StandIn(
            np,
            hooks,
            asnumpy=np.array,
            cuda=SimpleNamespace(runtime=SimpleNamespace(deviceSynchronize=lambda: None)),
            get_default_memory_pool=lambda: pool,
        ),
        "special": StandIn(scipy.special, hooks),
        "ndimage": StandIn(scipy.ndimage, hooks),
    }
    sizes = {programs.load(name): constants for name, (constants, _) in SMALL.items()}
    sizes[job_module("program_jobs")] = {"gc": SimpleNamespace(collect=int, freeze=int)}
    sizes[job_module("call_jobs")] = {"_ROUNDS": 3, "_CALLS": 2, "_LEAD_IN": 1}
    sizes[job_module("memory_jobs")] = {"_SMALLEST": 16, "_SIZES": 256}
    for module, constants in sizes.items():
        used = {name: each for name, each in stand_ins.items() if hasattr(module, name)}
        for name, value in (constants | used).items():
            monkeypatch.setattr(module, name, value)
    yield hooks
    cupyops.uninstall()
    job_module("program_jobs")._data.cache_clear()
    job_module("memory_jobs")._operations.cache_clear()


def job_module(name):
    return importlib.import_module(f"benchmarks.{name}")


def results(name, variation=0):
    return job_module("program_jobs").run(name, variation)["arrays"]


class LocalWorker:
    """A worker in this process, which keeps its own state of `install()` and logs its jobs."""

    def __init__(self, log, **environment):
        self.log, self.environment, self.installed = log, environment, False
        folder = environment.get("CUPY_CACHE_DIR")
        self.began_with = folder and os.listdir(folder)

    def call(self, job, *arguments):
        if job == "machine":
            return MACHINE
        module, function = job.split(".")
        cupyops.install() if self.installed else cupyops.uninstall()
        try:
            reply = getattr(job_module(module), function)(*arguments)
        except ArithmeticError as error:
            reply = {"failure": repr(error)}
        self.installed = cupyops.report().installed
        if folder := self.environment.get("CUPY_CACHE_DIR"):
            Path(folder, f"{len(self.log)}.cubin").touch()
        self.log.append((self, function, arguments, folder and len(os.listdir(folder))))
        return reply

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


@pytest.fixture
def log(hooks, monkeypatch):
    """Runs the commands' jobs in this process, one at a time, and lists them."""
    log = []
    pool = program_runs.ThreadPoolExecutor
    monkeypatch.setattr(program_runs, "ThreadPoolExecutor", lambda _: pool(1))
    for module in (commands, program_runs):
        monkeypatch.setattr(module, "Worker", lambda **settings: LocalWorker(log, **settings))
    monkeypatch.setattr(commands, "prepared", lambda *_: nullcontext((LocalWorker(log), MACHINE)))
    return log


def command(*words):
    args = cli._parser().parse_args(list(map(str, words)))
    return cli._command(args)(args.out)


@pytest.mark.parametrize("name", programs.NAMES)
def test_a_program_is_plain_cupy_and_leaves_its_data_alone(name, hooks):
    assert "cupyops" not in Path(programs.load(name).__file__).read_text()
    first = results(name)
    assert all(each.size and np.ptp(each) for each in first)
    assert mismatch(first, results(name), 0) is None


@pytest.mark.parametrize("name", programs.NAMES)
def test_no_variation_meets_the_shapes_of_another(name, hooks):
    def record(original, *args, **kwargs):
        parts = [part for each in args for part in (each if type(each) is tuple else [each])]
        shapes[-1].add((original, *map(np.shape, parts)))
        return original(*args, **kwargs)

    hooks.update(dict.fromkeys(set(SMALL[name][1]), record))
    shapes = []
    for variation in range(programs.VARIATIONS):
        shapes.append(set())
        returned = results(name, variation)
        shapes[-1] = shapes[-1] or {returned[0].shape}
    assert len(set().union(*shapes)) == sum(map(len, shapes))


@pytest.mark.parametrize(
    ("name", "call"), [(name, call) for name, (_, calls) in SMALL.items() for call in calls]
)
def test_a_wrong_call_shows_in_the_results(name, call, hooks):
    def spoiled(original, *args, **kwargs):
        if call == "add.at":
            return original(*args[:2], 2 * args[2])
        result = original(*args, **kwargs)
        if isinstance(result, tuple):
            return np.roll(result[0], 1), *result[1:]
        return np.roll(result, 1, axis=-1)

    expected = results(name)
    hooks[call] = spoiled
    assert mismatch(expected, results(name), programs.load(name).TOLERANCE)


@pytest.mark.parametrize("name", programs.NAMES)
def test_other_rounding_and_other_orders_are_within_the_tolerance(name, hooks):
    def add_at(original, a, key, values):
        wide = a.astype(np.float64)
        original(wide, key, values)
        a[...] = wide

    expected = results(name)
    hooks["add.at"] = add_at
    hooks["softmax"] = lambda original, x, axis: original(x.astype(float), axis).astype(x.dtype)
    hooks["argpartition"] = lambda _, a, kth, axis: np.argsort(a, axis)
    assert mismatch(expected, results(name), programs.load(name).TOLERANCE) is None


@pytest.mark.parametrize(
    ("expected", "found", "reason"),
    [
        ([100.0, 0.0], [100.0, 0.2], "differs by 0.2, and may by 0.1"),
        ([100.0, 0.0], [100.0, np.nan], "not finite"),
        ([10**6, 0], [10**6, 1], "differs in 1 of 2"),
        ([1.0], [1], "is int64 (1,), not float64 (1,)"),
        ([1.0], [1.0, 1.0], "is float64 (2,), not float64 (1,)"),
    ],
)
def test_a_mismatch_is_described(expected, found, reason):
    assert reason in mismatch([np.array(expected)], [np.array(found)], 1e-3)


def test_cold_starts_come_first_and_the_sides_take_turns(log, tmp_path):
    assert command("programs", "--match", "stencil", "--repeats", 2, "--out", tmp_path)
    runs = [(worker, arguments[1], files) for worker, job, arguments, files in log if job == "run"]
    cold, timed = runs[:2], runs[2:]
    assert {worker.installed for worker, *_ in cold} == {False, True}
    for worker, *_ in cold:
        assert (worker.began_with, worker.environment["CUDA_CACHE_DISABLE"]) == ([], "1")
    order = [(variation, worker.installed) for worker, variation, _ in timed]
    assert order == [(0, False), (0, True), (1, True), (1, False), (2, False), (2, True)]
    assert timed[0][2] == len(cold) * 2 + 3  # a file from each job so far, the cold ones included
    (row,) = json.loads((tmp_path / "programs.json").read_text())["rows"]
    assert [len(each) for each in row["samples"].values()] == [2, 2]
    assert all(each["ms"] > 0 for each in row["cold"].values())
    assert "cold, install()" in (tmp_path / "programs.md").read_text()


def test_a_failure_and_a_mismatch_lose_no_other_program(log, hooks, tmp_path, capsys):
    hooks["unique"] = lambda *_: 1 / 0
    hooks["bincount"] = lambda original, *args, **kwargs: (
        original(*args, **kwargs) + cupyops.report().installed
    )
    chosen = ["--match", "graph", "cell", "stencil"]
    assert not command("programs", *chosen, "--repeats", 1, "--no-cold", "--out", tmp_path)
    printed = capsys.readouterr().out
    assert "FAILED, `graph minibatches`: WRONG: result 1 differs in 50 of 50" in printed
    assert "FAILED, `cell regions`: cupy: ZeroDivisionError" in printed
    assert "over 1 of 3 programs" in printed
    assert "cold" not in printed


def test_the_table_of_programs_has_ratios_and_their_mean():
    rows = [
        {"name": name, "target": 3, "ms": {"cupy": ms, "install()": 10}, "failure": failure}
        for name, ms, failure in [("a", 20, None), ("b", 80, None), ("c", 900, "WRONG")]
    ]
    text = report.programs_markdown({"machine": MACHINE, "repeats": 5, "rows": rows})
    assert text.startswith("imaginary GPU")
    assert "| b | 80.0 | 10.0 | 8.00x | 3.00x |\n| c | 900 | 10.0 | FAILED | 3.00x |" in text
    assert "4.00x over 2 of 3 programs" in text
    assert "At the H100 target: 1." in text


def test_calls_are_timed_on_sizes_that_never_repeat(log, hooks, monkeypatch, tmp_path):
    def record(original, x, *args):
        seen.append((len(x), cupyops.report().installed))
        return original(x, *args)

    seen, direct, jobs = [], [], job_module("call_jobs")
    hooks.update(softmax=record, bincount=record)
    monkeypatch.setattr(jobs.jobs, "case_of", lambda _: SimpleNamespace(arrays=()))
    monkeypatch.setattr(jobs.timing, "measure", lambda *_: SimpleNamespace(error=0.5))
    monkeypatch.setattr(jobs, "bind", lambda library, *_: lambda: direct.append(library))
    assert command("calls", "--libraries", "cupyops", "cupy", "--out", tmp_path)

    timed = [(size, installed) for size, installed in seen if size in jobs._SIZES]
    assert len(dict(timed)) == len(timed) == 2 * sum(installed for _, installed in timed) == 36
    assert [each for each, _ in itertools.groupby(direct)][:3] == ["cupyops", "cupy", "cupyops"]
    saved = json.loads((tmp_path / "calls.json").read_text())
    assert [row["name"] for row in saved["spelled"]] == list(jobs._spellings())
    assert all(us > 0 for row in saved["spelled"] for us in row["us"].values())
    assert "| called directly | cupyops | cupy | target |" in (tmp_path / "calls.md").read_text()


def test_there_are_enough_sizes_for_every_round():
    jobs = job_module("call_jobs")
    rows = sum("[:n]" in name for name in table.HOST_TARGETS)
    assert 0 < rows * 2 * jobs._ROUNDS * (jobs._LEAD_IN + jobs._CALLS) <= len(jobs._SIZES)


def test_a_round_leaves_out_the_wait_for_the_gpu(hooks, monkeypatch):
    jobs, clock = job_module("call_jobs"), []
    monkeypatch.setattr(jobs, "time", SimpleNamespace(perf_counter=lambda: sum(clock)))
    jobs.cp.cuda.runtime.deviceSynchronize = lambda: clock.append(1)
    assert jobs._round(clock.append, itertools.repeat((7e-6,))) == pytest.approx(7)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_shows_a_leak(log, hooks, tmp_path):
    leaked = []
    hooks["bincount"] = lambda _, x: leaked.append([[len(x)] for _ in range(1000)])
    assert command("memory", "--calls", 200, "--out", tmp_path)
    points = json.loads((tmp_path / "memory.json").read_text())["points"]
    assert [point["calls"] for point in points] == list(range(0, 201, 20))
    assert len({each[0][0] for each in leaked}) == 40
    growth = points[-1]["python_objects"] - points[5]["python_objects"]
    assert growth == pytest.approx(20_000, rel=0.1)
    assert "| change since 100 |" in (tmp_path / "memory.md").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_error_in_a_thread_fails_the_memory_run(log, hooks, tmp_path):
    hooks["take"] = lambda *_, axis: 1 / 0
    assert not command("memory", "--calls", 200, "--out", tmp_path)
    assert "FAILED: ZeroDivisionError" in (tmp_path / "memory.md").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["programs", "--match", "no such"], "no such"),
        (["programs", "--repeats", 0], "from 1 to 15"),
        (["programs", "--repeats", 16], "from 1 to 15"),
        (["memory", "--calls", 0], "at least 1"),
    ],
)
def test_bad_options_are_refused(words, message):
    with pytest.raises(ValueError, match=message):
        command(*words)


def test_a_worker_finds_a_job_in_another_module():
    with Worker() as worker:
        assert worker.call("programs.select", ["kmeans"]) == ["kmeans"]
