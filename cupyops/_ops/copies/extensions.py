"""`roll`, `tile` and `pad`: each result is a window of one array that goes on past its ends."""

from collections.abc import Sequence

from cupyops._core.arguments import axis_index
from cupyops._core.errors import bad_value
from cupyops._core.layout import Shape
from cupyops._ops.copies.casts import new_result
from cupyops._ops.steps.copying import flattened
from cupyops._ops.steps.expressions import assign
from cupyops._planning.copies.extend import Extension, plan_extend
from cupyops._runtime.dispatch import operation
from cupyops._runtime.tracing import Array, Traced


def _extend(
    result: Traced,
    a: Traced,
    before: Sequence[int | None],
    mode: Extension,
    constant: Traced | None = None,
) -> Traced:
    trace = a.trace
    constant = trace.constant(0, a.dtype) if constant is None else constant
    if a.size:
        plan = plan_extend(trace.spec, result.layout, a.layout, before, mode)
        trace.run(plan, result, a, constant)
        return result
    if result.size and mode != "constant":
        raise bad_value(f"an empty axis cannot be padded in the mode {mode!r}")
    return assign(result, constant)


def _rolled(a: Traced, shifts: Sequence[int], axes: Sequence[int]) -> Traced:
    if not axes:
        raise bad_value("there is no axis to shift along")
    before: list[int | None] = [None] * a.ndim
    for shift, given in zip(shifts, axes, strict=True):
        earlier = before[axis := axis_index(given, a.ndim)]
        before[axis] = shift if earlier is None else earlier + shift
    result = new_result(a, a.shape, a.dtype, "K")
    return _extend(result, a, before, "wrap")


def _as_tuple(numbers: int | Shape) -> Shape:
    return numbers if isinstance(numbers, tuple) else (numbers,)


@operation
def roll(a: Traced, shift: int | Shape, axis: int | Shape | None) -> Traced:
    shifts = _as_tuple(shift)
    if axis is None and shifts:
        result = new_result(a, a.shape, a.dtype)
        _extend(result.reshape((a.size,)), flattened(a, a.shape), [sum(shifts)], "wrap")
        return result
    axes = () if axis is None else _as_tuple(axis)
    if len(shifts) == 1 or len(axes) == 1:
        return _rolled(a, shifts * len(axes), axes * len(shifts))
    if len(shifts) != len(axes):
        raise bad_value(f"{len(shifts)} shifts do not match {len(axes)} axes")
    return _rolled(a, shifts, axes)


@operation
def shift_spectrum(x: Traced, axes: int | Shape | None, is_inverse: bool) -> Traced:
    """`fftshift` or `ifftshift`."""
    listed = range(x.ndim) if axes is None else _as_tuple(axes)
    halves = [x.shape[axis_index(axis, x.ndim)] // 2 for axis in listed]
    return _rolled(x, [-half for half in halves] if is_inverse else halves, listed)


@operation
def pad(a: Traced, widths: int | tuple[Shape, ...], mode: Extension, constant: Array) -> Traced:
    """`widths` is one for all ends, one pair for all axes, or a pair for each."""
    pairs = widths if isinstance(widths, tuple) else ((widths, widths),)
    pairs = pairs * a.ndim if len(pairs) == 1 else pairs
    if len(pairs) != a.ndim or any(width < 0 for pair in pairs for width in pair):
        raise bad_value("pad_width must hold two non-negative widths for each axis")
    shape = tuple([n + sum(pair) for n, pair in zip(a.shape, pairs, strict=True)])
    result = new_result(a, shape, a.dtype, "A")
    before = [pair[0] if sum(pair) else None for pair in pairs]
    return _extend(result, a, before, mode, constant)


@operation
def tile(a: Traced, reps: int | Shape) -> Traced:
    counts = _as_tuple(reps)
    if any(count < 0 for count in counts):
        raise bad_value("reps must not be negative")
    a = a[(None,) * (len(counts) - a.ndim)]
    if all(count == 1 for count in counts):
        return assign(new_result(a, a.shape, a.dtype, "K"), a)
    pairs = list(zip((1,) * (a.ndim - len(counts)) + counts, a.shape, strict=True))
    result = new_result(a, tuple([count * n for count, n in pairs]), a.dtype)
    copies = result.reshape(tuple([n for pair in pairs for n in pair]))
    assign(copies, a[(None, slice(None)) * a.ndim])
    return result
