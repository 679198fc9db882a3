"""The operations that are legal at each stage of compilation."""

from dataclasses import dataclass
from functools import cache

from xdsl.dialects import arith, math, scf
from xdsl.ir import Dialect, Operation

from pumice.dialects import (
    collectives,
    cuda,
    graphics,
    kernel,
    lanes,
    low,
    schedule,
    spirv,
    staging,
    tile,
)
from pumice.language.functions import FUNCTIONS
from pumice.plan import backends

Kinds = frozenset[type[Operation]]


def named(dialect: Dialect, names: str) -> Kinds:
    """Return the operations of a dialect that have these names."""
    known = {op.name.partition(".")[2]: op for op in dialect.operations}
    return frozenset(known[name] for name in names.split())


_ARITHMETIC = named(
    arith.Arith,
    """constant addi subi muli divsi divui remsi remui minsi minui maxsi maxui andi ori xori shli
    shrsi shrui cmpi addf subf mulf divf negf minnumf maxnumf cmpf select bitcast extsi extui trunci
    extf truncf sitofp uitofp fptosi fptoui""",
)
_OF_FUNCTIONS = {function.operation for function in FUNCTIONS.values()}
_ARITHMETIC |= {kind for kind in math.Math.operations if kind.name in _OF_FUNCTIONS}
CONTROL = named(scf.Scf, "if for while yield condition")

_SOURCE = _ARITHMETIC | CONTROL | (frozenset(kernel.Kernel.operations) - {kernel.FuncOp})
_SOURCE |= {*tile.Tile.operations, *graphics.Graphics.operations, cuda.PtxOp}
_SOURCE |= {schedule.TermOp, schedule.ArriveOp}
CALLS = frozenset((kernel.CallOp, low.PureCallOp, kernel.ReturnOp))
LOWERED = (
    _ARITHMETIC
    | CONTROL
    | CALLS
    | (frozenset(low.Low.operations) - {*low.POLLS})
    | named(kernel.Kernel, "thread_idx block_idx grid_dim constant fence libm")
)
SPIRV = frozenset(spirv.Spirv.operations)
CUDA = frozenset(cuda.Cuda.operations)
_BETWEEN = frozenset((*lanes.Lanes.operations, *staging.Staging.operations, *low.POLLS))
_BETWEEN |= {*schedule.Scheduling.operations}

# A boolean is not a number, and once lowered a narrow float is only storage.
MOVES = CONTROL | CALLS | named(arith.Arith, "constant select")
MOVES |= named(low.Low, "launch_value read write shuffle") | named(kernel.Kernel, "load store")
MOVES |= frozenset(lanes.VECTOR_OPS) | {spirv.InstructionOp, cuda.PtxOp, schedule.TermOp}
TAKES_TILES = CONTROL
TAKES_VECTORS = CONTROL | CALLS | frozenset(lanes.VECTOR_OPS)
TAKES_BOOLEANS = MOVES | named(arith.Arith, "andi ori xori cmpi cmpf extui uitofp")
TAKES_BOOLEANS |= {
    kernel.AssertOp,
    kernel.DisjointOp,
    schedule.ExitOp,
    schedule.ArriveOp,
    low.BallotOp,
    low.GridBarrierOp,
    *low.POLLS,
    *collectives.COLLECTIVE_OPS,
}
TAKES_BOOLEANS |= {graphics.ReadOp, graphics.IsHelperOp, graphics.ReportHitOp}


@dataclass(frozen=True)
class Stage:
    name: str
    legal: Kinds
    takes_narrow_floats: Kinds | None = None
    """The only operations that may touch a float of under 32 bits, or `None` if any may."""
    needs_blocks: Kinds = frozenset()
    """Operations that have a meaning only inside `lanes.blocks`."""
    is_open: bool = False
    """Whether the operations of other packages are legal too."""


SOURCE = Stage("source", _SOURCE, is_open=True)
ANY = Stage("any", _SOURCE | LOWERED | _BETWEEN | SPIRV | CUDA, is_open=True)


@cache
def stage_named(name: str) -> Stage:
    """Return the stage "source" or "any", or the one at which a backend's pipeline ends."""
    shared = {stage.name: stage for stage in (SOURCE, ANY)}
    if name in shared:
        return shared[name]
    for backend in backends.installed():
        if backend.stage_name == name:
            return backend.stage()
    known = *shared, *(x.stage_name for x in backends.installed() if x.stage_name)
    raise ValueError(f"there is no stage {name!r}; there are {', '.join(known)}")
