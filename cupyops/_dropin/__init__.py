"""Sends CuPy's own calls to our functions, and shows which were sent."""

from cupyops._dropin.profiling import profile
from cupyops._dropin.switch import Report, install, report, uninstall

__all__ = ["Report", "install", "profile", "report", "uninstall"]
