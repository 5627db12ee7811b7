"""python -m cupyops info | demo | run"""

import sys
from pathlib import Path

import pytest

import cupyops
from cupyops.__main__ import _main
from cupyops._tools import demo as _demo
from tests.support.processes import HIDE_GPUS, python


def command(*arguments, **options):
    return python("-m", "cupyops", *arguments, **options)


def test_info_says_what_is_missing():
    output = command("info", **HIDE_GPUS).stdout
    assert "device: unknown" in output
    assert "No usable GPU" in output or "CuPy cannot be imported" in output


def test_device_info_without_cupy_names_the_extras(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    info = cupyops.device_info()
    assert "cuda12, cuda13 or rocm" in info.pop("problem")
    assert set(info.values()) == {None}


@pytest.mark.gpu
def test_info_describes_the_gpu():
    output = command("info").stdout
    assert f"name: {cupyops.device_info()['device']['name']}" in output
    assert "host path" not in output


def test_the_demo_runs_on_the_host_path_and_says_so():
    output = command("demo", **HIDE_GPUS).stdout
    assert "Running on the host path" in output
    assert output.count(": ok") == 4


@pytest.mark.gpu
def test_the_demo_runs_on_the_gpu_and_prints_times():
    output = command("demo").stdout
    assert "Microseconds a call" in output
    assert output.count(": ok") == 4


def test_the_demo_fails_on_a_wrong_result(monkeypatch, capsys):
    def loses_duplicates(a, indices, values):
        a[indices] += values

    monkeypatch.setattr(_demo, "device_info", lambda: {"problem": "No GPU."})
    monkeypatch.setattr(_demo, "scatter_add", loses_duplicates)
    assert _demo.demo() == 1
    assert "scatter_add: FAILED" in capsys.readouterr().out


def test_run_behaves_as_python_does_with_the_hooks_set(tmp_path):
    (tmp_path / "neighbour.py").write_text("STATUS = 3")
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, cupyops, neighbour\n"
        "print(__name__, sys.argv, cupyops.report().installed)\n"
        "sys.exit(neighbour.STATUS)\n"
    )
    arguments = [str(script), "--help", "--", "-x", "two words"]
    assert command("run", *arguments, status=3).stdout == f"__main__ {arguments} True\n"


@pytest.mark.gpu
def test_run_serves_a_script_that_never_imports_cupyops(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import cupy as cp\n"
        "a = cp.zeros(2, complex)\n"
        "cp.add.at(a, [0, 0, 1], [1j, 2, 3])\n"
        "print(a.tolist())\n"
    )
    assert command("run", script).stdout == "[(2+1j), (3+0j)]\n"


@pytest.mark.parametrize("arguments", [[], ["run"], ["run", "--profile", "-m"]])
def test_a_missing_argument_is_named(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        _main(arguments)
    assert "required" in capsys.readouterr().err


def test_a_module_runs_as_with_python_m(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("package").mkdir()
    Path("package/__init__.py").write_text("STATUS = 3")
    Path("package/__main__.py").write_text(
        "import sys, cupyops\n"
        "from . import STATUS\n"
        "print(__name__, sys.argv, sys.path[0], sys.modules['__main__'].__spec__.name)\n"
        "sys.exit(STATUS * cupyops.report().installed)\n"
    )
    arguments = ["-m", "package", "--profile", "-m", "two words"]
    finished = command("run", *arguments, status=3)
    assert (finished.stdout, finished.stderr) == (python(*arguments).stdout, "")


@pytest.mark.parametrize(("ending", "status"), [("sys.exit(4)", 4), ("1 / 0", 1)])
def test_the_profile_comes_last_however_a_script_ends(tmp_path, ending, status):
    script = tmp_path / "script.py"
    script.write_text(
        "import atexit, sys, threading, cupyops\n"
        "cupyops.take([1], [0])\n"
        "threading.Timer(0.1, lambda: cupyops.softmax([1.0])).start()\n"
        "atexit.register(lambda: cupyops.bincount([1]))\n"
        f"print('output'); {ending}\n"
    )
    finished = command("run", "--profile", script, status=status)
    assert finished.stdout == "output\n"
    _, *rows, total = finished.stderr.partition("\nLine ")[2].splitlines()
    assert [row.split()[:2] for row in rows[::2]] == [
        [f"script.py:{line}", f"cupyops.{name}"]
        for line, name in enumerate(["take", "softmax", "bincount"], start=2)
    ]
    assert total.split()[:3] == ["Total", "0", "3"]


@pytest.mark.parametrize(("options", "is_hooked"), [([], True), (["--no-arithmetic"], False)])
def test_run_can_leave_arithmetic_to_cupy(tmp_path, options, is_hooked):
    pytest.importorskip("cupy", exc_type=ImportError)
    script = tmp_path / "script.py"
    script.write_text("import cupy\nprint(*[x in vars(cupy.ndarray) for x in ('take', '__add__')])")
    assert command("run", *options, script).stdout.split() == ["True", str(is_hooked)]


@pytest.mark.gpu
def test_the_profile_of_a_cupy_module_has_gpu_times(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.py").write_text("import cupy as cp\ncp.zeros(3)[cp.array([1])]\n")
    row = command("run", "--profile", "-m", "job").stderr.splitlines()[-2].split()
    assert row[:4] == ["job.py:2", "getitem", "1", "0"]
    assert all(float(figure.replace(",", "")) > 0 for figure in row[4:6])
