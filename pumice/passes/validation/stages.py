"""The operations that are legal at each stage of the way through."""

from dataclasses import dataclass

from xdsl.dialects import arith, math, scf
from xdsl.ir import Dialect, Operation

from pumice.dialects import collectives, cuda, graphics, kernel, lanes, low, spirv, staging, tile

Kinds = frozenset[type[Operation]]


def _named(dialect: Dialect, names: str) -> Kinds:
    """The operations of a dialect with these names."""
    known = {op.name.partition(".")[2]: op for op in dialect.operations}
    return frozenset(known[name] for name in names.split())


_ARITHMETIC = _named(
    arith.Arith,
    """constant addi subi muli divsi divui remsi remui minsi minui maxsi maxui andi ori xori shli
    shrsi shrui cmpi addf subf mulf divf negf minnumf maxnumf cmpf select bitcast extsi extui trunci
    extf truncf sitofp uitofp fptosi fptoui""",
) | _named(
    math.Math,
    """absf copysign floor ceil trunc roundeven sqrt rsqrt cbrt exp exp2 expm1 log log2 log10 log1p
    powf sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf fma ctpop""",
)
_CONTROL = _named(scf.Scf, "if for while yield condition")

_SOURCE = _ARITHMETIC | _CONTROL | (frozenset(kernel.Kernel.operations) - {kernel.FuncOp})
_SOURCE |= {*tile.Tile.operations, *graphics.Graphics.operations, cuda.PtxOp}
_LOWERED = (
    _ARITHMETIC
    | _CONTROL
    | frozenset(low.Low.operations)
    | _named(kernel.Kernel, "thread_idx block_idx grid_dim constant assert print fence libm")
)
SPIRV = frozenset(spirv.Spirv.operations)
CUDA = frozenset(cuda.Cuda.operations)
_BETWEEN = frozenset((*lanes.Lanes.operations, *staging.Staging.operations))

# A boolean is not a number, and once lowered a narrow float is only storage.
_MOVES = _CONTROL | _named(arith.Arith, "constant select")
_MOVES |= _named(low.Low, "launch_value read write shuffle") | _named(kernel.Kernel, "load store")
_MOVES |= frozenset(lanes.VECTOR_OPS) | {spirv.InstructionOp, cuda.PtxOp}
TAKES_TILES = _CONTROL
TAKES_VECTORS = _CONTROL | frozenset(lanes.VECTOR_OPS)
TAKES_BOOLEANS = _MOVES | _named(arith.Arith, "andi ori xori cmpi cmpf extui uitofp")
TAKES_BOOLEANS |= {kernel.AssertOp, low.BallotOp, *low.POLLS, *collectives.COLLECTIVE_OPS}
TAKES_BOOLEANS |= {graphics.ReadOp, graphics.IsHelperOp, graphics.ReportHitOp}


@dataclass(frozen=True)
class Stage:
    name: str
    legal: Kinds
    takes_narrow_floats: Kinds | None = None
    """The only operations that may touch a float of under 32 bits, if there is such a limit."""
    needs_blocks: Kinds = frozenset()
    """Operations that have a meaning only inside `lanes.blocks`."""
    is_open: bool = False
    """Whether the operations of other packages are legal too."""


STAGES = {
    stage.name: stage
    for stage in (
        Stage("source", _SOURCE, is_open=True),
        Stage("any", _SOURCE | _LOWERED | _BETWEEN | SPIRV | CUDA, is_open=True),
        Stage(
            "cuda",
            _LOWERED | CUDA | _named(kernel.Kernel, "shared barrier cluster_barrier cluster_array"),
            _MOVES | {arith.BitcastOp, arith.ExtFOp, arith.TruncFOp},
        ),
        Stage("spirv", SPIRV | _CONTROL | {arith.ConstantOp, low.LaunchValueOp}, _MOVES),
        Stage(
            "cpu",
            (_LOWERED - {*low.WARP_OPS, low.BlockPollOp, low.ClusterPollOp, kernel.ThreadIdxOp})
            | {lanes.BlocksOp, *lanes.VECTOR_OPS},
            _MOVES | {arith.BitcastOp},
            frozenset((kernel.BlockIdxOp,)),
        ),
    )
}
