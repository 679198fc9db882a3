"""Translates a Python function by walking its syntax tree."""
