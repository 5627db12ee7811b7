"""Kernel sources, shipped as data and compiled at run time."""
