"""`nonzero`, `flatnonzero` and `argwhere`: where an array is not zero."""

from collections.abc import Sequence
from typing import Any

from cupyops._core.arguments import integer, non_negative
from cupyops._core.dtypes import INT64
from cupyops._core.errors import bad_magnitude, bad_value
from cupyops._core.layout import Shape
from cupyops._host import masks as host
from cupyops._ops.steps.copying import filled
from cupyops._ops.steps.indices import count_true, ranks
from cupyops._planning.masks.nonzero import kept_positions, plan_coordinates
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array
from cupyops._runtime.tracing import Array, Traced, host_path

Fill = int | Sequence[int]


def nonzero(a: Any, *, size: int | None = None, fill_value: Fill = 0) -> tuple[Array, ...]:
    """For each axis, the indices of the elements that are not zero, in C order.

    Their number decides the results' length, so the call synchronises. With `size` it does not:
    indices beyond that many are dropped, and missing ones are `fill_value`, which is an integer or
    one for each axis.

    `a` may have any dtype; NaN is not zero.

    >>> nonzero([[0, 7], [5, 0]], size=3, fill_value=-1)
    (array([ 0,  1, -1]), array([ 1,  0, -1]))
    """
    results: tuple[Array, ...] = _nonzero(main_array(a, "a"), *_padding(size, fill_value))
    return results


def flatnonzero(a: Any, *, size: int | None = None, fill_value: int = 0) -> Array:
    """As `nonzero`, but one array of indices into the flattened `a`.

    `size` and `fill_value` are as in `nonzero`.

    >>> flatnonzero([[0, 7], [5, 0]])
    array([1, 2])
    """
    return _flatnonzero(main_array(a, "a"), *_padding(size, fill_value))


def argwhere(a: Any, *, size: int | None = None, fill_value: Fill = 0) -> Array:
    """As `nonzero`, but one array with a row for each element and a column for each axis.

    `a`, `size` and `fill_value` are as in `nonzero`.

    >>> argwhere([[0, 7], [5, 0]])
    array([[0, 1],
           [1, 0]])
    """
    return _argwhere(main_array(a, "a"), *_padding(size, fill_value))


def nonzero_as_columns(a: Any) -> Array:
    """`nonzero` in CuPy's layout: views of one array that has a row for each element."""
    return _columns(main_array(a, "a"))


def _padding(size: Any, fill_value: Any) -> tuple[int | None, Fill]:
    size = None if size is None else non_negative(size, "size")
    if isinstance(fill_value, list | tuple) or getattr(fill_value, "ndim", 0) > 0:
        return size, tuple(map(_fill, fill_value))
    return size, _fill(fill_value)


def _fill(value: Any) -> int:
    if not -(2**63) <= (fill := integer(value, "fill_value")) < 2**63:
        raise bad_magnitude(f"fill_value {fill} does not fit int64")
    return fill


def _for_each_axis(fill: Fill, ndim: int) -> Sequence[int]:
    if not isinstance(fill, Sequence):
        return (fill,) * ndim
    if len(fill) != ndim:
        raise bad_value(f"fill_value has {len(fill)} values, but the indices have {ndim} axes")
    return fill


def _require_axes(a: Array) -> None:
    if not a.ndim:
        raise bad_value("nonzero of a 0-d array has no axis to index; use flatnonzero")


@operation
def _nonzero(a: Array, size: int | None, fill: Fill) -> Array:
    _require_axes(a)
    return _coordinates(a, a.shape, size, _for_each_axis(fill, a.ndim), False)


@operation
def _columns(a: Array) -> Array:
    _require_axes(a)
    rows = _coordinates(a, a.shape, None, (0,) * a.ndim, True)
    return tuple([rows[:, axis] for axis in range(a.ndim)])


@operation
def _flatnonzero(a: Array, size: int | None, fill: Fill) -> Array:
    return _coordinates(a, (a.size,), size, _for_each_axis(fill, 1), False)[0]


@operation
def _argwhere(a: Array, size: int | None, fill: Fill) -> Array:
    return _coordinates(a, a.shape, size, _for_each_axis(fill, a.ndim), True)


@host_path(host.coordinates)
def _coordinates(
    mask: Traced, grid: Shape, size: int | None, fill: Sequence[int], as_rows: bool
) -> Any:
    """The true elements as points of `grid`: the rows of one array, or an array for each axis."""
    trace, found, kept = mask.trace, None, kept_positions(mask.trace.spec, mask.layout)
    if size is None:
        size, found = count_true(mask, kept)
    shapes: list[Shape] = [(size, len(grid))] if as_rows else [(size,)] * len(grid)
    results = [trace.empty(shape, INT64) for shape in shapes]
    if not mask.size:
        for axis, value in enumerate(fill):
            filled(results[0][:, axis] if as_rows else results[axis], int(value))
    elif size and grid:
        plan = plan_coordinates(trace.spec, mask.layout, grid, size, fill, len(results))
        trace.run(plan, None, None, mask, found or ranks(mask, kept), *results)
    return results[0] if as_rows else tuple(results)
