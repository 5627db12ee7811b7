"""The layouts of views, worked out as NumPy does, but for sizes that may be symbols."""

from collections.abc import Sequence
from typing import Any

from cupyops._core.layout import Layout, Shape


def slice_range(item: slice, size: int) -> tuple[int, int, int]:
    """The start, length and step of a slice."""
    step = 1 if item.step is None else item.step
    first, last = (0, size) if step > 0 else (-1, size - 1)

    def clipped(bound: int | None, default: int) -> int:
        if bound is None:
            return default
        return max(bound + size, first) if bound < 0 else min(bound, last)

    start = clipped(item.start, first if step > 0 else last)
    stop = clipped(item.stop, last if step > 0 else first)
    return start, max(0, -((start - stop) // step)), step


def sliced(layout: Layout, key: Sequence[Any]) -> tuple[Layout, int]:
    """The layout of `array[key]`, and its offset in bytes, for a valid key without arrays."""
    spare = len(layout.shape) - sum(item is not None and item is not ... for item in key)
    items: list[Any] = list(key) if any(item is ... for item in key) else [*key, ...]
    at = next(i for i, item in enumerate(items) if item is ...)
    items[at : at + 1] = [slice(None)] * spare

    axes = zip(layout.shape, layout.strides, strict=True)
    shape, strides, offset = [], [], 0
    for item in items:
        size, stride = (1, 0) if item is None else next(axes)
        if item is None or isinstance(item, slice):
            start, length, step = slice_range(item or slice(None), size)
            shape.append(length)
            strides.append(stride * step)
        else:
            start = item + size if item < 0 else item
        offset += start * stride
    view = layout._replace(shape=tuple(shape), strides=tuple(strides))
    return view if layout.by_value else view.shifted(offset), offset


def reshaped(dense: Layout, shape: Shape) -> Layout:
    return Layout.dense(shape, dense.dtype)._replace(address=dense.address)


def permuted(layout: Layout, axes: Sequence[int]) -> Layout:
    """The layout of `array.transpose(axes)`."""
    shape, strides = (tuple(each[i] for i in axes) for each in (layout.shape, layout.strides))
    return layout._replace(shape=shape, strides=strides)
