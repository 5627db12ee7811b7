"""Python imports this as it starts, in the process of `run` and in all that descend from it.

It calls `install` once the program has imported CuPy or cupyops. Until then neither they nor NumPy
are loaded, so the program can still set their environment variables. Any version of Python 3 may
read this file.
"""

import atexit
import os
import sys

_FOLDER = os.path.dirname(__file__)


def _install_on_import(is_profiled: bool) -> None:
    import importlib.util
    from contextlib import ExitStack, nullcontext
    from importlib.machinery import SourceFileLoader
    from types import ModuleType

    dropin = os.path.dirname(_FOLDER)
    if importlib.util.find_spec("cupyops") is None:  # `python -m` found it in the current folder
        sys.path.append(os.path.dirname(os.path.dirname(dropin)))
    imports = ModuleType("cupyops._dropin.imports")  # by its path, as its package imports NumPy
    SourceFileLoader(imports.__name__, os.path.join(dropin, "imports.py")).exec_module(imports)

    waiting, process = ExitStack(), os.getpid()
    profile: object = "cupyops profile: the program imported neither CuPy nor cupyops"

    def install() -> None:
        nonlocal profile
        waiting.close()
        from cupyops._dropin import profiling, switch
        from cupyops._fusion.syntax import sites

        sites.enable()
        switch.install(arithmetic=os.environ.get("_CUPYOPS_RUN_ARITHMETIC") != "0")
        if is_profiled:
            profile = profiling.profile().__enter__()

    def print_profile() -> None:
        if os.getpid() == process:  # and not in a forked copy of it
            print("", profile, sep="\n", file=sys.stderr)

    if is_profiled:  # the first exit handler runs last, after the program's own and its threads
        atexit.register(print_profile)
    # With a lock, two threads that import one of the modules each would wait for one another.
    watcher = imports.ImportWatcher(nullcontext())
    for module in ("cupy", "cupyops"):
        watcher.when_imported(module, install, waiting)


def _fuse_on_import(folder: str) -> None:
    from types import ModuleType

    # An empty package stands in for ours, which would import NumPy, while the rewriter is loaded.
    package = sys.modules["cupyops"] = ModuleType("cupyops")
    package.__path__ = [os.path.dirname(os.path.dirname(_FOLDER))]
    try:
        from cupyops._fusion.importing import fuse_imports_from
    finally:
        del sys.modules["cupyops"]
    fuse_imports_from(folder)


if __name__ == "sitecustomize":
    sys.path[:] = [folder for folder in sys.path if folder != _FOLDER]
    if os.environ.get("_CUPYOPS_RUN_PREFIX") == sys.prefix:  # other environments are left alone
        _install_on_import(os.environ.pop("_CUPYOPS_RUN_PROFILE", None) is not None)
        if "_CUPYOPS_RUN_FUSE" in os.environ:
            _fuse_on_import(os.environ["_CUPYOPS_RUN_FUSE"])
    # Give way to the module that this one hides. If there is none, `site` ignores the ImportError.
    del sys.modules[__name__]
    __import__(__name__)
