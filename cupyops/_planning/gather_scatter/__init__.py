"""Plans `gather_scatter`."""
