"""Fast, exact indexing, scatter and softmax kernels for CuPy."""

from ._explain import explain
from ._options import options

__version__ = "0.1.0"

__all__ = [
    "explain",
    "options",
]
