"""Analyses of a function's syntax tree, which write no IR."""
