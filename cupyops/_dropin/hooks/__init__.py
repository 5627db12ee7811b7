"""CuPy's spellings: where each is caught, which of our functions it means, and when it needs us."""

from cupyops._dropin.hooks import (
    argmax,
    histograms,
    indexing,
    masks,
    ndimage,
    scatter,
    sets,
    softmax,
)

HOOKS = (
    *argmax.HOOKS,
    *histograms.HOOKS,
    *indexing.HOOKS,
    *masks.HOOKS,
    *ndimage.HOOKS,
    *scatter.HOOKS,
    *sets.HOOKS,
    *softmax.HOOKS,
)
