"""Raises KeyboardInterrupt at a chosen point of a call."""

import inspect
import itertools
import sys


def interrupted_at(point, function, *args, events=("line", "return")):
    """Whether the call got as far as its `point`-th line or return in cupyops."""
    points = itertools.count()

    def tracer(frame, event, argument):
        if not frame.f_globals.get("__name__", "").startswith("cupyops"):
            return None
        if frame.f_code.co_flags & inspect.CO_GENERATOR:  # whose finaliser would swallow it
            return None
        if event in events and next(points) == point:
            raise KeyboardInterrupt
        return tracer

    try:
        sys.settrace(tracer)
        function(*args)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False
