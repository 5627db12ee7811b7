"""Lets a small call that has been made before go straight to its launch.

Checking arguments and finding the plan cost more than the launch itself, yet depend only on the
arguments' layouts. So the first call is watched, and if all it did was run one plan on its own
arguments, later calls with the same layouts run that plan at once.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from itertools import combinations
from types import NoneType
from typing import Any, NamedTuple, ParamSpec, TypeVar

from cupyops._core.dtypes import DType
from cupyops._core.layout import CACHE_SIZE, PACK_BYTES, Shape, overlapping_distances
from cupyops._core.options import current
from cupyops._planning.common.plan import LaunchPlan
from cupyops._runtime.backend import Array, Backend, recording, watching
from cupyops._runtime.operands import array_types, layout_of

P = ParamSpec("P")
R = TypeVar("R")

_PLAIN_TYPES = frozenset({NoneType, bool, int, str})


class _Replay(NamedTuple):
    """Arrays are numbered as the call's arguments give them; a new result comes last."""

    backend: Backend
    plan: LaunchPlan
    operands: list[int]
    allocates: tuple[Shape, DType] | None
    returns: int | None
    hazards: list[tuple[int, int, int, int]]  # two arrays, and the distances at which they overlap

    @classmethod
    def of(
        cls, steps: list[tuple[LaunchPlan, Sequence[Array]]], arrays: list[Array], result: Any
    ) -> "_Replay | None":
        if len(steps) != 1 or steps[0][0].scratch:
            return None
        (plan, operands), numbers = steps[0], {id(array): i for i, array in enumerate(arrays)}
        is_new = type(result) in array_types and id(result) not in numbers
        if is_new and any(result is each for each in operands):
            numbers[id(result)] = len(arrays)
        if any(id(each) not in numbers for each in (*operands, result) if each is not None):
            return None
        return cls(
            array_types[type(arrays[0])](arrays[0]),
            plan,
            [numbers.get(id(each), 0) for each in operands],  # an absent one is never read
            (result.shape, result.dtype) if is_new else None,
            numbers.get(id(result)),
            _hazards(arrays),
        )


def _hazards(arrays: list[Array]) -> list[tuple[int, int, int, int]]:
    pairs = combinations(enumerate(map(layout_of, arrays)), 2)
    return [(i, j, *overlapping_distances(a, b)) for (i, a), (j, b) in pairs]


def _overlap(hazards: list[tuple[int, int, int, int]], addresses: list[int]) -> bool:
    for i, j, low, high in hazards:  # noqa: SIM110 (a generator would cost three times as much)
        if low < addresses[j] - addresses[i] < high:
            return True
    return False


def forbid_replay() -> None:
    """For a call that does more than run its plan, such as warn."""
    if (steps := watching.get()) is not None:
        steps.append((LaunchPlan(), ()))  # only a call of a single step is replayed


def replayed(function: Callable[P, R]) -> Callable[P, R]:
    """Only for a function that reads no device data on the host without running a plan first."""
    # A call is watched the second time it is seen, so shapes that never repeat pay little.
    known: dict[tuple[Any, ...], _Replay | bool] = {}

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> Any:
        parts: list[Any] = [current(), *kwargs]
        arrays, addresses = [], []
        argument: Any
        for argument in (*args, *kwargs.values()):
            kind = type(argument)
            if kind in _PLAIN_TYPES:
                parts += kind, argument
            elif kind in array_types:
                arrays.append(argument)
                addresses.append(address := argument.data.ptr)
                backend = array_types[kind](argument)
                parts += (
                    backend,
                    argument.shape,
                    argument.strides,
                    argument.dtype,
                    address % PACK_BYTES,
                )
            else:
                return function(*args, **kwargs)

        key = tuple(parts)
        replay = known.get(key)
        if isinstance(replay, _Replay):
            backend, plan, operands, allocates, returns, hazards = replay
            if not _overlap(hazards, addresses):
                if allocates:
                    arrays.append(backend.empty(*allocates))
                backend.run(plan, *map(arrays.__getitem__, operands))
                return None if returns is None else arrays[returns]
        elif replay is None:
            if len(known) >= CACHE_SIZE:
                known.clear()
            known[key] = bool(arrays)
        elif replay and recording.get() is None and not _overlap(_hazards(arrays), addresses):
            steps: list[tuple[LaunchPlan, Sequence[Array]]] = []
            token = watching.set(steps)
            try:
                result = function(*args, **kwargs)
            finally:
                watching.reset(token)
            known[key] = _Replay.of(steps, arrays, result) or False
            return result
        return function(*args, **kwargs)

    return call
