"""lexsort."""

from typing import Any

from cupyops._core.dtypes import INT64
from cupyops._core.errors import bad_type, bad_value
from cupyops._host import sorting as host
from cupyops._ops.steps.copying import empty, filled
from cupyops._planning.sorting.lexsort import plan_lexsort
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import main_array, operand
from cupyops._runtime.tracing import Array, Traced, host_path

_NO_KEYS = "lexsort needs a sequence of at least one key"


def lexsort(keys: Any) -> Array:
    """The int64 indices that sort by the last key, then by the one before it, and so on.

    `keys` is an array with the keys along its first axis, or a sequence of arrays of one shape and
    any dtypes. They are sorted along their last axis, in the order of `sort`.

    >>> import cupyops
    >>> cupyops.lexsort([[4, 3, 2, 1], [1, 0, 1, 0]])
    array([3, 1, 2, 0])
    """
    if not isinstance(keys, list | tuple):
        return _lexsort_stacked(main_array(keys, "keys"))
    if not keys:
        raise bad_type(_NO_KEYS)
    first = main_array(keys[0], "keys")
    return _lexsort_separate(first, tuple([operand(each, "keys") for each in keys[1:]]))


@operation
def _lexsort_stacked(keys: Array) -> Array:
    if not keys.ndim or not keys.shape[0]:
        raise bad_type(_NO_KEYS)
    return _by_groups(keys)


@operation
def _lexsort_separate(first: Array, others: tuple[Array, ...]) -> Array:
    for other in others:
        if other.shape != first.shape:
            raise bad_value(f"all keys need the same shape, not {first.shape} and {other.shape}")
    return _by_groups(*[key[None] for key in (first, *others)])


def _by_groups(*groups: Array) -> Array:
    """Each group has keys of one dtype along its first axis."""
    if groups[0].ndim == 1:  # as in NumPy, scalar keys have one order
        return filled(empty(groups[0], (), INT64), 0)
    return _run_lexsort(*groups)


@host_path(host.lexsort)
def _run_lexsort(*groups: Traced) -> Traced:
    trace = groups[0].trace
    order = trace.empty(groups[0].shape[1:], INT64)
    if order.size:
        for keys in groups:
            trace.run(plan_lexsort(trace.spec, keys.layout, keys is groups[0]), keys, order)
    return order
