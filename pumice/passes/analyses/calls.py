"""Finds the functions that a kernel reaches through its calls."""

from pumice.dialects.calls import Call, functions, module_of
from pumice.dialects.function import FuncOp
from pumice.passes.rewriting import find


def with_callees(kernel: FuncOp) -> list[FuncOp]:
    """Return the kernel, and then each function that it calls, directly or not."""
    reached, known = [kernel], functions(module_of(kernel)) if kernel.parent else {}
    for caller in reached:
        for call in find(caller, Call) if known else ():
            if callee := known.pop(call.callee_name, None):
                reached.append(callee)
    return reached
