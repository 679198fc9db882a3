"""Turns a Python function of numbers into a `kernel.func`, which is translated only once."""
