"""Sends CuPy's own calls to our functions."""
