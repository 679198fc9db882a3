"""Variables, and the `scf` branches and loops that carry their values."""
