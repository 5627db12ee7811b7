"""Plans reads and writes through a boolean mask."""
