"""Brings operands into shared memory, and multiplies them there."""
