"""The kernels of masks, gathers and scatters."""
