"""Updates that combine values at their indices: scatters, `bincount` and `ufunc.at`."""
