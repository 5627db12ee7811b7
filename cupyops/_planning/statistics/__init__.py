"""Plans the statistics of segments and of the regions of a label image."""
