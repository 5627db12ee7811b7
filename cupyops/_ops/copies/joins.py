"""`concatenate` and `stack`.

| Method | Used when |
|---|---|
| One launch, with a table of the pieces | They have one dtype, and each is evenly spaced rows |
| A copy for each piece | Otherwise, which brings casts and transposing copies |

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
from cupyops._ops.copies.casts import copy_to
from cupyops._planning.copies.join import PIECE_BYTES, PIECE_FORMAT, TABLE_SIZES, plan_join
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
    return _join(like, table, count, (*outer, start // unit, *inner), axis, word_bytes)


@operation
def _join(
    like: Array, table: Array, count: int, shape: Shape, axis: int, word_bytes: int
) -> Traced:
    trace, axis = like.trace, int(axis)
    result = trace.empty(shape, like.dtype)
    if result.size:
        rows, row_bytes = math.prod(shape[:axis]), math.prod(shape[axis:]) * like.dtype.itemsize
        plan = plan_join(trace.spec, table.layout, count, rows, row_bytes, int(word_bytes))
        trace.run(plan, result, table)
    return result


def join_by_copies(
    pieces: Sequence[Any], axis: int, is_stack: bool, out: Any, dtype: DType | None, casting: Any
) -> Any:
    """Whatever is rejected, is rejected before `out` is written."""
    model, dtypes = pieces[0].shape, {each.dtype for each in pieces}
    axis = axis_index(axis, len(model) + is_stack)
    outer, inner = model[:axis], model[axis + (not is_stack) :]
    lengths = [1 if is_stack else math.prod(each.shape[axis : axis + 1]) for each in pieces]
    for piece, length in zip(pieces, lengths, strict=True):
        if piece.shape != (model if is_stack else (*outer, length, *inner)):
            raise bad_value(_MISMATCH)
    for each in dtypes:
        require_supported(each, "an array")
    shape = (*outer, sum(lengths), *inner)
    if out is None:
        out = _empty(pieces[0], shape, reduce(np.promote_types, dtypes) if dtype is None else dtype)
    elif dtype is not None or out.shape != shape or len(dtypes) > 1:
        raise bad_type("out must have the result's shape, and come with arrays of one dtype")
    start = 0
    for piece, length in zip(pieces, lengths, strict=True):
        _copy_piece(out, piece, axis, start, is_stack, casting)
        start += length
    return out


@operation
def _empty(like: Traced, shape: Shape, dtype: DType) -> Traced:
    require_supported(dtype, "the result")
    return like.trace.empty(shape, dtype)


@operation
def _copy_piece(
    out: Traced, piece: Traced, axis: int, start: int, is_stack: bool, casting: Any
) -> None:
    where = start if is_stack else slice(start, start + piece.shape[axis])
    copy_to(out[(*[slice(None)] * axis, where)], piece, casting)
