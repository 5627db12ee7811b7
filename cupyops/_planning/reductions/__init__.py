"""Reductions along axes, which all run on primitives/lines_reduce."""
