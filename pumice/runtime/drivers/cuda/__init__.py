"""CUDA's driver, through `cuda.bindings`."""
