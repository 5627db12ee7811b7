"""Plans softmax, its relatives and their gradients."""
