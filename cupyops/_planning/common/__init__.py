"""What the planners of several kernel families share."""
