"""`segment_reduce` by chunked ids, with partial results that merge. Needs the `dask` extra."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from dask.delayed import delayed

import cupyops
from cupyops._core.arguments import axis_index, integer, non_negative
from cupyops._core.dtypes import INT64, DType
from cupyops._core.layout import Shape
from cupyops._core.options import is_deterministic
from cupyops.dask._graphs import (
    aligned,
    as_dask,
    da,
    device_meta,
    from_delayed,
    joined,
    may_equal,
    tree_merge,
)
from cupyops.dask._partials import Partial, State, partial_of

# For some of the rows: the number of values in each segment, and each statistic's state.
Part: TypeAlias = tuple[Any, list[State]]
Chunks: TypeAlias = tuple[Shape, ...]  # their lengths along each axis


def segment_reduce(
    data: Any,
    *,
    ids: Any,
    num_segments: int | None = None,
    reduce: Any = "sum",
    axis: int = 0,
    skipna: bool = False,
    ddof: int = 0,
    dtype: Any = None,
    fill_value: Any = None,
    deterministic: bool | None = None,
) -> Any:
    """`cupyops.segment_reduce` by ids, for every reduction but the median, as a Dask array.

    The result has one chunk along the segments, and the chunks of `data` along the axes that `ids`
    does not label. Without `num_segments`, its size is unknown until it is computed.

    `reduce`, `skipna`, `ddof`, `dtype` and `fill_value` are as in `cupyops.segment_reduce`. For
    `axis` and `deterministic`, see `help(cupyops)`.

    >>> import dask.array as da, numpy as np, cupyops.dask
    >>> data = da.from_array(np.array([1.0, 5.0, 3.0, 5.0]), chunks=2)
    >>> cupyops.dask.segment_reduce(data, ids=[0, 1, 0, 1], reduce="var").compute()
    array([1., 0.])
    """
    data, ids = as_dask(data), as_dask(ids)
    axis = axis_index(integer(axis, "axis"), data.ndim)
    labelled = slice(axis, axis + ids.ndim)
    _require_labels(ids, data.shape, labelled)
    is_tuple = isinstance(reduce, tuple | list)
    names = tuple(reduce) if is_tuple else (reduce,)
    # One empty segment checks the other arguments, and shows each result's dtype and fill value.
    settings: dict[str, Any] = {"skipna": skipna, "deterministic": is_deterministic(deterministic)}
    given = {"reduce": names, "ddof": ddof, "dtype": dtype, "fill_value": fill_value}
    fills = cupyops.segment_reduce(np.empty(0, data.dtype), lengths=[0], **given, **settings)
    job = _Job(names, data.dtype, tuple(fills), axis, int(ddof), settings)
    job.partials()  # which refuses a statistic that does not merge
    if {"first", "last"} & set(names):  # need chunks that follow each other in C order
        data = joined(data, range(axis + 1, labelled.stop))
        ids = joined(ids, range(1, ids.ndim))
    ids = aligned(ids, data.chunks[labelled], "data and ids")
    results = _graph(job, data, ids, num_segments)
    return tuple(results) if is_tuple else results[0]


def _require_labels(ids: Any, shape: tuple[float, ...], labelled: slice) -> None:
    if ids.dtype.kind not in "biu":
        raise TypeError(f"ids must hold integers, not {ids.dtype}")
    if not ids.ndim or not may_equal(ids.shape, shape[labelled]):
        raise ValueError(
            f"ids has shape {ids.shape}, which does not match data of shape {shape} "
            f"from axis {labelled.start} on"
        )


@dataclass(frozen=True)
class _Job:
    """Its methods are the tasks."""

    names: tuple[str, ...]
    data_dtype: DType
    fills: tuple[Any, ...]  # arrays of one element, with the results' dtypes
    axis: int
    ddof: int
    settings: dict[str, Any]

    def partials(self) -> list[Partial]:
        pairs = zip(self.names, self.fills, strict=True)
        return [partial_of(name, self.data_dtype, fill.dtype) for name, fill in pairs]

    def reduce_chunk(
        self, like: Any, data: Any, ids: Any, tile: Shape, chunks: Chunks, size: int
    ) -> Part:
        """`tile` is the chunk's place among the `chunks` of all the ids."""
        partials = self.partials()
        names: Any = [name for each in partials for name in each.names]
        count, *arrays = cupyops.segment_reduce(
            np.asarray(data, like=like),
            ids=ids,
            num_segments=size,
            reduce=("count", *names),
            axis=self.axis,
            dtype=(INT64, *[dtype for each in partials for dtype in each.dtypes]),
            **self.settings,
        )
        remaining = (
            _among_all(array, tile, chunks) if name.startswith("arg") else array
            for name, array in zip(names, arrays, strict=True)
        )
        return count, [tuple([next(remaining) for _ in each.names]) for each in partials]

    @np.errstate(all="ignore")
    def merge(self, *parts: Part) -> Part:
        (count, states), partials = parts[0], self.partials()
        for later_count, later in parts[1:]:
            merged = partial(_merged, (count, later_count))
            states, count = list(map(merged, partials, states, later)), count + later_count
        return count, states

    @np.errstate(all="ignore")
    def finish(self, part: Part, number: int) -> Any:
        (count, states), fill = part, self.fills[number]
        values = self.partials()[number].finish(states[number], count, self.ddof)
        return np.where(count > 0, values.astype(fill.dtype), np.asarray(fill, like=count))


