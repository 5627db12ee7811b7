"""Top-k, the partitions and the quantiles."""
