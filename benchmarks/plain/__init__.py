"""Kernels as a newcomer writes them, with the sizes and the data at which they are timed.

    case = CASES["matmul"]
    problem = case.problem(*case.cpu["large"])
    case.kernel.over(*problem.over)(*problem.build())

Importing this table needs neither torch, CuPy nor Numba.
"""

from benchmarks.plain import basic, irregular, wide

GROUPS = {"basic": basic.CASES, "wide": wide.CASES, "irregular": irregular.CASES}
CASES = {case.name: case for group in GROUPS.values() for case in group}
