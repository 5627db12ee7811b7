"""What a search of a sorted array means, for the planner and the host path alike."""

from typing import NamedTuple

import numpy as np

from cupyops._core.dtypes import BFLOAT16, FLOAT32, DType
from cupyops._core.options import Bounds


class Search(NamedTuple):
    right: bool = False  # a query goes after the elements that equal it
    may_decrease: bool = False  # the table's ends say which way it is sorted
    bounds: Bounds = "wrap"  # of a sorter's indices


def compared_as(a: DType, b: DType) -> DType | None:
    """The dtype in which NumPy's `<` compares two others.

    None for uint64 and a signed integer. It compares those exactly, though they promote to float64.
    """
    if a == b:
        return a
    common: DType = np.result_type(*[FLOAT32 if each == BFLOAT16 else each for each in (a, b)])
    return None if {a.kind, b.kind} == {"i", "u"} and common.kind == "f" else common
