"""The public names of a namespace."""

from collections.abc import Mapping
from typing import Any

_SHADOWING = ("all", "any", "max", "min", "sum")


def public_names(namespace: Mapping[str, Any]) -> list[str]:
    """Those of `__all__`, and those that it leaves out because they are Python's builtins too."""
    return [*namespace["__all__"], *[name for name in _SHADOWING if name in namespace]]
