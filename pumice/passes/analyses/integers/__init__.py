"""Analyses of a kernel's integers: their ranges, and their forms as polynomials."""
