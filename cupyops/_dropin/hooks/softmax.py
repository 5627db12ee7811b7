"""CuPy's spellings of the softmax family."""

from functools import partial
from typing import Any

from cupyops._dropin.routing import Hook
from cupyops._ops import softmax

_SPECIAL = "cupyx.scipy.special"


def _softmax(log: bool, x: Any, axis: Any = None) -> Any:
    return softmax.normalised(log, x, axis)


HOOKS = (
    Hook("softmax", f"{_SPECIAL}.softmax", partial(_softmax, False), keeps_subclass=True),
    Hook("log_softmax", f"{_SPECIAL}.log_softmax", partial(_softmax, True), keeps_subclass=True),
    Hook("logsumexp", f"{_SPECIAL}.logsumexp", softmax.logsumexp, keeps_subclass=True),
)
