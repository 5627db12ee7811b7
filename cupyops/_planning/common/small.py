"""Which problems are too small to repay compiling a kernel that is specialised for their shape.

A compile takes as long as tens of thousands of small launches, and a program's sizes may change at
every step. So small problems take a few general variants of each kernel.
"""

from dataclasses import dataclass

from cupyops._core.device import DeviceSpec

_NARROW = 16  # elements in a row


@dataclass(frozen=True)
class SmallTuning:
    extent: int = 4096  # see `is_small`; 0 gives every problem its specialised kernels


def is_small(spec: DeviceSpec, rows: int, width: int = 1) -> bool:
    """Whether a problem fits `extent` by `extent`, or has the elements of `extent` narrow rows.

    The first kind can be long enough for bandwidth to matter, but only with wide rows. So the
    general variants are those that suit wide rows.
    """
    extent = spec.tuned(SmallTuning).extent
    return (rows <= extent and width <= extent) or rows * width <= extent * _NARROW
