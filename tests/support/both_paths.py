"""Runs a call in CuPy's spelling with and without the hooks, and compares what comes out."""

import warnings
from contextlib import nullcontext

import numpy as np

import cupyops
from tests.support.devices import Gpu


def assert_as_cupy(call, *arrays, served, values=True, rtol=0, atol=0):
    """`call(*arrays)`, on fresh GPU copies of the NumPy `arrays`, is the same under `install`.

    Both paths must raise the same type of exception, or return the same nesting of types, shapes
    and dtypes. Unless `values` is false, results and the arrays after the call must also agree.
    `served` is the name under which the report must count the call, or None if it must serve none
    but the arithmetic and copies in it.
    Returns the hooked call's result, on the host.
    """
    assert not cupyops.report().installed
    with warnings.catch_warnings(action="ignore"):  # such as those about CuPy's own speed
        theirs = _outcome(call, arrays, nullcontext())
    ours = _outcome(call, arrays, cupyops.install())
    report = cupyops.report()
    if isinstance(theirs[0], Exception) or isinstance(ours[0], Exception):
        assert type(ours[0]) is type(theirs[0]), f"ours: {ours[0]!r}; CuPy's: {theirs[0]!r}"
    assert served in report.served if served else _only_arithmetic(report.served), report
    return _compared(ours, theirs, {"rtol": rtol, "atol": atol} if values else None)[0]


def _only_arithmetic(names):
    from cupyops._dropin.hooks import HOOKS

    return {hook.name for hook in HOOKS if hook.switch == "arithmetic"}.issuperset(names)


def _outcome(call, arrays, hooks):
    with hooks:
        copies = [Gpu().put(array) for array in arrays]
        try:
            return call(*copies), copies
        except Exception as error:
            return error, copies


def _compared(ours, theirs, tolerances):
    assert type(ours) is type(theirs)
    if isinstance(ours, tuple | list):
        return [_compared(*pair, tolerances) for pair in zip(ours, theirs, strict=True)]
    if ours is None or isinstance(ours, Exception):
        return ours
    ours, theirs = [np.asarray(x.get() if hasattr(x, "get") else x) for x in (ours, theirs)]
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    if tolerances and any(tolerances.values()) and ours.dtype.kind not in "biu":
        np.testing.assert_allclose(ours.astype(complex), theirs.astype(complex), **tolerances)
    elif tolerances:
        np.testing.assert_array_equal(ours, theirs)
    return ours
