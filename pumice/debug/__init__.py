"""The debug device: it runs a kernel's own Python on NumPy scalars, and checks what it does.

It shares nothing with the compiler, so that the two can be tested against each other. It is given
only kernels that the compiler's front end accepts, so it refuses only what it has no meaning for.

A launch goes through the function twice. *Type inference* takes every branch once, with samples in
place of run-time values, and notes what a compiler would know: which results are constants, and
the type at each place where control flow meets. *Execution* then runs each work item through a copy
of the function that calls hooks, which consult those notes. Each phase is a `Machine`, called `m`
throughout, and both run the same code for each operation.

Each line here imports only from those below it:

    launch.py                     the entry point
    type_inference/  execution/   the two phases
    functions/                    the meaning of each in-kernel function
    operations/                   the meaning of operators, indexing, iteration and calls
    machine.py                    what those meanings need from either phase
    values/  syntax.py            numbers, vectors, records and memory; facts about the syntax tree
"""
