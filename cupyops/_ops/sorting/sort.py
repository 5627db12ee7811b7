"""sort and argsort."""

from typing import Any

from cupyops._core.arguments import axis_index, flag, integer, one_of, optional_integer
from cupyops._core.dtypes import INT64
from cupyops._core.layout import Shape, is_dense, never_aliases
from cupyops._core.views import permuted
from cupyops._host import sorting as host
from cupyops._ops.steps.copying import copy_into
from cupyops._planning.sorting.plans import LineSort, in_batches
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array, target_array
from cupyops._runtime.tracing import Array, Traced, host_path


def sort(
    a: Any, axis: int | None = -1, kind: str | None = None, *, descending: bool = False
) -> Array:
    """A copy of `a` that is sorted along `axis`, or flat if that is None.

    The sort is stable, so `kind` may only be None or "stable". NaN comes last in both directions,
    `-0.0` equals `0.0`, and every value keeps its bits. `descending` puts the largest first.

    >>> import cupyops
    >>> cupyops.sort([[3, 9, 1], [4, 2, 2]])
    array([[1, 3, 9],
           [2, 2, 4]])
    """
    return _sort(main_array(a, "a"), optional_integer(axis, "axis"), _descends(kind, descending))


def argsort(
    a: Any, axis: int | None = -1, kind: str | None = None, *, descending: bool = False
) -> Array:
    """The int64 indices along `axis` that would `sort` the array. Equal values keep their order.

    `a`, `kind` and `descending` are as in `sort`.

    >>> import cupyops
    >>> cupyops.argsort([3, 9, 1, 3])
    array([2, 0, 3, 1])
    """
    a, axis = main_array(a, "a"), optional_integer(axis, "axis")
    rows = _argsort(a, axis, _descends(kind, descending))
    if axis is None or axis == -1 or axis >= a.ndim - 1:
        return rows
    return rows.transpose(*_axes_back(axis % a.ndim, a.ndim))  # the memory order of CuPy's


def sort_in_place(
    a: Any, axis: int = -1, kind: str | None = None, *, descending: bool = False
) -> None:
    """What `a.sort()` does, on any strides."""
    _sort_in_place(target_array(a, "a"), integer(axis, "axis"), _descends(kind, descending))


def _descends(kind: str | None, descending: bool) -> bool:
    if kind is not None:
        one_of(kind, ("stable",), "kind")
    return flag(descending, "descending")


@operation
def _sort(a: Array, axis: int | None, descending: bool) -> Array:
    return _run_sort(a, None if axis is None else axis_index(axis, a.ndim), descending)


@operation
def _argsort(a: Array, axis: int | None, descending: bool) -> Array:
    """The result has the sorted axis last."""
    axis = None if axis is None else axis_index(axis, a.ndim or 1)
    return _run_argsort(a, axis if a.ndim else None, descending)


@operation
def _sort_in_place(a: Array, axis: int, descending: bool) -> None:
    _run_in_place(a, axis_index(axis, a.ndim), descending)


@host_path(host.sort)
def _run_sort(a: Traced, axis: int | None, descending: bool) -> Traced:
    result = a.trace.empty((a.size,) if axis is None else a.shape, a.dtype)
    if a.size:
        _sort_values(a, axis, result, descending)
    return result


@host_path(host.argsort_to_rows)
def _run_argsort(a: Traced, axis: int | None, descending: bool) -> Traced:
    trace, rank = a.trace, a.ndim if axis is None else 1
    a = _axis_last(a, axis)
    result = trace.empty((a.size,) if axis is None else a.shape, INT64)
    if not a.size:
        return result
    sorting = LineSort(trace.spec, a.layout, rank, result.layout, gives_positions=True)
    if sorting.sides_to_transpose()[0]:
        a = copy_into(trace.temporary(a.shape, a.dtype), a)
        sorting = LineSort(trace.spec, a.layout, rank, result.layout, gives_positions=True)
    trace.run(sorting.plan(descending, is_in_place=False, has_free=False), a, result)
    return result


@host_path(host.sort_in_place)
def _run_in_place(a: Traced, axis: int, descending: bool) -> None:
    if not a.size or a.shape[axis] == 1:
        return
    if never_aliases(a.layout):
        _sort_values(a, axis, a, descending)
    else:  # lines that share elements must all be read before one is written
        result = a.trace.temporary(a.shape, a.dtype)
        _sort_values(a, axis, result, descending)
        copy_into(a, result)


def _sort_values(a: Traced, axis: int | None, result: Traced, descending: bool) -> None:
    """`result` is a new dense array, or `a` itself."""
    trace, rank, is_in_place = a.trace, a.ndim if axis is None else 1, result is a
    source, target = _axis_last(a, axis), _axis_last(result, axis)

    def planned(source: Traced, target: Traced) -> LineSort:
        return LineSort(trace.spec, source.layout, rank, target.layout, gives_positions=False)

    reads_columns, writes_columns = planned(source, target).sides_to_transpose()
    if writes_columns:
        target, is_in_place = trace.temporary(target.shape, a.dtype), False
    if reads_columns:
        source, is_in_place = copy_into(target, source), True
    free = result if writes_columns and is_dense(result.shape, result.layout.steps) else None
    options = (descending, is_in_place, free is not None)
    plan = planned(source, target).plan(*options)
    may_batch = target.ndim > 1 and free is None and is_dense(target.shape, target.layout.steps)
    if may_batch and len(batches := in_batches(trace.spec, plan, target.shape[0])) > 1:
        for batch in batches:
            arrays = source[batch], target[batch]
            trace.run(planned(*arrays).plan(*options), *arrays)
    else:
        trace.run(plan, source, target, free)
    if writes_columns:
        assert axis is not None
        copy_into(result, target.viewed(permuted(target.layout, _axes_back(axis, a.ndim))))


def _axes_back(axis: int, ndim: int) -> Shape:
    """The permutation that undoes `_axis_last`."""
    return (*range(axis), ndim - 1, *range(axis, ndim - 1))


def _axis_last(array: Traced, axis: int | None) -> Traced:
    if axis is None:
        return array
    return array.viewed(permuted(array.layout, (*range(axis), *range(axis + 1, array.ndim), axis)))
