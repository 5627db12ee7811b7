"""Refits the scatter cost model: random shapes, the time of each method on them, and the fit."""
