"""Replace the loop that `pm.warp.match_any` is written as with CUDA's instruction for it.

    for lane in range(32):                             ->    mask = match.any.sync key
        mask |= (shuffle(key, lane) == key) << lane

Needs: a launch by blocks, and shuffles that are not yet lowered. Leaves: no loop that is marked
`kernel.match_any`.
"""

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import StringAttr, i32, i64

from pumice.dialects import collectives, cuda
from pumice.dialects.function import FuncOp
from pumice.dialects.types import bit_width
from pumice.dialects.writer import Writer
from pumice.passes.analyses.dependence import is_inside
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import find, replace
from pumice.passes.threads import Threads


class UseMatch(KernelPass):
    name = "use-match"

    def run(self, context: Context, function: FuncOp) -> None:
        for loop in (x for x in find(function, scf.ForOp) if collectives.MATCH_ANY in x.attributes):
            keys = [op.value for op in find(loop, collectives.ShuffleOp)]
            if len(keys) != 1 or is_inside(keys[0], loop) or loop.result_types != (i64,):
                continue  # A user's pass has rewritten it.
            w = Writer.before(loop)
            text = StringAttr(f"match.any.sync.b{bit_width(keys[0].type)} %0, %1, %2;")
            match = w.insert(cuda.PtxOp, [*keys, Threads(function).members(w)], [i32], text=text)
            replace(loop, w.resize(match.results[0], i64, signed=False))
