"""The front end, which turns a Python function or a builder's calls into `kernel` IR.

The files here are the entry points: `translate` for a Python function, `builder` for a kernel that
is written call by call, and `inference` and `regions` for the functions that array operations take.
Each folder imports only from those below it:

    syntax/      walks Python's syntax tree, and inlines the functions that it calls
    builtins/    the functions that a kernel can call without source, such as `math.sin`
    stages/      the stages of drawing and of tracing rays, and their own built-in functions
    values/      what a value is while a kernel is traced, and the IR for operations on values

Throughout, `t` is the `Trace`: the kernel that is being written.
"""
