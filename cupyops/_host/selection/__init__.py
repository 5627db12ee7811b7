"""Top-k, the partitions and the quantiles on the host."""
