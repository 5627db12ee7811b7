"""Turns a `Program` into one Python function, so that a call costs little more than its launches.

For `take(a, indices, axis=0)` with a changing number of indices, the source is about this:

    def run(sizes, arrays, addresses, stream):
        last_sizes, shape, grid, words = memo[0]
        if sizes != last_sizes:
            (v0, v1), (v2, v3), v4, (v5,), (v6,), v7, v8 = sizes
            if v0 != 5000: return UNSERVED  # the guards
            if not 2 <= v5 <= 133169152: return UNSERVED
            ...
            shape, grid, words = (v5, 64), (16 * v5 + 1023) // 1024, pack(16 * v5, ...)
            memo[0] = sizes.copy(), shape, grid, words
        p0, p1 = addresses
        a2 = empty(shape, float32)
        p2 = a2.data.ptr
        launch(grid, 0, stream, False, p2, p0, p1, words)
        return a2

Whatever can fail, compiling and allocating, comes before the first launch.
"""

import struct
from collections.abc import Callable, Sequence
from enum import Enum, auto
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

from cupyops._core.layout import Shape
from cupyops._core.symbolic import Formulas, Symbol
from cupyops._planning.common.plan import FAULT_LOG, SCRATCH, TICKET, Launch
from cupyops._runtime.backend import Backend, Launcher
from cupyops._runtime.program import Operand, Program, Readback, Returned
from cupyops._runtime.source import WORD_MASK, Packed, pack, word_bytes

# Takes a call's sizes, its arrays, their addresses (for a scalar, its bytes) and the stream.
Run: TypeAlias = Callable[[list[Any], list[Any], list[Any], int], Any]

UNSERVED = object()  # what a `Run` returns, having done nothing, if its guards refuse the sizes


class Reason(Enum):
    READBACK = auto()  # with the summary that was read
    ADDRESSES = auto()  # with the arguments' addresses, relative to the first: some overlap
    NO_SCRATCH = auto()  # scratch could not be allocated

    __hash__ = object.__hash__  # a part of cache keys, and Enum's own is written in Python


class Resume(NamedTuple):
    """What a call has found out as it ran. It goes on with the program that knows of it."""

    reason: Reason
    sizes: Shape = ()


def relative(addresses: Sequence[Any]) -> Resume:
    distances = [each - addresses[0] if isinstance(each, int) else 0 for each in addresses]
    return Resume(Reason.ADDRESSES, tuple(distances))


def generate(
    program: Program,
    backend: Backend,
    formulas: Formulas,
    sizes: Sequence[Any],
    on_change: Callable[[list[Any]], None] | None = None,
) -> Run:
    """`sizes` are the symbols that the program was traced with, nested as the `Run` gets them.

    `on_change` is called with any that it accepts and that differ from the last.
    """
    return _Generator(program, backend, formulas).function(sizes, on_change)


class _Code(str):
    """An expression that is already spelled."""


_STREAM = _Code("stream")


