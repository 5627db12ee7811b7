"""Plans for drawing classes from logits."""
