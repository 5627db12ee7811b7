"""Dtypes, layouts, subscripts, device limits and options. No CuPy and no kernels."""
