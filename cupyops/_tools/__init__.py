"""Inspection and demonstration."""
