"""Plans the kernels that several families share: sorts, scans and segmented reductions."""
