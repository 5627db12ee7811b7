"""CuPy's spellings: where each is caught, which of our functions it means, and when it needs us."""

from cupyops._dropin.hooks import (
    indexing,
    masks,
    scatter,
    softmax,
)

HOOKS = (
    *indexing.HOOKS,
    *masks.HOOKS,
    *scatter.HOOKS,
    *softmax.HOOKS,
)
