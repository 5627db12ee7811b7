"""`concatenate` and `stack`.

| Method | Used when |
|---|---|
| One launch, with a table of the pieces | They have one dtype, and each is evenly spaced rows |
| A copy for each piece | Otherwise, for a few pieces. It can cast and transpose |

The table is made here and not in a trace, so that no program depends on the number of pieces.
"""

import math
import struct
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from cupyops._core.arguments import axis_index
from cupyops._core.dtypes import DType, require_supported
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.layout import PACK_BYTES, Layout, Shape, coalesce
from cupyops._ops.copies.casts import copy_to, new_result
from cupyops._ops.steps.copying import apart_from
from cupyops._planning.common.small import is_small
from cupyops._planning.copies.join import (
    MOST_INTERLEAVED,
    NARROW_WORD_BYTES,
    PIECE_BYTES,
    PIECE_FORMAT,
    TABLE_SIZES,
    plan_interleave,
    plan_join,
)
from cupyops._runtime.backend import DeviceArray
from cupyops._runtime.dispatch import operation
from cupyops._runtime.source import WORD_MASK
from cupyops._runtime.tracing import Array, Traced

_SHORT, _LONG = TABLE_SIZES
_SHORT_TABLE, _LONG_TABLE = (np.dtype((np.void, count * PIECE_BYTES)) for count in TABLE_SIZES)
_MISMATCH = "the arrays must have the same shape, apart from the axis that joins them"


@lru_cache(256)
def _dense_strides(inner: Shape, dtype: DType, is_stack: bool) -> tuple[Shape, int]:
    """Of a contiguous piece from the joined axis on, and its bytes for each step along that."""
    strides = Layout.dense((1, *inner), dtype).strides
    return strides[is_stack:], strides[0]


@lru_cache(256)
def _row_strides(shape: Shape, strides: Shape, axis: int) -> tuple[int, int] | None:
    """From row to row, and along one. None if the rows are uneven, or lie across memory."""
    outer, inner = coalesce(shape[:axis], strides[:axis]), coalesce(shape[axis:], strides[axis:])
    (between,), (along,) = outer[0].steps, inner[0].steps
    if len(outer) > 1 or len(inner) > 1 or 0 < abs(between) < abs(along):
        return None
    return between, along


def join_by_table(pieces: Sequence[DeviceArray], axis: int, is_stack: bool) -> Any:
    """None if the pieces do not suit a table. With `is_stack`, `axis` is a new one."""
    first = pieces[0]
    kind, shape, dtype, device = type(first), first.shape, first.dtype, first.data.device_id
    ndim = len(shape)
    axis = axis_index(axis, ndim + is_stack)
    after, itemsize = axis + (not is_stack), dtype.itemsize
    outer, inner = shape[:axis], shape[after:]
    dense, unit = _dense_strides(inner, dtype, is_stack)

    words: list[int] = []
    start = low_bits = 0
    like, strides, is_strided = None, None, False
    for piece in pieces:
        if type(piece) is not kind or (piece.dtype is not dtype and piece.dtype != dtype):
            return None
        if piece.shape != shape or piece.strides != strides:
            shape, strides = piece.shape, piece.strides
            if len(shape) != ndim or shape[:axis] != outer or shape[after:] != inner:
                raise bad_value(_MISMATCH)
            width, step = unit if is_stack else unit * shape[axis], 1
            if axis < 2 and strides[axis:] == dense:
                row_stride = axis and strides[0]
            elif found := _row_strides(shape, strides, axis):
                row_stride, along = found
                if width > itemsize and along != itemsize:
                    step, is_strided, low_bits = along // itemsize, True, low_bits | along
            else:
                return None
            low_bits |= width | row_stride
        if width:
            data, like = piece.data, piece
            if data.device_id != device and device >= 0:
                return None
            address, device = data.ptr, data.device_id
            words += start, address & WORD_MASK, row_stride, step
            start += width
            low_bits |= address
    low_bits |= itemsize if is_strided else PACK_BYTES
    if like is None or (word_bytes := low_bits & -low_bits) < itemsize:
        return None

    count = len(words) // len(PIECE_FORMAT)
    packed = struct.pack(count * PIECE_FORMAT, *words)
    if count > _LONG:
        table = np.frombuffer(packed, np.int64)
    else:
        table = np.array(packed, _SHORT_TABLE if count <= _SHORT else _LONG_TABLE)
    are_columns = word_bytes <= NARROW_WORD_BYTES and _are_columns(words, start, word_bytes)
    shape = (*outer, start // unit, *inner)
    return _join(like, table, count, shape, axis, word_bytes, are_columns)


def _are_columns(words: list[int], row_bytes: int, word_bytes: int) -> bool:
    """Whether a table's pieces are those that `plan_interleave` takes."""
    addresses, row_strides = words[1 :: len(PIECE_FORMAT)], words[2 :: len(PIECE_FORMAT)]
    return (
        row_bytes == len(addresses) * word_bytes <= MOST_INTERLEAVED * word_bytes
        and set(row_strides) == {word_bytes}
        and math.gcd(*addresses) % PACK_BYTES == 0
    )


@operation
def _join(
    like: Array,
    table: Array,
    count: int,
    shape: Shape,
    axis: int,
    word_bytes: int,
    are_columns: bool,
) -> Traced:
    trace, axis = like.trace, int(axis)
    result = new_result(like, shape, like.dtype)
    if result.size:
        rows, row_bytes = math.prod(shape[:axis]), math.prod(shape[axis:]) * like.dtype.itemsize
        if are_columns and not is_small(trace.spec, rows):
            plan = plan_interleave(trace.spec, count, rows, int(word_bytes))
        else:
            plan = plan_join(trace.spec, table.layout, count, rows, row_bytes, int(word_bytes))
        trace.run(plan, result, table)
    return result


@operation
def join_by_copies(
    pieces: tuple[Array, ...],
    axis: int,
    is_stack: bool,
    out: Array | None,
    dtype: DType | None,
    casting: Any,
) -> Traced:
    axis = axis_index(axis, pieces[0].ndim + is_stack)
    before = (slice(None),) * axis
    if any(each.ndim != pieces[0].ndim for each in pieces):
        raise bad_value(_MISMATCH)
    pieces = tuple([each[(*before, None)] for each in pieces]) if is_stack else pieces
    outer, inner = pieces[0].shape[:axis], pieces[0].shape[axis + 1 :]
    if any(each.shape != (*outer, each.shape[axis], *inner) for each in pieces):
        raise bad_value(_MISMATCH)
    shape = (*outer, sum(each.shape[axis] for each in pieces), *inner)
    if out is None:
        dtype = reduce(_promoted, {each.dtype for each in pieces}) if dtype is None else dtype
        require_supported(dtype, "the result")
        out = new_result(pieces[0], shape, dtype)
    elif dtype is not None or out.shape != shape:
        raise bad_value("out must have the result's shape, and cannot come with a dtype")
    start = 0
    for piece in [apart_from(out, each) for each in pieces]:
        copy_to(out[(*before, slice(start, start + piece.shape[axis]))], piece, casting)
        start += piece.shape[axis]
    return out


def _promoted(first: DType, second: DType) -> DType:
    try:
        return np.promote_types(first, second)
    except TypeError:
        raise bad_type(f"{first} and {second} have no common dtype") from None
