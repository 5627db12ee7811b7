"""`unique` of integers in a narrow range, by a bitmap of that range."""

import numpy as np

from cupyops._core.dtypes import INT64
from cupyops._core.sets import Wanted
from cupyops._ops.sets.unique.results import Results
from cupyops._ops.steps.copying import filled
from cupyops._planning.sets.bitmap import Bitmap
from cupyops._runtime.tracing import Traced

_PAIR = np.dtype(np.uint64)  # of 32-bit words


def by_bitmap(ar: Traced, wanted: Wanted, bitmap: Bitmap) -> tuple[Traced, ...]:
    trace = ar.trace
    words = filled(trace.temporary((bitmap.words // 2 + 1,), _PAIR), 0)
    before = trace.temporary((bitmap.words + 1,), INT64)
    trace.run(bitmap.plan_mark(), ar, words, before)
    (count,) = trace.read(before[-1:], lambda total: (total.item(),))

    results = Results.of_elements(ar, wanted, count)
    ranked = trace.temporary((bitmap.words,), _PAIR) if any(wanted) else None
    trace.run(bitmap.plan_write(), words, before, ranked, *results)
    if ranked:
        trace.run(bitmap.plan_occurrences(wanted.tallies), ar, ranked, *results[1:])
    return results.returned()
