"""Runs a script for `run --fuse`, as `python script` would but for the rewriting.

sitecustomize.py has loaded the rewriter, so this imports neither cupyops nor NumPy.
"""

import builtins
import os
import sys
from types import ModuleType

from cupyops._fusion.importing import FusingLoader

if __name__ == "__main__":
    del sys.argv[0]
    path = os.path.join(os.getcwd(), sys.argv[0])
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    this, script = sys.modules["__main__"], ModuleType("__main__")
    loader = FusingLoader("__main__", path)
    vars(script).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    sys.modules["__main__"] = script
    try:
        exec(loader.get_code("__main__"), vars(script))
    except BaseException as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # the script's
        raise
