"""top_k, partition and argpartition."""

import math
from typing import Any, Literal

import numpy as np

from cupyops._core.arguments import axis_index, flag, integer, one_of, optional_integer
from cupyops._core.dtypes import INT64
from cupyops._core.errors import bad_value
from cupyops._core.layout import Shape
from cupyops._host.selection import top_k as host
from cupyops._ops.selection import TopK
from cupyops._ops.steps.copying import copy_into
from cupyops._planning.selection.plans import plan_partition, plan_top_k
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array
from cupyops._runtime.tracing import Array, Traced, host_path


def top_k(
    a: Any,
    k: int,
    /,
    *,
    axis: int | None = -1,
    mode: Literal["largest", "smallest"] = "largest",
    sorted: bool = True,
) -> TopK:
    """The `k` largest or smallest elements along `axis`, and their indices, with the best first.

    NaN comes last in both modes, and of equal values the lowest index comes first. With
    `sorted=False` the same elements come in an unspecified order.

    `mode` is "largest" or "smallest". `k` is from 0 to the length of the axis of `a`. For `axis`,
    see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.top_k([3, 9, 1, 9, 4], 3)
    TopK(values=array([9, 9, 4]), indices=array([1, 3, 4]))
    """
    descending = one_of(mode, ("largest", "smallest"), "mode") == "largest"
    a, axis = main_array(a, "a"), optional_integer(axis, "axis")
    return TopK(*_top_k(a, integer(k, "k"), axis, descending, flag(sorted, "sorted")))


def partition(a: Any, kth: Any, axis: int | None = -1) -> Array:
    """A copy in which each element `kth` along `axis` is where a sort would put it.

    No larger element is before it, and no smaller one after it. NaN is the largest.

    `a` is not changed. `kth` is an integer or a sequence, and may count from the end. For `axis`,
    see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.partition([7, 1, 9, 3, 5], 2)[2]
    np.int64(5)
    """
    return _partitioned(a, kth, axis, gives_positions=False)


def argpartition(a: Any, kth: Any, axis: int | None = -1) -> Array:
    """The int64 indices along `axis` that would `partition` the array.

    `a` and `kth` are as in `partition`. For `axis`, see `help(cupyops)`.

    >>> import cupyops
    >>> cupyops.argpartition([7, 1, 9, 3, 5], [0, -1])[[0, -1]]
    array([1, 2])
    """
    return _partitioned(a, kth, axis, gives_positions=True)


def _line(shape: Shape, axis: int | None) -> tuple[Shape, int]:
    """The axes of a line, and its length."""
    axes = tuple(range(len(shape))) if axis is None else (axis_index(axis, len(shape)),)
    return axes, math.prod(shape[each] for each in axes)


def _with_length(shape: Shape, axes: Shape, length: int) -> Shape:
    return (*shape[: axes[0]], length, *shape[axes[-1] + 1 :]) if axes else (length,)


@operation
def _top_k(a: Array, k: int, axis: int | None, descending: bool, sorts: bool) -> Any:
    axes, length = _line(a.shape, axis)
    if not 0 <= k <= length:
        raise bad_value(f"k must be from 0 to the axis's length, {length}, not {k}")
    return _run_top_k(a, axes, k, descending, sorts)


@host_path(host.top_k)
def _run_top_k(a: Traced, axes: Shape, k: int, descending: bool, sorts: bool) -> Any:
    trace, dtypes = a.trace, (a.dtype, INT64)
    results = written = [trace.empty(_with_length(a.shape, axes, k), each) for each in dtypes]
    if a.dtype.kind == "c":  # whole lines are sorted
        shape = _with_length(a.shape, axes, math.prod(a.shape[each] for each in axes))
        written = [trace.temporary(shape, each) for each in dtypes]
    values, positions = written
    plan = plan_top_k(
        trace.spec, a.layout, axes, values.layout, positions.layout, descending, sorts
    )
    trace.run(plan, a, values, positions)
    if written is not results:
        for result, whole in zip(results, written, strict=True):
            copy_into(result, whole[tuple(map(slice, result.shape))])
    return tuple(results)


def _partitioned(a: Any, kth: Any, axis: int | None, gives_positions: bool) -> Array:
    a, axis = main_array(a, "a"), optional_integer(axis, "axis")
    if type(kth) is int:
        return _partition(a, axis, kth, kth, None, gives_positions)
    _, length = _line(a.shape, axis)
    ranks = sorted({_rank(each, length) for each in _listed(kth)}) or [0]
    listed = np.array(sorted({*ranks, length - 1}), INT64) if len(ranks) > 1 else None
    return _partition(a, axis, ranks[0], ranks[-1], listed, gives_positions)


def _listed(kth: Any) -> list[int]:
    kth = kth.tolist() if hasattr(kth, "tolist") else kth  # which waits for a device array
    kths = list(kth) if isinstance(kth, list | tuple | range) else [kth]
    if any(isinstance(each, bool | list | tuple) for each in kths):
        raise bad_value(f"kth must be an integer or a flat sequence of integers, not {kth!r}")
    return [integer(each, "kth") for each in kths]


def _rank(kth: int, length: int) -> int:
    if length and not -length <= kth < length:
        raise bad_value(f"kth={kth} is out of bounds for an axis of length {length}")
    return length and (kth + length if kth < 0 else kth)


@operation
def _partition(
    a: Array, axis: int | None, first: int, last: int, kth: Array | None, gives_positions: bool
) -> Array:
    axes, length = _line(a.shape, axis)
    return _run_partition(a, axes, _rank(first, length), _rank(last, length), kth, gives_positions)


@host_path(host.partition)
def _run_partition(
    a: Traced, axes: Shape, first: int, last: int, ranks: Traced | None, gives_positions: bool
) -> Traced:
    shape = a.shape if len(axes) == 1 else (a.size,)
    result = a.trace.empty(shape, INT64 if gives_positions else a.dtype)
    arrays = (None, result, ranks) if gives_positions else (result, None, ranks)
    values, positions, listed = [None if each is None else each.layout for each in arrays]
    plan = plan_partition(a.trace.spec, a.layout, axes, values, positions, first, last, listed)
    a.trace.run(plan, a, *arrays)
    return result
