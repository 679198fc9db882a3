"""Translates jumps, loops, `raise` and `nonlocal`."""
