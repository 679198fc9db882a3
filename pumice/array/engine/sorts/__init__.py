"""The ways to sort the rows of a matrix, among which `engine.sorting` chooses.

Each has a function `sort(values, indices, rows, order)`. It fills the dense matrices `values` and
`indices`, of which one may be `None`.
"""
