"""NumPy's functions of vectors, matrices and arrays in a kernel.

A handler here checks shapes and chooses types. The arithmetic is a body in `pumice.library`.
"""

from pumice.frontend.builtins.matrices import creation, linalg, reductions

HANDLERS = creation.HANDLERS | reductions.HANDLERS | linalg.HANDLERS
