"""Add to the offset of a read a 0 that the driver must take to differ from lane to lane.

    if i < n: x = a[i]    ->    if i < n: x = a[i + (lane & zero & mask)]

Where all lanes have one address, lavapipe 26 reads it even if none of them is active: in a branch
that is not taken, and once more as a loop ends. Far outside an array, that kills the process.
The mask is a specialization constant. A library that is built ahead of time sets it to 0 on a GPU,
whose driver then folds the whole sum away, so that one module serves both kinds of device.

Needs: flat accesses, and the last `fold`. Leaves: a `low.launch_value` of 0, if it is needed.
"""

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseArrayBase, StringAttr, f32, i32
from xdsl.ir import SSAValue

from pumice.dialects import graphics, low, spirv
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import find

_VARYING = {
    "vertex": ("vertex_id", i32),
    "control": ("primitive_id", i32),
    "evaluation": ("tess_coord", f32),
    "geometry": ("primitive_id", i32),
    "fragment": ("frag_coord", f32),
}
"""An input that varies by lane, for each drawing stage.

Few of those stages may ask for their lane. Ray-tracing stages use `launch_id`.
"""


class VaryReads(KernelPass):
    name = "vary-reads"
    takes_functions = True

    def run(self, context: Context, function: FuncOp) -> None:
        reads = [
            op
            for op in find(function, (low.ReadOp, low.UpdateOp))
            if op.array_type.space in (Space.GLOBAL, Space.CONSTANT)
            and not (function.is_kernel and op.parent_op() is function)
        ]
        if not reads:
            return
        top = Writer.at_start(function.body.block, function.location)
        hidden = top.insert(low.LaunchValueOp, (), [i32], text=StringAttr("0")).result
        mask = top.insert(spirv.SoftwareMaskOp, (), [i32]).result
        zero = top.and_(top.and_(_varying(top, graphics.stage_of(function)), hidden), mask)
        for op in reads:
            w = Writer.before(op)
            op.operands[1] = w.add(op.offset, w.resize(zero, op.offset.type))


def _varying(w: Writer, stage: str | None) -> SSAValue:
    if stage is None:
        lane = StringAttr("SubgroupLocalInvocationId")
        return w.insert(spirv.BuiltInOp, (), [i32], variable=lane).result
    port, type = _VARYING.get(stage, ("launch_id", i32))
    at = DenseArrayBase.from_list(i32, [0]) if graphics.PORTS[port].shape else None
    value = w.insert(graphics.ReadOp, (), [type], port=StringAttr(port), at=at).result
    return value if type == i32 else w.convert(arith.BitcastOp, value, i32)
