"""Describes one call of `sample` to the planner and to the kernels."""

from collections.abc import Sequence
from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES
from cupyops._core.layout import PACK_BYTES, Layout, coalesce, reach, trips, widest_pack
from cupyops._planning.common.plan import Pointer, Struct, Value, offset_calculator, offset_type
from cupyops._planning.primitives.lines import loops_over

# The operands. The results are dense, and the settings are temperature, top_k, top_p and min_p.
_LOGITS, _CLASSES, _LOGPROBS, _SEED, _SETTINGS = range(5)


class Problem(NamedTuple):
    argument: Struct  # `Problem` in filters.cuh
    device_seed: Struct | None
    rows: int
    covered: int  # a row's length, with what may precede it in its first aligned pack
    itemsize: int
    itype: str
    selections: int  # how many of top_k and top_p were given

    @classmethod
    def of(
        cls,
        spec: DeviceSpec,
        logits: Layout,
        seed: Layout,
        settings: Sequence[Layout],
        selections: int,
        with_logprobs: bool,
    ) -> "Problem":
        # Results and settings are in C order, so the rows are too, whatever their order in memory.
        length, step = logits.shape[-1], logits.steps[-1]
        loops = loops_over(range(len(logits.shape) - 1), logits.shape, [logits.steps])
        itemsize, element = logits.dtype.itemsize, C_TYPES[logits.dtype]
        rows, pack = trips(loops), PACK_BYTES // itemsize
        is_aligned = step != 1 or widest_pack(logits, *[each.steps[0] for each in loops]) == pack
        covered = length if is_aligned else length + pack - 1
        reaches = [reach(coalesce(each.shape, each.steps), 0) for each in (logits, *settings)]
        itype = offset_type(spec, logits.size, rows, *reaches)

        given = [_setting(_SETTINGS + i, each, itype) for i, each in enumerate(settings)]
        inputs = (
            Struct(
                f"sampling::Logits<{element}, {itype}, {len(loops)}>",
                (Pointer(_LOGITS), offset_calculator(itype, loops), rows, length, step),
            ),
            Struct(f"sampling::Settings<{int(selections > 0)}, {_types(given)}>", given),
            _seed(seed),
        )
        outputs = (Pointer(_CLASSES), Pointer(_LOGPROBS) if with_logprobs else None)
        results = Struct(f"sampling::Results<{element}>", outputs)
        argument = Struct(f"sampling::Problem<{_types(inputs)}>", (*inputs, results))
        device_seed = None if seed.by_value else _seed(seed)
        return cls(argument, device_seed, rows, covered, itemsize, itype, selections)


def _types(structs: Sequence[Struct]) -> str:
    return ", ".join(each.ctype for each in structs)


def _seed(seed: Layout) -> Struct:
    if seed.by_value:
        return Struct("sampling::FixedSeed", (Value(_SEED, "u64"),))
    return Struct("sampling::DeviceSeed", (Pointer(_SEED), Pointer(_SEED, seed.strides[0])))


def _setting(operand: int, layout: Layout, itype: str) -> Struct:
    if layout.by_value:
        return Struct("sampling::Scalar", (Value(operand, "double"),))
    offsets = offset_calculator(itype, coalesce(layout.shape, layout.steps))
    name = f"sampling::PerRow<{C_TYPES[layout.dtype]}, {offsets.ctype}>"
    return Struct(name, (Pointer(operand), offsets))
