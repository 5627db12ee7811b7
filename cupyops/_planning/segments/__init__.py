"""Plans reductions of consecutive rows: segments, embedding bags and sorted runs."""
