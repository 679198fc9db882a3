"""Device memory: the pool, the views that arrays are, and copies to and from the host."""
