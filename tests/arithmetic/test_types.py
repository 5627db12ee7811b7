"""For all pairs of types, the loop that we choose is the one that CuPy does. No kernel runs."""

import itertools

import numpy as np
import pytest

from cupyops._core.ufuncs import UFUNCS, loop_for
from tests.support.arrays import DTYPES

cp = pytest.importorskip("cupy", exc_type=ImportError)

NO_MEMORY = cp.cuda.MemoryPointer(cp.cuda.UnownedMemory(0, 0, None, 0), 0)
NUMBERS = [1, 1.0, 1j]
# Whose integer loops are exact at any width, so that ours may be narrower.
EXACT = {name for name, ufunc in UFUNCS.items() if ufunc.takes_any_integer}


def cupys_loop(name, arguments):
    from cupy._core._routines_math import clip
    from cupy._core._scalar import CScalar
    from cupy._sorting.search import _where_ufunc

    ufunc = {"where": _where_ufunc, "clip": clip}.get(name) or getattr(cp, name)
    given = [
        cp.ndarray(0, x, NO_MEMORY) if isinstance(x, np.dtype) else CScalar(x) for x in arguments
    ]
    try:
        return ufunc._ops.guess_routine(name, {}, given, None, None)
    except TypeError:
        return None


@pytest.mark.parametrize("name", UFUNCS)
def test_we_choose_cupys_loop(name):
    arity, wrong = UFUNCS[name].arity, []
    for arguments in itertools.product([*DTYPES, *NUMBERS], repeat=arity - (name == "where")):
        arguments = (np.dtype(bool), *arguments) if name == "where" else arguments
        types = [
            (np.result_type(x), None if isinstance(x, np.dtype) else type(x)) for x in arguments
        ]
        ours, theirs = loop_for(name, tuple(types)), cupys_loop(name, arguments)
        if ours is None:
            is_right = theirs is None or np.dtype(theirs.in_types[0]).kind == "c"
        elif theirs is None:
            is_right = False
        else:
            inputs = tuple(map(np.dtype, theirs.in_types))
            are_integers = all(each.kind in "biu" for each in (*inputs, *ours.inputs))
            is_exact = are_integers and (name in EXACT or inputs[0].kind == "b")
            is_right = ours.output == theirs.out_types[0] and (is_exact or ours.inputs == inputs)
        if not is_right:
            wrong.append((arguments, ours, theirs and theirs.in_types))
    assert not wrong
