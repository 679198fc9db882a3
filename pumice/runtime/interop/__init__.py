"""Sharing arrays, streams and graphs with torch, CuPy and other libraries."""
