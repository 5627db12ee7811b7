"""Takes arrays in, turns a call into a program, and compiles, allocates and launches for it."""
