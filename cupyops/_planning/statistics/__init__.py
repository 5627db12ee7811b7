"""Plans the statistics of segments: reducers on the segment kernels or a table, and the median."""
