"""Values while a kernel is traced, and the IR that operations on them write.

`kinds` lists what a value can be. Nothing here depends on whether Python's syntax tree or the
builder drives the trace. From the bottom up:

    trace.py     the kernel that is being written
    scalars/     single numbers, their type rules and their arithmetic
    compound/    complex numbers, vectors, records, arrays and tiles
    the rest     operations on values of any kind, and on the user's own objects
    control/     variables, branches and loops
"""
