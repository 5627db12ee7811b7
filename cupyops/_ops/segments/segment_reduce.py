"""`segment_reduce`: takes in its arguments, and says which statistics they ask for."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cupyops._core.arguments import axis_index, flag, integer, non_negative, one_of, optional_dtype
from cupyops._core.dtypes import DType, is_inexact
from cupyops._core.errors import TooLarge, bad_type, bad_value
from cupyops._core.options import Mode, current
from cupyops._core.statistics import (
    FIXED_DTYPES,
    GROWING,
    NAMES,
    Name,
    Statistic,
    require_exact,
    result_dtype,
)
from cupyops._ops.scatter.scatter_plan import ScatterPlan
from cupyops._ops.steps.copying import require_output
from cupyops._ops.steps.grouping import Given, given_segments, segments_along
from cupyops._ops.steps.indices import extremes
from cupyops._ops.steps.statistics import reduce_statistics
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import host_array, main_array, output_array
from cupyops._runtime.tracing import Array

_REMEMBERED_FILLS = 256  # a checked cast costs as much as the rest of a call


def segment_reduce(
    data: Any,
    *,
    offsets: Any = None,
    lengths: Any = None,
    ids: Any = None,
    num_segments: int | None = None,
    reduce: Name | tuple[Name, ...] = "sum",
    axis: int = 0,
    skipna: bool = False,
    ddof: int = 0,
    dtype: DTypeLike | tuple[DTypeLike | None, ...] | None = None,
    fill_value: Any = None,
    out: Any = None,
    deterministic: bool | None = None,
) -> Array:
    """Reduce each segment of `data` along `axis`.

    Give one of `offsets` (one more entry than there are segments), `lengths`, or `ids` (one for
    each row, in any order, or a `plan_scatter` plan). Ids of n dimensions label n axes, as a label
    image does. Ids outside `[0, num_segments)` are dropped; without `num_segments` the call
    synchronises to find the largest.

    `reduce` is "sum", "mean", "max", "min", "prod", "count", "var", "std", "argmax", "argmin",
    "logsumexp", "first", "last", "any", "all" or "median". A tuple of names gives a tuple of
    results from one read of the data; `dtype`, `fill_value` and `out` may then be tuples too.
    `skipna` leaves out NaN. An empty segment gives `fill_value`: by default 0, but 1 for "prod",
    True for "all", -1 for positions and `-inf` for "logsumexp". Sums and products of integers
    have 64 bits, as NumPy's do, unless `dtype` or `out` names another dtype.

    "var" and "std" divide by the count less `ddof`. For `axis`, `out` and `deterministic`, see
    `help(cupyops)`.

    >>> segment_reduce([1, 2, 3, 4], lengths=[3, 0, 1], reduce="max")
    array([3, 0, 4])
    >>> segment_reduce([[1, 9], [3, 5]], ids=[[0, 1], [0, 1]], reduce=("var", "argmax"))
    (array([1., 4.]), array([2, 1]))
    """
    data, axis = main_array(data, "data"), integer(axis, "axis")
    names = given_names(reduce)
    given = given_segments(
        "segment_reduce", num_segments, offsets=offsets, lengths=lengths, ids=ids
    )
    dtypes = None if dtype is None else given_dtypes(dtype, names)
    outs = None if out is None else _outs(out, len(names), data)
    if outs is not None:
        dtypes = _named_by_outs(outs, names, data.dtype, dtypes)
    fills = None if fill_value is None else _fills(fill_value, names, data.dtype, dtypes)
    mode, _, by_default = current()
    fixed = by_default if deterministic is None else flag(deterministic, "deterministic")
    skipna = skipna is not False and flag(skipna, "skipna")
    settings = (skipna, non_negative(ddof, "ddof"), mode, fixed or isinstance(ids, ScatterPlan))
    try:
        results = _segment_reduce(data, given, names, dtypes, fills, outs, axis, *settings)
    except MemoryError:
        if given[0] == "ids" and 0 not in given[1].shape:
            _require_dense(given[1], given[2])
        raise
    return results if isinstance(reduce, tuple | list) else results[0]


def given_names(reduce: Any) -> tuple[Name, ...]:
    if not isinstance(reduce, tuple | list):
        return (one_of(reduce, NAMES, "reduce"),)
    if not reduce:
        raise bad_value(f"reduce is empty; give any of {', '.join(map(repr, NAMES))}")
    return tuple([one_of(each, NAMES, "reduce") for each in reduce])


def _one_each(values: Any, count: int, name: str) -> tuple[Any, ...]:
    if len(values) != count:
        raise bad_value(f"{name} has {len(values)} entries, but reduce has {count}")
    return tuple(values)


def given_dtypes(dtype: Any, names: tuple[Name, ...]) -> tuple[DType | None, ...]:
    """Beside other statistics, counts, positions and truth values keep their own dtype."""
    if isinstance(dtype, tuple | list):
        dtypes = _one_each(dtype, len(names), "dtype")
    else:
        is_mixed = any(name not in FIXED_DTYPES for name in names)
        dtypes = tuple([None if is_mixed and name in FIXED_DTYPES else dtype for name in names])
    return tuple([optional_dtype(each, "dtype") for each in dtypes])


def _named_by_outs(
    outs: tuple[Array, ...],
    names: tuple[Name, ...],
    data: DType,
    dtypes: tuple[DType | None, ...] | None,
) -> tuple[DType | None, ...]:
    """A sum or a product with no `dtype` takes that of its `out`, unless that truncates floats."""
    named = list(dtypes or (None,) * len(names))
    for i, (name, out) in enumerate(zip(names, outs, strict=True)):
        is_open = name in GROWING and named[i] is None and out is not None
        if is_open and (is_inexact(out.dtype) or not is_inexact(data)):
            named[i] = out.dtype
    return tuple(named)


def _fills(
    fill_value: Any, names: tuple[Name, ...], data: DType, dtypes: tuple[DType | None, ...] | None
) -> tuple[Array, ...]:
    """As 0-d arrays. Of several results, one that cannot hold a lone value has its default."""
    pairs = zip(names, dtypes or (None,) * len(names), strict=True)
    results = [result_dtype(name, data, dtype) for name, dtype in pairs]
    if isinstance(fill_value, tuple | list):
        values = _one_each(fill_value, len(names), "fill_value")
    else:
        held = [_held(fill_value, dtype) for dtype in results]
        if any(each is not None for each in held):
            return tuple(held)
        values = (fill_value,) * len(names)
    fills = []
    for name, dtype, value in zip(names, results, values, strict=True):
        fills.append(None if value is None else _held(value, dtype))
        if value is not None and fills[-1] is None:
            raise bad_value(f"fill_value {value!r} does not fit {name}'s result, of dtype {dtype}")
    return tuple(fills)


def _held(fill_value: Any, dtype: DType) -> Array | None:
    """The value in `dtype`, or None if that would change it by more than rounding."""
    value = host_array(fill_value, "fill_value")
    if value.ndim:
        raise bad_value(f"fill_value must be a scalar, not of shape {value.shape}")
    return _cast(value.tobytes(), value.dtype, dtype)


@lru_cache(_REMEMBERED_FILLS)
def _cast(bits: bytes, source: DType, dtype: DType) -> Array | None:
    if source.kind == "c" and dtype.kind != "c":
        return None
    value = np.frombuffer(bits, source).reshape(())
    with np.errstate(all="ignore"):
        cast = value.astype(dtype)
    fits = np.isinf(cast) == np.isinf(value) if is_inexact(dtype) else cast.item() == value.item()
    return cast if fits else None


def _outs(out: Any, count: int, data: Array) -> tuple[Array, ...]:
    if not isinstance(out, tuple | list) and count > 1:
        raise bad_type(f"out must be a tuple of {count} arrays, one for each name in reduce")
    outs = _one_each(out if isinstance(out, tuple | list) else (out,), count, "out")
    return tuple([None if each is None else output_array(each, data) for each in outs])


@operation
def _segment_reduce(
    data: Array,
    segments: Given,
    names: tuple[Name, ...],
    dtypes: tuple[DType | None, ...] | None,
    fill_value: tuple[Array, ...] | None,
    out: tuple[Array, ...] | None,
    axis: int,
    skipna: bool,
    ddof: int,
    mode: Mode,
    deterministic: bool,
) -> tuple[Array, ...]:
    axis, nones = axis_index(axis, data.ndim), (None,) * len(names)
    wanted = zip(names, dtypes or nones, fill_value or nones, out or nones, strict=True)
    statistics = [
        Statistic(name, result_dtype(name, data.dtype, dtype), fill, ddof, out=array)
        for name, dtype, fill, array in wanted
    ]
    checked = segments_along(segments, data.shape, axis, mode == "raise")
    for each in statistics:
        require_output(each.out, checked.reduced_shape(data.shape, axis), each.dtype)
        require_exact(each, checked.rows)
    return tuple(reduce_statistics(data, checked, statistics, axis, skipna, deterministic))


@operation
def _require_dense(ids: Array, num_segments: int | None) -> None:
    """Explains a lack of memory, if there are more segments than rows."""
    size = extremes(ids)[1] + 1 if num_segments is None else num_segments
    if size > ids.size:
        raise TooLarge(
            f"the result is too big for memory: it has {size:,} segments, for {ids.size:,} ids. "
            "Number sparse ids with the inverse from unique(ids, return_inverse=True)"
        )