class _Generator:
    def __init__(self, program: Program, backend: Backend, formulas: Formulas) -> None:
        self.program, self.backend, self.formulas = program, backend, formulas
        self.on_new_sizes: list[str] = []  # statements
        self.memoised: list[str] = []  # the names that those give a value
        self.lines: list[str] = []  # the statements that run at every call

    def function(self, sizes: Sequence[Any], on_change: Callable[..., None] | None) -> Run:
        program, formulas, emit = self.program, self.formulas, self.lines.append
        launches = [(launch, step) for step in program.steps for launch in step.plan.launches]
        # These compare sizes, and so come before the guards are written out.
        packed = [pack(launch) for launch, _ in launches]
        nbytes = [each.nbytes for each in program.allocations]
        scratch = program.shared_scratch or None
        launchers = self.backend.launchers([each.entry for each in packed])

        self.on_new_sizes.append(f"{formulas.spell(tuple(sizes))} = sizes")
        self.on_new_sizes += formulas.guards(otherwise=f"return {self.spell(UNSERVED)}")
        emit(f"{''.join(f'p{i}, ' for i in range(program.inherited))} = addresses")
        for first, second, low, high in program.hazards:
            overlap = f"{self.spell(low)} < p{second} - p{first} < {self.spell(high)}"
            emit(f"if {overlap}: return {self.call(relative, _Code('addresses'))}")
        for number, function, arguments in program.inspections:
            emit(self.call(function, _Code(f"arrays[{number}]"), *arguments))
        if program.reports_faults:
            self.backend.faults.is_used = True
            emit(f"ticket = {self.call(self.backend.faults.ticket, _STREAM)}")
        for (operand, is_result), size in zip(program.allocations, nbytes, strict=True):
            self.allocate(operand, size, is_result)
        if scratch is not None:
            emit(f"scratch = {self.call(self.backend.scratch, scratch, _STREAM)}")
        for i, (launch, step) in enumerate(launches):
            # Not the first: a dependent launch costs the host more, which a short call would feel.
            is_dependent = i > 0 and self.backend.spec.has_dependent_launch
            self.launch(launch, step.operands, packed[i], launchers[i], is_dependent)
        self.finish()

        memo = formulas.spell([(None,) * (1 + len(self.memoised))])
        entry = ", ".join(["last_sizes", *self.memoised])
        self.on_new_sizes += ["last_sizes = sizes.copy()", f"{memo}[0] = {entry},"]
        if on_change:
            self.on_new_sizes.append(self.call(on_change, _Code("last_sizes")))
        start = [
            f"{entry}, = {memo}[0]",
            "\n  ".join(["if sizes != last_sizes:", *self.on_new_sizes]),
        ]
        source = "\n ".join(["def run(sizes, arrays, addresses, stream):", *start, *self.lines])
        exec(compile(source, "<cupyops program>", "exec"), formulas.constants)
        run: Run = formulas.constants.pop("run")
        return run

    def spell(self, value: Any) -> _Code:
        """An expression for `value` in a statement that runs at every call."""
        if isinstance(value, _Code):
            return value
        self.on_new_sizes += self.formulas.assignments(value)
        spelled = self.formulas.spell(value)
        return self.memoise(spelled) if isinstance(value, Symbol | tuple) else _Code(spelled)

    def memoise(self, expression: str) -> _Code:
        self.memoised.append(name := f"m{len(self.memoised)}")
        self.on_new_sizes.append(f"{name} = {expression}")
        return _Code(name)

    def call(self, function: Callable[..., Any], *arguments: Any) -> _Code:
        return _Code(f"{self.spell(function)}({', '.join(map(self.spell, arguments))})")

    def allocate(self, operand: Operand, nbytes: int, is_result: bool) -> None:
        number, layout = operand.number, operand.layout
        if is_result:
            array = self.call(self.backend.empty, layout.shape, layout.dtype)
            self.lines += [f"a{number} = {array}", f"p{number} = a{number}.data.ptr"]
            if sum(each.is_result for each in self.program.allocations) > 1:
                # The caller may keep only one, and a graph would go on writing the others.
                self.lines.append(self.call(self.backend.protect, _Code(f"a{number}"), _STREAM))
        else:
            memory = self.call(self.backend.scratch, nbytes, _STREAM)
            self.lines += [f"a{number} = {memory}", f"p{number} = a{number}.ptr"]

    def address(self, operand: Operand | None) -> Any:
        if operand is None:
            return 0
        if operand.constant is not None:
            return operand.constant
        is_moved = isinstance(operand.offset, Symbol) or operand.offset
        return _Code(
            f"p{operand.number}" + (f" + {self.spell(operand.offset)}" if is_moved else "")
        )

    def words(self, words: Sequence[int]) -> _Code:
        """Each run of constant words is packed here, once."""
        spell, layout = self.formulas.spell, "="
        parts: list[str] = []
        for is_symbol, group in groupby(words, lambda word: isinstance(word, Symbol)):
            run = list(group)
            layout += f"{len(run)}Q" if is_symbol else f"{8 * len(run)}s"
            masked = (f"{spell(word)} & {WORD_MASK}" for word in run)
            parts += masked if is_symbol else [spell(word_bytes(run))]
        self.on_new_sizes += self.formulas.assignments(tuple(words))
        return self.memoise(f"{spell(struct.Struct(layout).pack)}({', '.join(parts)})")

    def launch(
        self,
        launch: Launch,
        operands: Sequence[Operand | None],
        packed: Packed,
        launcher: Launcher,
        is_dependent: bool,
    ) -> None:
        implicit = {
            SCRATCH: _Code("scratch.ptr"),
            FAULT_LOG: self.backend.faults.address,
            TICKET: _Code("ticket") if self.program.reports_faults else 0,
        }
        parameters = [
            implicit[number] if number < 0 else self.address(operands[number])
            for number in packed.operands
        ]
        words = self.words(packed.words)
        configuration = (launch.grid, launch.shared, _STREAM, is_dependent)
        self.lines.append(self.call(launcher, *configuration, *parameters, words))

    def finish(self) -> None:
        program, outcome, result = self.program, self.program.outcome, "None"
        if isinstance(outcome, Readback):
            for operand, _ in program.allocations:  # for the program that follows
                self.lines.append(f"arrays.append(a{operand.number})")
                self.lines.append(f"addresses.append(p{operand.number})")
            (shape, _, dtype, _), address = outcome.operand.layout, self.address(outcome.operand)
            values = self.call(self.backend.download, address, shape, dtype, _STREAM)
            summary = self.call(outcome.summary, values, *outcome.arguments)
            result = self.call(Resume, Reason.READBACK, summary)
        elif isinstance(outcome, Returned):
            result = self.returned(outcome)
        elif outcome is not None:
            result = f"({''.join([f'{self.returned(each)}, ' for each in outcome])})"
        if program.reports_faults and program.follows_readback:  # a call that waits anyway
            self.lines.append(self.call(self.backend.faults.wait_and_raise))
        self.lines.append(f"return {result}")

    def returned(self, result: Returned) -> str:
        number, key = result
        array = _Code(f"arrays[{number}]" if number < self.program.inherited else f"a{number}")
        return array if key is None else self.call(self.backend.view, array, key)
