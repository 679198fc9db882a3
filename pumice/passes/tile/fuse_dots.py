"""Let a product start from the tile that it is added to, so that it needs no registers of its own.

    total + dot(a, b)    ->    dot(a, b, total)

Hopper's tensor cores keep only some 14 bits of a sum of fp8 products. So without `fastmath` each
such product starts from 0, and is added in float32.

Needs: nothing. Leaves: `tile.dot` with three operands, and no unused tile.
"""

from xdsl.context import Context
from xdsl.dialects import arith

from pumice.dialects import tile
from pumice.dialects.function import FuncOp
from pumice.dialects.types import bit_width, is_narrow_float
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.optimize.remove_dead_code import RemoveDeadCode
from pumice.passes.rewriting import body_of, defining_op, erase, find, replace, yielded


class FuseDots(KernelPass):
    name = "fuse-dots"

    def run(self, context: Context, function: FuncOp) -> None:
        if not function.tiles:
            return
        # A loop carries every variable that it assigns, which would count as a use.
        RemoveDeadCode().run(context, function)
        for op in filter(_is_sum, find(function, tile.MapOp)):
            for total, product in (op.operands[:], op.operands[::-1]):
                dot = defining_op(product, tile.DotOp)
                if dot and dot.parent is op.parent and _can_join(function, dot):
                    w = Writer(op.parent_block(), dot.location, op)  # pyright: ignore
                    joined = w.insert(tile.DotOp, [*dot.operands, total], [op.made], tf32=dot.tf32)
                    replace(op, *joined.results)
                    erase(dot)
                    break


def _is_sum(op: tile.MapOp) -> bool:
    block = op.body.block
    if op.operand_types != (op.made,) * 2 or len(body := body_of(block)) != 1:
        return False
    is_of_both = set(body[0].operands) == set(block.args) and yielded(block)[0].owner is body[0]
    return is_of_both and isinstance(body[0], arith.AddfOp | arith.AddiOp)


def _can_join(function: FuncOp, dot: tile.DotOp) -> bool:
    element = tile.tile_type(dot.operands[0]).element
    is_rough = is_narrow_float(element) and bit_width(element) == 8 and not function.fastmath
    return len(dot.operands) == 2 and dot.results[0].has_one_use() and not is_rough
