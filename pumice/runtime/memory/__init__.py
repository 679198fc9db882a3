"""Device memory: its blocks, the pool that reuses them, and when resources are released."""
