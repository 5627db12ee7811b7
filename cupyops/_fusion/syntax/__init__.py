"""The rewriting of syntax trees. It imports only the standard library.

`run --fuse` loads it before the program starts, while NumPy and CuPy must still be unloaded.
"""
