"""`python -m cupyops run`, beside `python` on the same programs."""

import py_compile
import re
import zipapp
from pathlib import Path

import pytest

from tests.support.processes import ROOT, python


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, **options):
    return python("-m", "cupyops", "run", *arguments, **options)


def assert_as_python(*arguments, options=(), **variables):
    theirs = python(*options, *arguments, status=None, **variables)
    ours = python(*options, "-m", "cupyops", "run", *arguments, status=None, **variables)
    assert (ours.stdout, ours.stderr) == (theirs.stdout, theirs.stderr)
    assert ours.returncode == theirs.returncode
    return ours


SURROUNDINGS = """
import atexit, os, pickle, sys, threading, traceback

class Checkpoint: ...

def describe():
    assert vars(sys.modules["__main__"]) is globals()
    print(sorted(globals()), globals().get("__file__"), __package__, type(__builtins__))
    print(type(__loader__), __spec__ and (__spec__.name, __spec__.origin))
    print(sys.argv, sys.orig_argv, sys.path, sys.flags, sys.warnoptions, sys._xoptions)
    print(pickle.loads(pickle.dumps(Checkpoint())).__class__, sys.stdout.write_through)

describe()
traceback.print_stack()
print("numpy" in sys.modules, "sitecustomize" in sys.modules)
os.chdir("/")
print(len(__loader__.get_data(__file__)))
atexit.register(describe)
threading.Thread(target=lambda: (threading.main_thread().join(), describe())).start()
"""


@pytest.mark.parametrize(
    "program", ["app/__main__.py", "link.py", "code.pyc", "app", "app.zip", "-m app", "-m link"]
)
def test_a_program_its_late_threads_and_its_exit_handlers_see_the_same(program):
    Path("app").mkdir()
    Path("app/__main__.py").write_text(SURROUNDINGS)
    Path("link.py").symlink_to("app/__main__.py")
    zipapp.create_archive("app", "app.zip")
    py_compile.compile("link.py", "code.pyc")
    finished = assert_as_python(*program.split(), "--profile", "--", "-m", "two words")
    assert finished.stdout.count("__main__.Checkpoint") == 3


@pytest.mark.parametrize("options", ["-uOO -W error -Xutf8", "-P -X faulthandler"])
def test_the_interpreters_options_hold(options):
    Path("script.py").write_text(SURROUNDINGS.replace("sys.orig_argv, ", ""))
    assert assert_as_python("script.py", options=options.split()).returncode == 0


@pytest.mark.parametrize(
    "text",
    [
        "raise SystemExit(3)",
        "raise SystemExit('a message')",
        "def fail(): 1 / 0\nfail()",
        "import signal; signal.raise_signal(signal.SIGINT)",
        "import sys; sys.excepthook = lambda *error: print(error[2].tb_next); 1 / 0",
        "def",
        "\0",
    ],
)
def test_a_program_fails_alike(text):
    Path("script.py").write_text(text)
    assert assert_as_python("script.py").returncode != 0


@pytest.mark.parametrize("program", ["absent.py", ".", "-m absent", "-m email"])
def test_what_cannot_be_run_is_refused_alike(program):
    assert len(assert_as_python(*program.split()).stderr.splitlines()) == 1


def test_another_sitecustomize_still_runs():
    Path("sitecustomize.py").write_text("print('customized')")
    Path("script.py").write_text("import sitecustomize; print(sitecustomize.__file__)")
    finished = run("script.py", PYTHONPATH=f"{ROOT}:{Path.cwd()}")
    assert finished.stdout.splitlines()[-2:] == ["customized", str(Path.cwd() / "sitecustomize.py")]


def test_hooks_are_set_from_a_checkout_and_with_the_environment_ignored(monkeypatch):
    (script := Path("script.py").resolve()).write_text(
        "import sys, cupyops; print(cupyops.report().installed, sys.flags.optimize)"
    )
    monkeypatch.chdir(ROOT)
    assert python("-Em", "cupyops", "run", script, PYTHONOPTIMIZE="1").stdout == "True 0\n"


WORKERS = """
import atexit, multiprocessing, subprocess, sys
from concurrent.futures import ProcessPoolExecutor

def show(who):
    import cupyx.scipy.special, cupy
    hooked = "take" in vars(cupy.ndarray), hasattr(cupyx.scipy.special.softmax, "__wrapped__")
    print(who, all(hooked), flush=True)

if __name__ == "__main__":
    for method in ("spawn", "forkserver", "fork"):
        with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            pool.submit(show, method).result()
    subprocess.run([sys.executable, "-c", "import script; script.show('subprocess')"])
    atexit.register(show, "exit")
"""


def test_every_kind_of_worker_has_the_hooks_and_only_the_program_prints_a_profile():
    pytest.importorskip("cupy", exc_type=ImportError)
    Path("script.py").write_text(WORKERS)
    finished = run("--profile", "script.py")
    kinds = ["spawn", "forkserver", "fork", "subprocess", "exit"]
    assert finished.stdout.splitlines() == [f"{kind} True" for kind in kinds]
    assert len(re.findall("cupyops profile", finished.stderr)) == 1


def test_a_script_can_set_cupys_variables_before_it_imports_cupy():
    pytest.importorskip("cupy", exc_type=ImportError)
    Path("script.py").write_text(
        "import os; os.environ['CUPY_ACCELERATORS'] = ''\n"
        "import cupy; print(cupy._core.get_routine_accelerators(), 'take' in vars(cupy.ndarray))"
    )
    assert run("script.py").stdout == "[] True\n"


def test_an_exit_handler_can_be_the_first_to_import_cupy():
    pytest.importorskip("cupy", exc_type=ImportError)
    Path("script.py").write_text(
        "import atexit, threading\n"
        "atexit.register(lambda: print('take' in vars(__import__('cupy').ndarray)))"
    )
    assert run("script.py").stdout == "True\n"
