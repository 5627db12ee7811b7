"""The means of a tall matrix's rows over 50 groups: a scatter into a very small target."""

import numpy as np
from common import compare, cp, size_flag

COLUMNS, GROUPS = 200, 50

rows = size_flag(__doc__, "rows", 1_000_000)
rng = np.random.default_rng(0)
matrix = rng.random((rows, COLUMNS), np.float32)
groups = rng.integers(0, GROUPS, rows)


def group_means(matrix, groups):
    sums = cp.zeros((GROUPS, COLUMNS), cp.float32)
    cp.add.at(sums, groups, matrix)
    return sums / cp.maximum(cp.bincount(groups, minlength=GROUPS), 1)[:, None]


members = [matrix[groups == group] for group in range(GROUPS)]
expected = np.array([each.sum(axis=0, dtype=float) / max(len(each), 1) for each in members])

inputs = cp.asarray(matrix), cp.asarray(groups)
compare(lambda: group_means(*inputs), expected, tolerance=1e-4)
