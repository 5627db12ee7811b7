"""Reductions and softmax over segments of rows, and embedding bags."""
