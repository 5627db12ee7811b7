"""A kernel's parameters in the form that the driver takes: a table of pointers to their values."""

import ctypes
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cupyops._core.layout import PACK_BYTES
from cupyops._planning.common.plan import round_up


class ParameterBuffer(NamedTuple):
    """Serves one launch at a time: `fill(memory, 0, *parameters)`, then pass `table`."""

    fill: Callable[..., None]
    memory: bytearray
    table: int

    @classmethod
    def like(cls, parameters: Sequence[int | bytes]) -> "ParameterBuffer":
        """For addresses and bytes of these sizes. Each is aligned for any type."""
        layout, offsets = "=", []
        for each in parameters:
            offsets.append(struct.calcsize(layout))
            layout += "Q8x" if isinstance(each, int) else f"{round_up(len(each), PACK_BYTES)}s"
        values = struct.Struct(layout)
        memory = bytearray(values.size + 8 * len(offsets))
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        struct.pack_into(f"{len(offsets)}P", memory, values.size, *[start + at for at in offsets])
        return cls(values.pack_into, memory, start + values.size)
