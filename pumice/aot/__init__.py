"""Ahead of time: from kernels that are marked `@pm.export` to a library that needs no Python."""
