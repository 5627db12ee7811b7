"""Plans histograms."""
