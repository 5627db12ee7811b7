"""Checks of an argument's values: at once where the host has them, and otherwise by a kernel."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from cupyops._core.checks import Check
from cupyops._core.errors import bad_index
from cupyops._core.options import Bounds
from cupyops._core.subscript import Subscript
from cupyops._host.checks import min_and_max, require_valid
from cupyops._ops.steps.copying import dense_copy
from cupyops._ops.steps.indices import extremes
from cupyops._ops.steps.keys import out_of_bounds
from cupyops._runtime.program import Summary
from cupyops._runtime.tracing import Array, Traced


def is_on_host(values: Array) -> bool:
    return not isinstance(values, Traced) or values.is_from_host


def inspect(values: Array, function: Summary, *arguments: Any) -> None:
    """Calls `function` on the values before any write. For those on the GPU, it waits."""
    if not isinstance(values, Traced):
        function(values, *arguments)
    elif values.is_from_host:
        values.trace.inspect(values, function, *arguments)
    else:
        values.trace.read(dense_copy(values), function, *arguments)


def _inspect_extremes(values: Array, function: Summary, *arguments: Any) -> None:
    """As `inspect`, for a function that looks only at the minimum and the maximum."""
    (inspect if is_on_host(values) else extremes)(values, function, *arguments)


def require(values: Array, check: Check, limit: int = 0, waits: bool = False) -> None:
    """Checks every value. A bad one on the GPU raises later, unless this `waits` for it."""
    if not values.size:
        return
    if waits or is_on_host(values):
        look = _inspect_extremes if check.rule.test == "IntegerRange" else inspect
        look(values, require_valid, check.rule, check.argument, limit)
    else:
        values.trace.check(values, check, limit)


def _require_indices(indices: NDArray[Any], axis: int, size: int) -> tuple[()]:
    for value in min_and_max(indices):
        if not -size <= value < size:  # no rejection: CuPy would wrap the index
            raise IndexError(out_of_bounds(value, axis, size))
    return ()


def checked_bounds(
    array: Array,
    subscript: Subscript,
    indices: Sequence[Array],
    bounds: Bounds,
    outlier: Traced | None = None,
) -> Bounds:
    """Makes the checks that can be made before a kernel runs, and gives the bounds for that kernel.

    A scatter plan's `outlier` is checked in place of its indices, which its kernels do not read.
    """
    unchecked = []
    for lookup, index in zip(subscript.lookups, indices, strict=True):
        size = lookup.size(array.shape)
        if not index.size or not (bounds == "raise" or isinstance(bounds, Check)):
            continue
        if bounds == "raise" or is_on_host(index):
            _inspect_extremes(index, _require_indices, lookup.label, size)
        elif index.is_argument:  # not a mask's positions
            unchecked.append((outlier or index, size))
    if (
        not array.size
        and bounds not in ("raise", "fill", "drop", "strict")
        and all(subscript.shape)
    ):
        axis = next(each.label for each in subscript.lookups if not each.size(array.shape))
        raise bad_index(f"cannot do a non-empty take from or put into axis {axis}, which is empty")
    if not isinstance(bounds, Check):
        return bounds
    if unchecked and not outlier and all(subscript.shape):
        armed: Check = array.trace.armed(bounds)
        return armed
    for index, size in unchecked:  # which no kernel would read
        require(index, bounds, size)
    return "drop"
