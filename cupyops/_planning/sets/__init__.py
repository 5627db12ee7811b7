"""Plans `unique` and `isin`."""
