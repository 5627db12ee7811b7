"""Sends CuPy's own calls to our functions."""

from cupyops._dropin.switch import Report, install, report, uninstall

__all__ = ["Report", "install", "report", "uninstall"]
