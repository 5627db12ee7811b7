"""Arguments for the types in elements.cuh and hash_table.cuh."""

from typing import NamedTuple

from cupyops._core.device import DeviceSpec
from cupyops._core.dtypes import C_TYPES, DType, bits_type
from cupyops._core.layout import PACK_BYTES, Layout, coalesce, reach
from cupyops._core.symbolic import smallest
from cupyops._planning.common.plan import (
    Pointer,
    Struct,
    ceil_div,
    offset_calculator,
    offset_type,
    source,
)

_NARROWEST_KEY = 4  # bytes that an atomic takes


def elements(spec: DeviceSpec, operand: int, array: Layout, dtype: DType | None = None) -> Struct:
    """An array, read flat and converted to `dtype`."""
    loops = coalesce(array.shape, array.steps)
    itype = offset_type(spec, array.size, reach(loops, 0))
    reader, ctype = source(operand, array), C_TYPES[dtype or array.dtype]
    fields = (reader, offset_calculator(itype, loops), array.size)
    return Struct(f"Elements<{ctype}, {reader.ctype}, {itype}, {len(loops)}>", fields)


def unsigned_bytes(spec: DeviceSpec, *counts: int) -> int:
    """The size of an unsigned integer that holds each of `counts`."""
    return 4 if offset_type(spec, *counts) == "i32" else 8


def key_bytes(dtype: DType) -> int:
    return max(dtype.itemsize, _NARROWEST_KEY)


def most_distinct(dtype: DType, size: int) -> int:
    """A bound on the number of keys that `size` elements have."""
    return size if dtype.itemsize >= _NARROWEST_KEY else smallest(size, 256**dtype.itemsize)


class Table(NamedTuple):
    """The size of a `HashTable`."""

    dtype: DType
    buckets: int

    @classmethod
    def with_capacity(cls, dtype: DType, slots: int) -> "Table":
        return cls(dtype, ceil_div(slots, PACK_BYTES // key_bytes(dtype)))

    @property
    def nbytes(self) -> int:
        return (self.buckets + 1) * PACK_BYTES

    @property
    def slots(self) -> int:
        """With those of the extra bucket."""
        return self.nbytes // key_bytes(self.dtype)

    def argument(self, keys: Pointer, slot_bytes: int, max_probes: int) -> Struct:
        ctype = f"HashTable<{C_TYPES[self.dtype]}, {bits_type(slot_bytes)}>"
        return Struct(ctype, (keys, self.buckets, max_probes))
