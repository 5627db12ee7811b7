"""Hooks on a module are set when the program imports it, and not before."""

import importlib
import sys
import threading
from contextlib import ExitStack

import pytest

from cupyops._dropin.imports import ImportWatcher
from tests.support.processes import python


@pytest.fixture
def late(tmp_path, monkeypatch):
    """The file of a module `late`, which nothing has imported."""
    monkeypatch.syspath_prepend(tmp_path)
    (file := tmp_path / "late.py").write_text("VALUE = 1")
    finders = sys.meta_path.copy()
    yield file
    sys.modules.pop("late", None)
    assert sys.meta_path == finders


def test_actions_run_once_in_order_after_the_import_and_leave_no_trace(late):
    watcher, seen = ImportWatcher(threading.RLock()), []
    with ExitStack() as undo:
        watcher.when_imported("late", lambda: seen.append(sys.modules["late"].VALUE), undo)
        watcher.when_imported("late", lambda: seen.append(2), undo)
        assert importlib.util.find_spec("late").loader.get_source("late") == "VALUE = 1"
        assert seen == []
        module = importlib.import_module("late")
        assert (seen, watcher in sys.meta_path) == ([1, 2], False)
        assert type(module.__loader__) is importlib.machinery.SourceFileLoader
        assert module.__spec__.loader is module.__loader__
        watcher.when_imported("late", lambda: seen.append(3), undo)
        assert seen == [1, 2, 3]


def test_an_action_that_was_undone_never_runs(late):
    with ExitStack() as undo:
        ImportWatcher(threading.RLock()).when_imported("late", pytest.fail, undo)
    assert importlib.import_module("late").VALUE == 1


def test_an_import_that_fails_keeps_its_error_and_the_action_waits_on(late):
    seen = []
    late.write_text("raise KeyError('broken')")
    with ExitStack() as undo:
        ImportWatcher(threading.RLock()).when_imported("late", lambda: seen.append(1), undo)
        with pytest.raises(KeyError, match="broken"):
            importlib.import_module("late")
        assert seen == []
        late.write_text("")
        importlib.import_module("late")
    assert seen == [1]


def test_install_imports_no_part_of_cupyx_scipy_but_hooks_it_once_imported():
    pytest.importorskip("cupy", exc_type=ImportError)
    program = """
import sys, contextlib, cupyops
cupyops.install()
with cupyops.profile() as p:
    assert not [name for name in sys.modules if "scipy" in name]
    from cupyx.scipy.special import softmax
    with contextlib.suppress(Exception):
        softmax("text")
print(cupyops.report().passed, [(row.call, row.passed) for row in p.rows])
cupyops.uninstall()
assert softmax.__code__.co_name == "softmax"
assert "ImportWatcher" not in repr(sys.meta_path)
"""
    passed = {"not a CuPy array": 1}
    assert python("-c", program).stdout == f"{ {'softmax': passed} } {[('softmax', passed)]}\n"
