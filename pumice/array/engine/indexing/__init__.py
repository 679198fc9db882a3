"""Chooses and launches the kernels of masks, gathers and scatters."""
