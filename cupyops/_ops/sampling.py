"""sample."""

import os
from typing import Any

import numpy as np

from cupyops._core.arguments import flag, strict_integer
from cupyops._core.checks import FRACTION, NON_NEGATIVE, POSITIVE_FRACTION, check_of
from cupyops._core.dtypes import FLOAT64, FLOATS, INT64
from cupyops._core.errors import bad_type, bad_value
from cupyops._core.options import current
from cupyops._core.softmax import inexact_type, loss_type
from cupyops._host import sampling as host
from cupyops._host.checks import require_valid
from cupyops._ops.steps.checks import is_on_host, require
from cupyops._ops.steps.copying import apart_from, dense_copy
from cupyops._planning.sampling.problem import Problem
from cupyops._planning.sampling.sample import plan_sample
from cupyops._runtime.devices import backends
from cupyops._runtime.dispatch import operation
from cupyops._runtime.intake import is_device_array, main_array, operand, target_array
from cupyops._runtime.tracing import Array, Traced, host_path

_UINT64 = np.dtype(np.uint64)
_RULES = {
    "temperature": NON_NEGATIVE,
    "top_k": NON_NEGATIVE,
    "top_p": POSITIVE_FRACTION,
    "min_p": FRACTION,
}
_NEUTRAL = (1.0, 0.0, 1.0, 0.0)  # the settings that change nothing


def sample(
    logits: Any,
    *,
    temperature: Any = 1.0,
    top_k: Any = None,
    top_p: Any = None,
    min_p: Any = None,
    seed: Any = None,
    return_logprobs: bool = False,
) -> Array:
    """Draws one int64 class for each row of `logits`, whose last axis is the classes.

    Logits are divided by `temperature`; 0 means argmax. The `top_k` largest are kept, then the
    fewest of those whose renormalised probability reaches `top_p`, then those of at least `min_p`
    times the largest. Of equal logits, the lowest classes are kept. Each setting is a scalar or has
    one value for each row. A `top_k` of 0 sets no limit.

    A row with NaN or no finite logit gives -1. `seed` is an integer, None for fresh entropy, or a
    uint64 array `[seed, offset]` whose offset the call advances. With `return_logprobs` the result
    is `(classes, logprobs)`, under the filtered distribution.

    >>> import cupyops
    >>> cupyops.sample([[0.0, 9.0, 1.0], [5.0, 5.0, 0.0]], top_p=0.4, seed=0)
    array([1, 0])
    """
    logits = main_array(logits, "logits")
    if not logits.ndim:
        raise bad_value("logits must have at least one axis, the last being the classes")
    return _sample(
        logits,
        _given_seed(seed, logits),
        flag(return_logprobs, "return_logprobs"),
        _setting(temperature, "temperature"),
        _setting(top_k, "top_k"),
        _setting(top_p, "top_p"),
        _setting(min_p, "min_p"),
        current().mode == "raise",
    )


def _setting(value: Any, name: str) -> Any:
    """A device array as it is, or host values, checked, as float64."""
    if value is None:
        return None
    is_count, rule = name == "top_k", _RULES[name]
    if type(value) is int or (type(value) is float and not is_count):
        low, high = rule.span(0)
        if not low <= value <= high:
            raise rule.error(name, value)
        return operand(value, name, FLOAT64)
    value = operand(value, name)
    if (
        value.dtype.kind not in "iu"
        and (is_count or value.dtype not in FLOATS)
        and 0 not in value.shape
    ):
        raise bad_type(f"{name} must be {'an integer' if is_count else 'real'}, not {value.dtype}")
    if type(value) is not np.ndarray:
        return value
    require_valid(value, rule, name, 0)
    return value.astype(FLOAT64)


def _given_seed(seed: Any, logits: Any) -> Any:
    on_host = type(logits) is np.ndarray
    if seed is None:
        if not on_host and backends[logits.data.device_id].is_capturing():
            raise RuntimeError(
                "seed=None cannot be captured in a graph, whose replays would all draw alike; "
                "pass a uint64 GPU array [seed, offset], which each replay advances"
            )
        seed = int.from_bytes(os.urandom(8))
    elif type(seed) is not int:
        rule = f"seed must be None, an integer or a uint64 {'NumPy' if on_host else 'GPU'} array"
        if is_device_array(seed) or (on_host and isinstance(seed, np.ndarray) and seed.ndim):
            return _seed_array(seed)
        seed = strict_integer(seed, rule)
    if not 0 <= seed < 2**64:
        raise bad_value(f"seed must be in [0, 2**64), not {seed}")
    return np.asarray(seed, _UINT64)


def _seed_array(seed: Any) -> Any:
    given = operand(seed, "seed")
    if given.dtype != _UINT64:
        raise bad_type(f"an array as seed must be uint64, not {given.dtype}")
    if given.shape != (2,):
        raise bad_value(f"an array as seed must be [seed, offset], not of shape {given.shape}")
    if given.strides == (0,):
        raise bad_value("seed is broadcast, so advancing its offset would change the seed too")
    return target_array(seed, "seed")


@operation
def _sample(
    logits: Array,
    seed: Array,
    with_logprobs: bool,
    temperature: Array,
    top_k: Array,
    top_p: Array,
    min_p: Array,
    waits: bool,
) -> Any:
    if logits.dtype.kind == "c":
        raise bad_type(f"logits must be real, not {logits.dtype}")
    settings = (temperature, top_k, top_p, min_p)
    given = [(name, each) for name, each in zip(_RULES, settings, strict=True) if each is not None]
    for name, setting in given:
        if setting.ndim and setting.shape != logits.shape[:-1]:
            raise bad_value(
                f"{name} has shape {setting.shape}, but logits of shape {logits.shape} need a "
                f"scalar or one value for each row: shape {logits.shape[:-1]}"
            )
    for name, setting in given:
        if not is_on_host(setting):  # intake has checked the others
            require(setting, check_of("sample", name, _RULES[name]), waits=waits)
    classes, logprobs = _run(logits, seed, with_logprobs, *settings)
    return (classes, logprobs) if with_logprobs else classes


@host_path(host.sample)
def _run(
    logits: Traced, seed: Traced, with_logprobs: bool, *given: Traced | None
) -> tuple[Traced, Traced | None]:
    trace, shape = logits.trace, logits.shape[:-1]
    if logits.dtype not in FLOATS:
        logits = dense_copy(logits, inexact_type(logits.dtype))
    settings = [
        trace.constant(neutral, FLOAT64) if each is None else apart_from(seed, each)
        for each, neutral in zip(given, _NEUTRAL, strict=True)
    ]
    logits = apart_from(seed, logits)
    classes = trace.empty(shape, INT64)
    logprobs = trace.empty(shape, loss_type(logits.dtype)) if with_logprobs else None
    _, top_k, top_p, _ = given
    selections = (top_k is not None) + (top_p is not None)
    layouts = [each.layout for each in settings]
    problem = Problem.of(trace.spec, logits.layout, seed.layout, layouts, selections, with_logprobs)
    trace.run(plan_sample(trace.spec, problem), logits, classes, logprobs, seed, *settings)
    return classes, logprobs
