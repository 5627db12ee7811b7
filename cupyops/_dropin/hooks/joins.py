"""CuPy's spellings of joins, rolls, tilings and paddings."""

from functools import partial
from typing import Any, get_args

import numpy as np
from cupy import ndarray

from cupyops._dropin.hooks.copies import SCALARS, given_dtype, is_casting
from cupyops._dropin.hooks.needs import never
from cupyops._dropin.routing import Declined, Hook
from cupyops._ops.copies import extensions
from cupyops._ops.copies.joins import join_by_copies, join_by_table
from cupyops._planning.copies.extend import Extension

_UNUSUAL = "arguments that cupyops does not take"
_MODES = get_args(Extension)

# CuPy joins more than this many arrays of one dtype in a single launch too.
_FEW = 8
# It reads a list faster than Python can, which is all that counts if the arrays are small.
_MANY, _SMALL_BYTES = 64, 65536


def _ranks(pieces: Any) -> set[int]:
    if type(pieces) not in (list, tuple) or set(map(type, pieces)) != {ndarray}:
        raise Declined("not a list of CuPy arrays")
    return {each.ndim for each in pieces}


def _join(is_stack: bool, pieces: Any, axis: Any, out: Any, dtype: Any, casting: Any) -> Any:
    if type(axis) is not int or not is_casting(casting):
        axis = _integers(axis)
        if type(axis) is not int or not is_casting(casting):
            raise Declined(_UNUSUAL)
    if (type(pieces) is list or type(pieces) is tuple) and type(pieces[0]) is ndarray:
        is_plain = out is None and (dtype is None or pieces[0].dtype == given_dtype(dtype))
        if is_plain and (result := join_by_table(pieces, axis, is_stack)) is not None:
            return result
    _ranks(pieces)
    if out is not None and type(out) is not ndarray:
        raise Declined(_UNUSUAL)
    if len(pieces) > _FEW and pieces[0].nbytes < _SMALL_BYTES:
        raise Declined("many small arrays")
    dtype = None if dtype is None else given_dtype(dtype)
    return join_by_copies(pieces, axis, is_stack, out, dtype, casting)


def _concatenate(
    tup: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    if axis is None:
        _ranks(tup)
        tup, axis = [each.ravel() for each in tup], 0
    if len(tup) > _MANY and tup[0].nbytes < _SMALL_BYTES:
        raise Declined("many small arrays")
    return _join(False, tup, axis, out, dtype, casting)


def _stack(
    tup: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    return _join(True, tup, axis, out, dtype, casting)


def _hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    if 0 in _ranks(tup):
        tup = [each if each.ndim else each[None] for each in tup]
    return _join(False, tup, int(tup[0].ndim > 1), None, dtype, casting)


def _vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    if (ranks := _ranks(tup)) != {1} and min(ranks) < 2:
        tup = [each[(None,) * (2 - each.ndim)] for each in tup]
    return _join(ranks == {1}, tup, 0, None, dtype, casting)


def _column_stack(tup: Any) -> Any:
    if not (ranks := _ranks(tup)) <= {1, 2}:
        raise Declined("input that CuPy refuses")
    if ranks == {1, 2}:
        tup = [each[:, None] if each.ndim == 1 else each for each in tup]
    return _join(ranks == {1}, tup, 1, None, None, "same_kind")


def _integers(given: Any) -> Any:
    """An integer, or tuples of them, in Python's own types."""
    if type(given) is int:
        return given
    if type(given) is tuple or type(given) is list:
        return tuple([each if type(each) is int else _integers(each) for each in given])
    if isinstance(given, np.integer | np.ndarray) and given.dtype.kind == "i":
        return _integers(given.tolist())
    raise Declined(_UNUSUAL)


def _flat_integers(given: Any) -> Any:
    if type(given := _integers(given)) is tuple and tuple in map(type, given):
        raise Declined(_UNUSUAL)
    return given


def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    return extensions.roll(a, _flat_integers(shift), None if axis is None else _flat_integers(axis))


def _shift_spectrum(is_inverse: bool, x: Any, axes: Any = None) -> Any:
    return extensions.shift_spectrum(x, None if axes is None else _flat_integers(axes), is_inverse)


def _tile(A: Any, reps: Any) -> Any:
    return extensions.tile(A, _flat_integers(reps))


def _pad_widths(given: Any) -> Any:
    if type(widths := _integers(given)) is int:
        return widths
    if set(map(type, widths)) == {int} and len(widths) <= 2:
        return ((widths[0], widths[-1]),)
    if not widths or any(type(x) is int or list(map(type, x)) != [int, int] for x in widths):
        raise Declined(_UNUSUAL)
    return widths


def _pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Any:
    if mode not in _MODES:
        raise Declined("a mode that does not only copy")
    constant = kwargs.pop("constant_values", 0) if mode == "constant" else 0
    if mode in ("reflect", "symmetric") and kwargs.pop("reflect_type", "even") != "even":
        raise Declined("a mode that does not only copy")
    if kwargs or type(constant) not in SCALARS:
        raise Declined(_UNUSUAL)
    return extensions.pad(array, _pad_widths(pad_width), mode, np.asarray(constant, array.dtype))


_hook = partial(Hook, needs_us=never, keeps_subclass=True, switch="arithmetic")

HOOKS = (
    _hook("concatenate", "cupy.concatenate", _concatenate, takes_sequence=True),
    _hook("stack", "cupy.stack", _stack, takes_sequence=True),
    _hook("hstack", "cupy.hstack", _hstack, takes_sequence=True),
    _hook("vstack", "cupy.vstack", _vstack, takes_sequence=True),
    _hook("column_stack", "cupy.column_stack", _column_stack, takes_sequence=True),
    _hook("roll", "cupy.roll", _roll),
    _hook("fftshift", "cupy.fft.fftshift", partial(_shift_spectrum, False)),
    _hook("ifftshift", "cupy.fft.ifftshift", partial(_shift_spectrum, True)),
    _hook("tile", "cupy.tile", _tile),
    _hook("pad", "cupy.pad", _pad),
)
