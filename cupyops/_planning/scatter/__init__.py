"""Plans updates that combine values at their indices."""
