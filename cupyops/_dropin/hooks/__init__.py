"""CuPy's spellings: where each is caught, which of our functions it means, and when it needs us."""

from cupyops._dropin.hooks import (
    arithmetic,
    copies,
    histograms,
    indexing,
    joins,
    masks,
    products,
    reductions,
    scans,
    scatter,
    search,
    selection,
    sets,
    softmax,
    sorting,
    statistics,
)

HOOKS = (
    *arithmetic.HOOKS,
    *histograms.HOOKS,
    *indexing.HOOKS,
    *copies.HOOKS,  # whose `__setitem__` goes around that of indexing
    *joins.HOOKS,
    *masks.HOOKS,
    *products.HOOKS,
    *reductions.HOOKS,
    *scans.HOOKS,
    *scatter.HOOKS,
    *search.HOOKS,
    *selection.HOOKS,
    *sets.HOOKS,
    *softmax.HOOKS,
    *sorting.HOOKS,
    *statistics.HOOKS,
)
