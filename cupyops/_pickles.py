"""Keeps pickles readable when private modules move. A pickle names the module of what it holds."""

import sys
from typing import Any

from cupyops._core.names import public_names

# The modules that pickles from earlier versions may name, and where their contents are found.
_FORMER_MODULES = {
    "_explain": "cupyops._tools.explain",
    "_header": "cupyops._tools.header",
    "_indexing": "cupyops._ops.indexing",
    "_info": "cupyops._tools.info",
    "_masking": "cupyops._ops.masks.conditions",
    "_ops.ufuncs": "cupyops._ops.scatter.ufuncs",
    "_options": "cupyops._core.options",
    "_scatter": "cupyops",
    "_scatter_plan": "cupyops._ops.scatter.scatter_plan",
    "_segments": "cupyops",
    "_softmax": "cupyops._ops.softmax",
    "_ufuncs": "cupyops._ops.scatter.ufuncs",
}


def give_stable_names(package: dict[str, Any]) -> None:
    """Makes each public name of the package pickle as `cupyops.name`."""
    for name in public_names(package):
        package[name].__module__ = "cupyops"
    for former, current in _FORMER_MODULES.items():
        sys.modules[f"cupyops.{former}"] = sys.modules[current]
