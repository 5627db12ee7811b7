"""Keeps pickles readable when private modules move. A pickle names the module of what it holds."""

import sys
from typing import Any

# Pickles from version 0.1.0 may name these modules. All that they refer to there is public.
_FORMER_MODULES = (
    "_header",
    "_indexing",
    "_info",
    "_masking",
    "_options",
    "_scatter",
    "_scatter_plan",
    "_segments",
    "_softmax",
    "_ufuncs",
)


def give_stable_names(package: dict[str, Any]) -> None:
    """Makes each public name of the package pickle as `cupyops.name`."""
    for name in package["__all__"]:
        package[name].__module__ = "cupyops"
    for name in _FORMER_MODULES:
        sys.modules[f"cupyops.{name}"] = sys.modules["cupyops"]
    sys.modules["cupyops._explain"] = sys.modules["cupyops._tools.explain"]  # has its result types
