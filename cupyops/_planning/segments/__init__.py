"""Plans reductions of consecutive rows: segments and embedding bags."""
