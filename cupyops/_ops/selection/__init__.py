"""Top-k, the partitions and the quantiles."""

from typing import NamedTuple

from cupyops._runtime.tracing import Array


# A pickled result names this module, so the class must stay here.
class TopK(NamedTuple):
    values: Array
    indices: Array
