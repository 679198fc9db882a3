"""The kernels of each way to sort."""
