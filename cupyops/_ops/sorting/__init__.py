"""The sorts."""
