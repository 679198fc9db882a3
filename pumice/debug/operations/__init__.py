"""The meaning of Python's own constructs: operators, indexing, iteration and calls."""
