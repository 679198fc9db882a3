"""Checks of functions of numbers, and of the calls of them."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from pumice.dialects import collectives, cuda, graphics, kernel, tile
from pumice.dialects.calls import Call, ReturnOp, functions
from pumice.dialects.function import FuncOp
from pumice.language.errors import Diagnostic
from pumice.passes.finding import finding
from pumice.passes.rewriting import find

MAX_DEPTH = 128
"""Of calls within calls."""

OF_A_KERNEL = (
    *(kernel.LaunchIndex, kernel.SharedOp, kernel.DynamicSharedOp),
    *(collectives.Collective, collectives.Position, tile.TileOp, cuda.PtxOp),
    *graphics.Graphics.operations,
)
"""What speaks of the launch or of other threads, and so may not stand in a function of numbers."""


def check(module: ModuleOp) -> Iterator[Diagnostic]:
    known, named = functions(module), set[str]()
    callees: dict[FuncOp, dict[FuncOp, Call]] = {}
    for function in (op for op in module.ops if isinstance(op, FuncOp)):
        name, callees[function] = function.sym_name.data, {}
        if name in named and name in known:
            yield finding(function, "malformed-ir", f"two functions are named `{name}`")
        named.add(name)
        if not function.is_kernel:
            yield from _check_function(function)
        for call in find(function, Call):
            if (callee := known.get(call.callee_name)) is None:
                yield finding(call, "ill-typed", f"there is no function `{call.callee_name}`")
                continue
            callees[function].setdefault(callee, call)
            expected = callee.body.block.arg_types, callee.returned_types
            if (call.operand_types, call.result_types) != expected:
                takes, gives = (", ".join(map(str, types)) for types in expected)
                message = f"`{call.callee_name}` takes ({takes}) and gives ({gives})"
                yield finding(call, "ill-typed", message)
    if known:
        yield from _check_nesting(callees)


def _check_function(function: FuncOp) -> Iterator[Diagnostic]:
    end: Operation | None = function.body.block.last_op
    if not isinstance(end, ReturnOp) or end.operand_types != function.returned_types:
        types = ", ".join(map(str, function.returned_types))
        yield finding(function, "ill-typed", f"this must end in `kernel.return` of ({types})")
    for op in find(function, OF_A_KERNEL):
        message = f"`{op.name}` cannot stand in a function of numbers"
        yield finding(op, "illegal-op", message, "do that in the kernel, and pass on the result")


def _check_nesting(callees: dict[FuncOp, dict[FuncOp, Call]]) -> Iterator[Diagnostic]:
    depths: dict[FuncOp, int] = {}
    try:
        for function in TopologicalSorter(callees).static_order():
            depths[function] = max((depths[x] + 1 for x in callees[function]), default=0)
            if depths[function] == MAX_DEPTH + 1:
                yield finding(function, "too-deep", f"calls nest past {MAX_DEPTH} levels")
    except CycleError as error:
        callee, caller = error.args[1][:2]
        message = f"`{callee.sym_name.data}` calls itself, directly or not"
        yield finding(callees[caller][callee], "recursion", message, "use a loop")
