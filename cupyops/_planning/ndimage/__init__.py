"""Plans the measurements of labelled images."""
