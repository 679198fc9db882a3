"""The order of the passes for each target, and the operations that may be left at its end."""
