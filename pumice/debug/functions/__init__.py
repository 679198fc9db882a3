"""The debug device's own meaning for each in-kernel function, against which compilers are tested.

A meaning is a handler, which takes the machine and then the call's arguments. To add a function,
add one line to a table, such as this one in `numeric.FUNCTIONS`:

    names.dot: lambda m, a, b: operators.matrix_product(m, a, b),

Type inference calls the handler on samples to learn the type of its result, and execution calls it
on real values. The table says how the function behaves:

    numeric.ELEMENTWISE     has a record in `pumice.language.functions`; every ufunc is here already
    numeric.FUNCTIONS       any other function of numbers; both kinds apply to a tile's elements
    containers.FUNCTIONS    reduces a sequence to a number, as `sum` does
    containers.STRUCTURAL   may have a constant result for run-time arguments, as `len` does
    parallel.ANYWHERE       depends on the work item or on memory, so it is never a constant
    parallel.IN_BLOCKS      the same, but it needs a launch by blocks
    tile.FUNCTIONS          belongs to `pumice.tile`

`lookup.handler_of` searches them all.
"""
