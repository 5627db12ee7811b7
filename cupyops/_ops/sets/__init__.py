"""`unique` and `isin`."""
