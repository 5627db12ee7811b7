"""The public functions, a module or a package for each family, and the steps that they share."""
