"""Times cupyops beside CuPy, PyTorch and torch.compile. See `python -m benchmarks --help`."""
