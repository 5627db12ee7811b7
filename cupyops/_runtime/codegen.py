"""Turns a `Program` into Python, so that a call costs little more than its launches.

For `take(a, indices, axis=0)` with a changing number of indices, the source is about this:

    def bind(sizes):                     # once for each new size
        (v0, v1), (v2, v3), v4, (v5,), (v6,), v7, v8 = sizes
        if v0 != 5000: return            # the guards
        if not 2 <= v5 <= 133169152: return
        ...
        grid0 = (16 * v5 + 1023) // 1024
        words0 = pack(16 * v5, ...)
        def run(arrays, addresses, stream):  # at every call
            p0, p1 = addresses
            a2 = empty((v5, 64), float32)
            p2 = a2.data.ptr
            launch0(grid0, 0, stream, p2, p0, p1, words0)
            return a2
        return run

Whatever can fail, compiling and allocating, comes before the first launch.
"""

import struct
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

from cupyops._core.layout import Shape
from cupyops._core.symbolic import Formulas, Symbol
from cupyops._planning.common.plan import SCRATCH, Launch
from cupyops._runtime.backend import Backend, Launcher
from cupyops._runtime.program import Operand, Program, Readback, Returned
from cupyops._runtime.source import WORD_MASK, Packed, pack

# Takes the call's arrays, their addresses (for a scalar, its bytes) and the stream.
Run: TypeAlias = Callable[[list[Any], list[Any], int], Any]
Bind: TypeAlias = Callable[[Sequence[Any]], Run | None]  # None for sizes that it does not serve


class Reason(Enum):
    READBACK = auto()  # with the summary that was read
    ADDRESSES = auto()  # with the arguments' addresses, relative to the first: some overlap
    NO_SCRATCH = auto()  # scratch could not be allocated


class Resume(NamedTuple):
    """What a call has found out as it ran. It goes on with the program that knows of it."""

    reason: Reason
    sizes: Shape = ()


def relative(addresses: Sequence[Any]) -> Resume:
    distances = [each - addresses[0] if isinstance(each, int) else 0 for each in addresses]
    return Resume(Reason.ADDRESSES, tuple(distances))


def generate(program: Program, backend: Backend, formulas: Formulas, sizes: Sequence[Any]) -> Bind:
    """`sizes` are the symbols that the program was traced with, nested as `bind` will get them."""
    return _Generator(program, backend, formulas).bind(sizes)


class _Generator:
    def __init__(self, program: Program, backend: Backend, formulas: Formulas) -> None:
        self.program, self.backend, self.formulas = program, backend, formulas
        self.once: list[str] = []  # the statements of `bind`, after the guards
        self.each: list[str] = []  # those of `run`

    def bind(self, sizes: Sequence[Any]) -> Bind:
        program, formulas = self.program, self.formulas
        launches = [(launch, step) for step in program.steps for launch in step.plan.launches]
        packed = [pack(launch) for launch, _ in launches]
        # These compare sizes, and so come before the guards are written out.
        nbytes, scratch = [each.nbytes for each in program.allocations], program.shared_scratch
        has_scratch = bool(scratch)
        launchers = self.backend.launchers([each.entry for each in packed])

        self.once += [f"{formulas.spell(tuple(sizes))} = sizes", *formulas.guards()]
        self.each += [f"{''.join(f'p{i}, ' for i in range(program.inherited))} = addresses"]
        for first, second, low, high in program.hazards:
            overlap = f"{self.bound(low)} < p{second} - p{first} < {self.bound(high)}"
            self.each += [f"if {overlap}: return {self.bound(relative)}(addresses)"]
        for (operand, is_result), size in zip(program.allocations, nbytes, strict=True):
            self.allocate(operand, size, is_result)
        if has_scratch:
            self.each += [f"scratch = {self.call(self.backend.scratch, scratch)}, stream)"]
        for (launch, step), parameters, launcher in zip(launches, packed, launchers, strict=True):
            self.launch(launch, step.operands, parameters, launcher)
        self.finish()

        run = ["def run(arrays, addresses, stream):", *[f" {line}" for line in self.each]]
        source = "\n ".join(["def bind(sizes):", *self.once, *run, "return run"])
        exec(compile(source, "<cupyops program>", "exec"), formulas.constants)
        bind: Bind = formulas.constants.pop("bind")
        return bind

    def bound(self, value: Any) -> str:
        """Spells a value for `run`. What depends on sizes is computed in `bind`."""
        self.once += self.formulas.assignments(value)
        spelled = self.formulas.spell(value)
        return self.named(spelled) if isinstance(value, Symbol | tuple) else spelled

    def named(self, expression: str) -> str:
        name = f"b{len(self.once)}"
        self.once += [f"{name} = {expression}"]
        return name

    def call(self, function: Callable[..., Any], *arguments: Any) -> str:
        """The start of a call, to which the caller adds further arguments and the bracket."""
        return f"{self.bound(function)}({', '.join(map(self.bound, arguments))}"

    def allocate(self, operand: Operand, nbytes: int, is_result: bool) -> None:
        number, layout = operand.number, operand.layout
        if is_result:
            array = f"{self.call(self.backend.empty, layout.shape, layout.dtype)})"
            self.each += [f"a{number} = {array}", f"p{number} = a{number}.data.ptr"]
        else:
            memory = f"{self.call(self.backend.scratch, nbytes)}, stream)"
            self.each += [f"a{number} = {memory}", f"p{number} = a{number}.ptr"]

    def address(self, operand: Operand | None) -> str:
        if operand is None:
            return "0"
        if operand.constant is not None:
            return repr(operand.constant)
        is_moved = isinstance(operand.offset, Symbol) or operand.offset
        return f"p{operand.number}" + (f" + {self.bound(operand.offset)}" if is_moved else "")

    def launch(
        self, launch: Launch, operands: Sequence[Operand | None], packed: Packed, launcher: Launcher
    ) -> None:
        spell = self.formulas.spell
        self.once += self.formulas.assignments(tuple(packed.words))
        words = ", ".join(f"{spell(word)} & {WORD_MASK}" for word in packed.words)
        blob = self.named(f"{spell(struct.Struct(f'{len(packed.words)}Q').pack)}({words})")
        parameters = [
            "scratch.ptr" if number == SCRATCH else self.address(operands[number])
            for number in packed.operands
        ]
        start = self.call(launcher, launch.grid, launch.shared)
        self.each += [f"{', '.join([start, 'stream', *parameters, blob])})"]

    def finish(self) -> None:
        outcome = self.program.outcome
        if isinstance(outcome, Readback):
            for operand, _ in self.program.allocations:  # for the program that follows
                self.each += [f"arrays.append(a{operand.number})"]
                self.each += [f"addresses.append(p{operand.number})"]
            (shape, _, dtype, _), address = outcome.operand.layout, self.address(outcome.operand)
            download = f"{self.bound(self.backend.download)}({address}, {self.bound(shape)}"
            found = f"{self.bound(outcome.summary)}({download}, {self.bound(dtype)}, stream))"
            self.each += [f"return {self.call(Resume, Reason.READBACK)}, {found})"]
        elif isinstance(outcome, Returned):
            self.each += [f"return {self.returned(outcome)}"]
        elif outcome is not None:
            self.each += [f"return {', '.join(map(self.returned, outcome))}"]

    def returned(self, result: Returned) -> str:
        number, key = result
        array = f"arrays[{number}]" if number < self.program.inherited else f"a{number}"
        if key is None:
            return array
        return f"{self.bound(self.backend.view)}({array}, {self.bound(key)})"
