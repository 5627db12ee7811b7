"""`python -m cupyops run --fuse`."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
IS_FUSED = "is_fused = lambda f: any(type(c).__name__ == 'Site' for c in f.__code__.co_consts)\n"


def run(folder, *arguments, **files):
    for name, text in files.items():
        path = folder / f"{name.replace('__', '/')}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(IS_FUSED + textwrap.dedent(text))
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-m", "cupyops", "run", "--fuse", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("program", [["script.py"], ["-m", "script"]])
def test_the_script_and_its_neighbours_are_fused(tmp_path, program):
    script = """
        import os, sys, textwrap, helper, package.inner
        def f(x): return x * 2 + 1
        functions = f, helper.g, package.inner.g, textwrap.TextWrapper._wrap_chunks
        print(*map(is_fused, functions), f(1), helper.g(1), "numpy" in sys.modules)
        print(__name__, os.path.basename(__file__), sys.argv[1:], sys.path[0] == os.getcwd())
    """
    helper = "def g(x): return x * 3 + 1"
    done = run(tmp_path, *program, "-x", script=script, helper=helper, package__inner=helper)
    lines = ["True True True False 3 4 False", "__main__ script.py ['-x'] True"]
    assert done.stdout.splitlines() == lines, done.stderr
    assert not list(tmp_path.rglob("*.pyc"))


def test_a_traceback_is_the_scripts_own(tmp_path):
    done = run(tmp_path, "script.py", script="x = 0\ny = 2 * x + 1 / x")
    plain = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (1, plain.stderr)


def test_statements_at_the_top_of_a_script_are_fused(tmp_path):
    pytest.importorskip("cupy", exc_type=ImportError)
    script = """
        import numpy as np, cupy, cupyops
        from tests.support.cupy_on_host import as_device_zero
        with as_device_zero() as device:
            a = device.put(np.ones(3))
            b = a * 2 + cupy.sqrt(a)
            print(device.get(b), cupyops.report().served)
    """
    done = run(tmp_path, "script.py", script=script)
    assert done.stdout == "[3. 3. 3.] {}\n", done.stderr


@pytest.mark.parametrize(
    ("library", "compiler", "argument"),
    [
        ("numba", "numba.njit", "2.0"),
        ("torch", "torch.compile(backend='eager', fullgraph=True)", "torch.tensor(2.0)"),
    ],
)
def test_a_compiler_of_bytecode_gets_the_code_as_written(tmp_path, library, compiler, argument):
    pytest.importorskip(library)
    script = f"""
        import {library}
        def inner(x): return x * 3 + 1
        helper = numba.njit(inner) if "numba" in dir() else inner
        @{compiler}
        def f(x): return helper(x) * 2 + abs(x)
        def other(x): return x * 2 + 1
        print(float(f({argument})), is_fused(other))
    """
    done = run(tmp_path, "script.py", script=script)
    assert done.stdout == "16.0 True\n", done.stderr
