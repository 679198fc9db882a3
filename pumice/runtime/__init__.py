"""Devices, their memory and launches. Nothing here knows any IR.

Each layer imports only those that are listed after it:

    interop/     arrays of torch, CuPy and other libraries
    views/       the strided views that arrays are, and copies to and from the host
    *.py         devices, streams and graphs, and the hooks for forks and for exit
    faults/      the records and the log that kernels write, and their delivery to threads
    memory/      blocks, the pool, and the release of resources
    ordering/    the tracker, which orders work by what it reads and writes
    drivers/     the protocol that each kind of hardware implements, and the three that do
"""
