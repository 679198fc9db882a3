"""Products of matrices, by the method that suits their shape, their dtype and their device.

methods      chooses one of the others
stacks       a product's operands, with their batch cut down to the fewest axes
loops        a plain loop for each result, which the compiler schedules for any device
tiled        a kernel on tiles, for floats on a GPU with tensor cores
tilings      the sizes of those tiles, and the model that picks among them
complexes    a complex product as one real product
blas         NumPy's BLAS, on the CPU
"""
