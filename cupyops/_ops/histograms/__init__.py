"""Histograms, and the intake of their bins."""
