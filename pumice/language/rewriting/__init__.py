"""Rewrites Python's syntax as simpler syntax, for both the front end and the debug device."""
