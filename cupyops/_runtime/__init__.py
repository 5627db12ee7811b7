"""Compiles, caches and launches what the planner chose."""
