"""Searches of a sorted array."""
