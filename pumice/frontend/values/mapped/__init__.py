"""Mapped arrays: those whose elements lie in other arrays, such as `a.T` and `a if c else b`.

They exist only in the front end. Each access to one is written as an access to an ordinary array,
so the passes see all that a kernel reads and writes, and know nothing of them. For a slice or a row
of one, `kernel.index_space` gives `kernel.view` something to look into.
"""
