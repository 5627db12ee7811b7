"""Heat spreads over a plate. Under `fuse`, each statement of a step is one kernel."""

import numpy as np
from common import compare, cp, size_flag

import cupyops

STEPS, RATE = 20, 0.2

side = 2 + size_flag(__doc__, "cells along the plate's side", 2048)
start = np.random.default_rng(0).random((side, side), np.float32)


def spread(u):
    """The root mean square of the change in each row, over all the steps."""
    now, then = u.copy(), u.copy()
    for _ in range(STEPS):
        then[1:-1, 1:-1] = now[1:-1, 1:-1] + RATE * (
            now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2] - 4 * now[1:-1, 1:-1]
        )
        now, then = then, now
    return ((now - u) ** 2).mean(axis=1) ** 0.5


fused, plate = cupyops.fuse(spread), cp.asarray(start)
compare(lambda: fused(plate), spread(start), tolerance=1e-4, without=lambda: spread(plate))
print(*cupyops.explain(fused, plate).lines, sep="\n")
cupyops.synchronize()
