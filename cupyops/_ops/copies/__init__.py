"""Copies and joins. They have no public names, and are reached through the hooks."""
