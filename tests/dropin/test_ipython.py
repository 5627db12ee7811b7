"""The extension, in a real IPython."""

import json

import pytest

from tests.support.processes import python

pytest.importorskip("IPython")

# Runs each cell as a front end does, and prints what it showed, its value and its error.
SESSION = """
import contextlib, io, json, sys
from IPython.core.interactiveshell import InteractiveShell
shell, outcomes = InteractiveShell.instance(), {}
for name, cell in json.loads(sys.argv[1]).items():
    with contextlib.redirect_stdout(io.StringIO()) as shown:
        done = shell.run_cell(cell)
    outcomes[name] = [shown.getvalue(), done.result, type(done.error_in_exec).__name__]
print(json.dumps(outcomes))
"""
CELLS = {
    "load": "%load_ext cupyops\nimport cupyops\ncupyops.report().installed",
    "profile": "%%cupyops.profile p\n%precision 3\nx = cupyops.take([1, 2], [1])\nint(x[0]) + 1",
    "kept": "[x.tolist(), [(row.line, row.call) for row in p.rows]]",
    "error": "%%cupyops.profile\ncupyops.softmax([0.0])\n1 / 0",
    "statement": "%%cupyops.profile  # no name\ny = 1",
    "bad name": "%%cupyops.profile -x\ny = 2",
    "reload": "%reload_ext cupyops\n[y, cupyops.report().installed]",
    "unload": "%unload_ext cupyops\ncupyops.report().installed",
    "gone": "%%cupyops.profile\n1",
}


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        return json.loads(python("-c", SESSION, json.dumps(CELLS)).stdout)


def test_loading_sets_the_hooks_and_unloading_removes_them_and_the_magic(cells):
    assert [cells[name][1] for name in ("load", "reload", "unload")] == [True, [1, True], False]
    assert cells["gone"][2] == "UsageError"


def test_a_cell_runs_as_usual_and_shows_its_own_lines(cells):
    shown, value, _ = cells["profile"]
    assert shown.startswith("cupyops profile: ")
    assert "x = cupyops.take([1, 2], [1])" in shown
    assert value == 3
    assert cells["kept"][1] == [[2], [[3, "cupyops.take"]]]
    assert cells["statement"][1:] == [None, "NoneType"]


def test_a_cell_that_fails_shows_its_profile_and_still_fails(cells):
    shown, _, error = cells["error"]
    assert "cupyops.softmax" in shown.partition("Total")[0]
    assert error == "ZeroDivisionError"
    assert cells["bad name"][2] == "ValueError"
