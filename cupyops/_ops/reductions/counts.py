"""The reductions that ask which elements are nonzero. NaN is."""

from typing import Any

from cupyops._core.arguments import Axis
from cupyops._ops.reductions.along_axes import reduce
from cupyops._runtime.tracing import Array


def any(a: Any, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Array:
    """Whether some element of `a` along `axis` is nonzero.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.any([[0, 0], [0, 2]], axis=1)
    array([False,  True])
    """
    return reduce("any", a, axis, None, out, keepdims)


def all(a: Any, axis: Axis = None, out: Any = None, keepdims: bool = False) -> Array:
    """Whether every element of `a` along `axis` is nonzero.

    For `axis`, `out` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.all([[0, 1], [3, 2]], axis=1)
    array([False,  True])
    """
    return reduce("all", a, axis, None, out, keepdims)


def count_nonzero(a: Any, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The number of nonzero elements of `a` along `axis`, in int64.

    For `axis` and `keepdims`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.count_nonzero([[0, 1], [3, 2]], axis=1)
    array([1, 2])
    """
    return reduce("count_nonzero", a, axis, None, None, keepdims)
