"""Keep the code that reports a fault from taking registers that the kernel could use for threads.

    kernel.func @f(...) block [128, 1, 1]    ->    ... attributes {cuda.resident = 12}

`defer-checks` leaves a second copy of a loop, with calls in it. NVRTC gives the whole kernel as
many registers as that copy would like, so fewer threads fit. Where the other code keeps few values
at a time, this pass asks for room for more blocks, and the copy spills instead.

Needs: a launch by blocks, and narrowed indices. Leaves: the operations as they are.
"""

import math

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Block, OpResult, SSAValue

from pumice.dialects import cuda, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import ArrayType, bit_width
from pumice.passes.analyses.dependence import inputs_of, is_inside
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import blocks_of, find, ops_of

_THREADS = 1536
"""With so many threads on a multiprocessor, each has 40 registers."""
_MAX_BLOCKS = 16
_MAX_LIVE_WORDS = 32


class CapRegisters(KernelPass):
    name = "cap-registers"

    def run(self, context: Context, function: FuncOp) -> None:
        replays = (x for x in find(function, scf.IfOp) if low.RARE in x.attributes)
        if function.block_shape is None or not any(find(x, scf.ForOp) for x in replays):
            return
        blocks = min(_THREADS // math.prod(function.block_shape), _MAX_BLOCKS)
        is_light = (
            not find(function, low.AllocaOp)
            and _most_live(function.body.block, set()) <= _MAX_LIVE_WORDS
        )
        if is_light and cuda.RESIDENT not in function.attributes:
            function.attributes[cuda.RESIDENT] = IntegerAttr(blocks, i64)


def _most_live(block: Block, later: set[SSAValue]) -> int:
    """Return the most registers that a block needs at once, if `later` is needed after it."""
    live, most = set(later), 0
    for op in reversed(ops_of(block)):
        live.difference_update(op.results)
        live.update(x for x in inputs_of(op) if not (op.regions and is_inside(x, op)))
        inner = () if low.RARE in op.attributes else blocks_of(op)
        most = max(most, sum(map(_words, live)), *(_most_live(x, live) for x in inner))
    return most


def _words(value: SSAValue) -> int:
    """Constants, arguments and conditions are kept elsewhere."""
    is_free = isinstance(value, OpResult) and not value.op.operands
    return (
        0
        if is_free or isinstance(value.type, ArrayType)
        else math.ceil(bit_width(value.type) // 8 / 4)
    )
