"""Dtypes, layouts, selections, device limits and options. No CuPy and no kernels."""
