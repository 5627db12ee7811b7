"""Plans gathers, assignments and copies."""
