"""Plans for order statistics."""
