"""How values cross between the two sides of a nest: in what packs, and as what C++ types."""

from typing import NamedTuple

from cupyops._core.dtypes import BOOL, C_TYPES, DType, bits_type
from cupyops._core.layout import PACK_BYTES, Layout
from cupyops._core.operators import Op, Update, Write
from cupyops._planning.common.loop_nest import DENSE, LoopNest
from cupyops._planning.common.plan import Struct, source

_ON_BOOLEANS: dict[Write, Op] = {
    "add": "bitwise_or",
    "maximum": "bitwise_or",
    "multiply": "bitwise_and",
    "minimum": "bitwise_and",
}


def reduction(op: Write, dtype: DType, acc_dtype: DType, element: DType | None = None) -> str:
    """The `Reduction` of operators.cuh that applies `op` to `dtype`, computing in `acc_dtype`.

    `element` is the type in memory, if that is an accumulation buffer's and not `dtype`.
    """
    if dtype == BOOL:
        op = _ON_BOOLEANS.get(op, op)
    functor = op.title().replace("_", "")
    return f"Reduction<{functor}, {C_TYPES[element or dtype]}, {C_TYPES[acc_dtype]}>"


class Transfer(NamedTuple):
    """The arguments that `gather_some` and `put_some` need."""

    pack: int  # elements that move together
    nbytes: int  # in a pack, on the wider side
    unit: int  # elements in one `ctype`
    ctype: str  # what the kernel takes the array's elements for
    writer: tuple[str, int]  # the template arguments R and N
    source: Struct  # the dense side, as an input

    @property
    def is_one_word(self) -> bool:
        """Whether a pack is a single `ctype`, and narrow enough for an atomic to exchange it."""
        return self.pack == self.unit and self.nbytes < PACK_BYTES

    @classmethod
    def of(
        cls, nest: LoopNest, array: Layout, dense: Layout, op: Update | None = None
    ) -> "Transfer":
        """With an `op`, values are combined into the array instead of replacing its elements."""
        pack, broadcast = nest.widest_pack(array, dense), nest.broadcasts
        if op is None and array.dtype == dense.dtype:  # bits move, whatever they mean
            unit = 1 if broadcast else pack
            ctype = read_as = bits_type(unit * array.dtype.itemsize)
        else:
            unit, ctype, read_as = 1, C_TYPES[array.dtype], C_TYPES[dense.dtype]
        writer = f"Assign<{ctype}>"
        if op is not None:
            writer = reduction(op.name, array.dtype, op.acc_dtype)
        itemsize = (
            array.dtype.itemsize if broadcast else max(array.dtype.itemsize, dense.dtype.itemsize)
        )
        values = source(DENSE, dense, read_as, broadcast)
        return cls(pack, pack * itemsize, unit, ctype, (writer, pack // unit), values)
