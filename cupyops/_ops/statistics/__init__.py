"""Statistics of the regions of a label image."""
