"""Passes for the stages of drawing and of tracing rays."""
