"""The debug device: it runs a kernel's own Python on NumPy scalars, and checks what it does.

It shares nothing with the compiler, so that the two can be tested against each other. It is given
only kernels that the compiler's front end accepts, so it refuses only what it has no meaning for.

A launch runs the function twice over. The *rehearsal* takes every branch once, with stand-ins for
what only the launch knows, and notes what a compiler would know: which results are constants, and
the type at each place where control flow meets. The *execution* runs each work item through a copy
of the function that calls hooks, which consult those notes. Both give operations the same meaning,
through the `Machine` that each of them is.
"""
