"""A printer for the C family. A target subclasses its `Syntax` and its `Printer`."""
