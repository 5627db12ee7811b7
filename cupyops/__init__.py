"""Fast, exact indexing, scatter and softmax kernels for CuPy."""

from ._dropin import install, report, uninstall
from ._explain import explain
from ._header import kernel_header
from ._indexing import choose, getitem, put, put_along_axis, setitem, take, take_along_axis
from ._info import device_info
from ._masking import compress, extract, place, putmask
from ._options import options
from ._scatter import bincount, scatter_add, scatter_max, scatter_min
from ._scatter_plan import ScatterPlan, plan_scatter
from ._segments import gather_reduce, segment_reduce, segment_softmax
from ._softmax import (
    cross_entropy,
    log_softmax,
    log_softmax_backward,
    logsumexp,
    softmax,
    softmax_backward,
)
from ._ufuncs import add, bitwise_and, bitwise_or, bitwise_xor, maximum, minimum, multiply, subtract

__version__ = "0.1.0"

__all__ = [
    "ScatterPlan",
    "add",
    "bincount",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "choose",
    "compress",
    "cross_entropy",
    "device_info",
    "explain",
    "extract",
    "gather_reduce",
    "getitem",
    "install",
    "kernel_header",
    "log_softmax",
    "log_softmax_backward",
    "logsumexp",
    "maximum",
    "minimum",
    "multiply",
    "options",
    "place",
    "plan_scatter",
    "put",
    "put_along_axis",
    "putmask",
    "report",
    "scatter_add",
    "scatter_max",
    "scatter_min",
    "segment_reduce",
    "segment_softmax",
    "setitem",
    "softmax",
    "softmax_backward",
    "subtract",
    "take",
    "take_along_axis",
    "uninstall",
]
