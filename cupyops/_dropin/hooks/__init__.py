"""CuPy's spellings: where each is caught, which of our functions it means, and when it needs us."""

from cupyops._dropin.hooks import (
    argmax,
    histograms,
    indexing,
    indices,
    masks,
    ndimage,
    scatter,
    search,
    selection,
    sets,
    softmax,
)

HOOKS = (
    *argmax.HOOKS,
    *histograms.HOOKS,
    *indexing.HOOKS,
    *indices.HOOKS,
    *masks.HOOKS,
    *ndimage.HOOKS,
    *scatter.HOOKS,
    *search.HOOKS,
    *selection.HOOKS,
    *sets.HOOKS,
    *softmax.HOOKS,
)