def _among_all(positions: Any, tile: Shape, chunks: Chunks) -> Any:
    """Flat positions in a chunk, as flat positions in all the ids."""
    result, step = 0, 1
    for i, lengths in zip(tile[::-1], chunks[::-1], strict=True):
        positions, coordinate = divmod(positions, max(lengths[i], 1))
        result, step = result + (sum(lengths[:i]) + coordinate) * step, step * sum(lengths)
    return result


def _merged(counts: tuple[Any, Any], statistic: Partial, a: State, b: State) -> State:
    arrays = zip(a, b, statistic.merge(a, b, counts), strict=True)
    return tuple(
        [np.where(counts[0] == 0, y, np.where(counts[1] == 0, x, z)) for x, y, z in arrays]
    )


def _graph(job: _Job, data: Any, ids: Any, num_segments: int | None) -> list[Any]:
    """A tree for each block of the axes that the ids do not label."""
    axis, end, like = job.axis, job.axis + ids.ndim, device_meta([data, ids])
    data_chunks, id_chunks = data.to_delayed(), ids.to_delayed()
    if num_segments is None:
        size = tree_merge(_largest, [delayed(_segments_in)(chunk) for chunk in id_chunks.flat])
    else:
        size = num_segments = non_negative(num_segments, "num_segments")
    tiling = delayed(ids.chunks, traverse=False)
    if math.isnan(ids.size) and any(name.startswith("arg") for name in job.names):
        tiling = delayed(_measured)([chunk.shape for chunk in id_chunks.flat], ids.numblocks)
    segments = (np.nan if num_segments is None else num_segments,)
    chunks = (*data.chunks[:axis], segments, *data.chunks[end:])
    blocks = np.empty((len(job.names), *map(len, chunks)), object)
    for block in np.ndindex(blocks.shape[1:]):
        parts = []
        for tile in np.ndindex(id_chunks.shape):
            rows = data_chunks[(*block[:axis], *tile, *block[axis + 1 :])]
            parts.append(delayed(job.reduce_chunk)(like, rows, id_chunks[tile], tile, tiling, size))
        whole = tree_merge(job.merge, parts)
        shape = tuple(each[i] for each, i in zip(chunks, block, strict=True))
        for number, fill in enumerate(job.fills):
            result = delayed(job.finish)(whole, number)
            blocks[(number, *block)] = from_delayed(result, shape, fill.dtype, like)
    return [da.block(each, allow_unknown_chunksizes=True) for each in blocks.tolist()]


def _measured(shapes: list[Shape], grid: Shape) -> Chunks:
    """From the shape of each chunk, in C order."""
    lengths = np.reshape(shapes, (*grid, len(grid)))
    rows = [np.moveaxis(lengths[..., k], k, -1).reshape(-1, n)[0] for k, n in enumerate(grid)]
    return tuple([tuple(row.tolist()) for row in rows])


def _segments_in(ids: Any) -> int:
    return max(int(ids.max()) + 1, 0) if ids.size else 0


def _largest(*sizes: int) -> int:
    return max(sizes)
