"""CuPy's spellings of joins, rolls, tilings and paddings."""

from functools import partial
from typing import Any, get_args

import numpy as np
from cupy import ndarray

from cupyops._dropin.hooks.copies import CASTINGS, SCALARS, given_dtype
from cupyops._dropin.hooks.needs import never
from cupyops._dropin.routing import UNUSUAL, Declined, Hook
from cupyops._ops.copies import extensions
from cupyops._ops.copies.joins import join_by_copies, join_by_table
from cupyops._planning.copies.extend import Extension
from cupyops._runtime.intake import host_array

_MODES = get_args(Extension)
_LISTS = (list, tuple)
_NOT_ARRAYS = "not a list of CuPy arrays"

_MOST_COPIES = 8  # for one join, as each count needs a program of its own
# CuPy too concatenates a long list in one launch. It reads the list faster than Python can, and for
# small arrays that is all that counts.
_MANY, _SMALL_BYTES = 48, 2**19


def _are_arrays(pieces: Any) -> bool:
    return type(pieces) in _LISTS and set(map(type, pieces)) == {ndarray}


def _join(is_stack: bool, pieces: Any, axis: Any, out: Any, dtype: Any, casting: Any) -> Any:
    axis = axis if type(axis) is int else _integers(axis)
    if type(axis) is not int or casting not in CASTINGS:
        return UNUSUAL
    dtype = None if dtype is None else given_dtype(dtype)
    if type(pieces) in _LISTS and type(pieces[0]) is ndarray:
        is_plain = out is None and (dtype is None or dtype == pieces[0].dtype)
        if is_plain and (result := join_by_table(pieces, axis, is_stack)) is not None:
            return result
    if len(pieces) > _MOST_COPIES:
        return "many arrays that need a copy each"
    if not _are_arrays(pieces) or (out is not None and type(out) is not ndarray):
        return _NOT_ARRAYS
    return join_by_copies(tuple(pieces), axis, is_stack, out, dtype, casting)


def _concatenate(
    tup: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    if type(tup) in _LISTS and len(tup) > _MANY and tup[0].nbytes < _SMALL_BYTES:
        return "many small arrays"
    if axis is None and _are_arrays(tup):
        tup, axis = [each.ravel() for each in tup], 0
    return _join(False, tup, axis, out, dtype, casting)


def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    return _concatenate((arr, values), axis)


def _appends_no_array(arr: Any = None, values: Any = None, *_: Any, **__: Any) -> bool:
    return not type(arr) is type(values) is ndarray


def _stack(
    tup: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    return _join(True, tup, axis, out, dtype, casting)


def _hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    if not _are_arrays(tup):
        return _NOT_ARRAYS
    tup = [each if each.ndim else each[None] for each in tup]
    return _join(False, tup, int(tup[0].ndim > 1), None, dtype, casting)


def _vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    if not _are_arrays(tup):
        return _NOT_ARRAYS
    if (ranks := {each.ndim for each in tup}) != {1}:
        tup = [each if each.ndim > 1 else each[(None,) * (2 - each.ndim)] for each in tup]
    return _join(ranks == {1}, tup, 0, None, dtype, casting)


def _column_stack(tup: Any) -> Any:
    if not _are_arrays(tup) or not (ranks := {each.ndim for each in tup}) <= {1, 2}:
        return "not a list of CuPy's vectors and matrices"
    if ranks == {1, 2}:
        tup = [each[:, None] if each.ndim == 1 else each for each in tup]
    return _join(ranks == {1}, tup, 1, None, None, "same_kind")


def _integers(given: Any) -> Any:
    """An integer, or tuples of them, in Python's own types."""
    if type(given) is int:
        return given
    if type(given) in _LISTS:
        return tuple([each if type(each) is int else _integers(each) for each in given])
    if isinstance(given, np.integer | np.ndarray) and given.dtype.kind == "i":
        return _integers(given.tolist())
    raise Declined(UNUSUAL)


def _flat_integers(given: Any) -> Any:
    if type(given := _integers(given)) is tuple and tuple in map(type, given):
        raise Declined(UNUSUAL)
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
        raise Declined(UNUSUAL)
    return widths


def _pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Any:
    if mode not in _MODES:
        return "a mode that does not only copy"
    constant = kwargs.pop("constant_values", 0) if mode == "constant" else 0
    if mode in ("reflect", "symmetric") and kwargs.pop("reflect_type", "even") != "even":
        return "a mode that does not only copy"
    if kwargs or type(constant) not in SCALARS:
        return UNUSUAL
    constant = host_array(constant, "constant_values", array.dtype)  # CuPy takes 0j for a real one
    return extensions.pad(array, _pad_widths(pad_width), mode, constant)


_hook = partial(Hook, needs_us=never, keeps_subclass=True, switch="arithmetic")

HOOKS = (
    _hook("concatenate", "cupy.concatenate", _concatenate, takes_sequence=True),
    _hook("append", "cupy.append", _append, is_other_form=_appends_no_array),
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
