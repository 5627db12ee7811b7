"""`isin`, and the lookup of positions that shares its hash table."""

from typing import Any

import numpy as np

from cupyops._core.arguments import flag
from cupyops._core.dtypes import BOOL, INT32, INT64
from cupyops._core.layout import PACK_BYTES
from cupyops._core.sets import Comparison
from cupyops._host import sets as host
from cupyops._ops.steps.copying import filled
from cupyops._planning.sets.membership import Join, Payload, builds_on_elements
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array, operand
from cupyops._runtime.tracing import Array, Traced, host_path

_INT16 = np.dtype(np.int16)


def isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False
) -> Array:
    """Whether each of `element` equals one of `test_elements`. NaN equals nothing.

    `assume_unique` changes nothing, as in CuPy.

    `invert` negates the result.

    >>> isin([[0, 2], [4, 6]], [1, 2, 4, 8])
    array([[False,  True],
           [ True, False]])
    """
    element, tests = main_array(element, "element"), operand(test_elements, "test_elements")
    return _isin(element, tests, flag(invert, "invert"))


@operation
def _isin(element: Array, test_elements: Array, invert: bool) -> Array:
    return _membership(element, test_elements, invert)


@host_path(host.membership)
def _membership(element: Traced, tests: Traced, invert: bool) -> Array:
    trace = element.trace
    result = trace.empty(element.shape, BOOL)
    if not element.size or not tests.size:
        return filled(result, invert)
    if builds_on_elements(trace.spec, element.size, tests.size):
        join, memory = _table(element, tests, "marks")
        trace.run(join.plan_marks(tests.layout), memory, tests)
    else:
        join, memory = _table(tests, element, None)
    trace.run(join.plan_membership(element.layout, invert), memory, element, result)
    return result


@host_path(lambda index, *arrays: [host.positions_in(index, values) for values in arrays])
def positions_in(index: Traced, *arrays: Traced) -> list[Array]:
    """For each element of each array, the lowest flat position in `index` of an equal one, or -1.

    Elements are compared as those of `index` and of the first array are. Each result is a dense
    temporary of its array's shape: int16, int32 or int64, whichever holds every position.
    """
    trace = index.trace
    dtype = INT32 if index.size <= trace.spec.max_narrow_offset else INT64
    dtype = _INT16 if index.size <= np.iinfo(_INT16).max else dtype
    results = [trace.temporary(values.shape, dtype) for values in arrays]
    if not index.size:
        return [filled(result, -1) for result in results]
    join, memory = _table(index, arrays[0], "positions")
    for values, result in zip(arrays, results, strict=True):
        trace.run(join.plan_positions(values.layout, dtype), memory, values, result)
    return results


def _table(keys: Traced, other: Traced, payload: Payload) -> tuple[Join, Traced]:
    """A hash table of `keys`, in which `other` will be looked up, and its memory."""
    trace, (dtype, signs_differ) = keys.trace, Comparison.of(keys.dtype, other.dtype)
    join = Join.of(trace.spec, dtype, keys.size, payload)
    memory = filled(trace.temporary((join.packs * (PACK_BYTES // INT64.itemsize),), INT64), 0)
    trace.run(join.plan_build(keys.layout, signs_differ), memory, keys)
    return join, memory
