"""Plans the launch that sets cells to a reducer's identity (fill.cu)."""

from cupyops._core.device import DeviceSpec
from cupyops._planning.common.plan import (
    Kernel,
    Launch,
    Pointer,
    Struct,
    block_size,
    ceil_div,
    items_in_flight,
    launch,
)


def accumulators(data: Pointer, reducer: str) -> Struct:
    return Struct(f"Accumulators<{reducer}>", (data,))


def counters(data: Pointer, ctype: str) -> Struct:
    """Integers that start at zero."""
    return accumulators(data, f"Reduction<Add, {ctype}, {ctype}>")


def fill_identity(
    spec: DeviceSpec, cells: Struct, count: int, file: str = "primitives/fill.cu"
) -> Launch:
    """`file` defines the type of `cells`, and includes fill.cu."""
    kernel = Kernel(file, "fill_identity", (), block_size(spec))
    return launch(spec, kernel, ceil_div(count, kernel.block * items_in_flight(spec)), cells, count)
