"""Give the sending of tiles to extra warps, which run as far ahead as the rings have room.

    for k: send(..); dot(receive(..))    ->    if thread >= workers:  for k: send(..)
                                               else:                  for k: dot(receive(..))

The senders get a copy of the kernel with no tiles and no effects. So the loads for a block's next
tile of the result overlap the store of this one.

Needs: pipelined loads. Leaves: a block that is larger by four warps.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, IntAttr, IntegerAttr, i32, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import cuda, kernel, staging, tile
from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.channels import CONTROL_FLOW, channels_of
from pumice.passes.rewriting import drop_channels, erase, find, ops_of
from pumice.passes.tile.fragments import method_of
from pumice.passes.tile.ptx import ptx

SENDERS = 128
_TWO_GROUPS, _FEW_REGISTERS, _MANY_REGISTERS = 256, 40, 232
"""Three groups of four warps start with 168 registers a thread, and Hopper lets them trade."""


class SpecializeWarps(KernelPass):
    name = "specialize-warps"

    def run(self, context: Context, function: FuncOp) -> None:
        if not (function.tiles and function.block_shape and find(function, staging.SendOp)):
            return
        block, (workers, _, _) = function.body.block, function.block_shape
        body = [op for op in ops_of(block) if not isinstance(op, staging.RingOp)]
        trades = any(method_of(x) == "wgmma" for x in find(function, tile.DotOp))
        trades &= workers == _TWO_GROUPS

        def send(w: Writer) -> None:
            if trades:
                ptx(w, f"setmaxnreg.dec.sync.aligned.u32 {_FEW_REGISTERS};")
            copies: dict[SSAValue, SSAValue] = {}
            for op in body:
                w.copy(op, copies)

        def work(w: Writer) -> None:
            if trades:
                ptx(w, f"setmaxnreg.inc.sync.aligned.u32 {_MANY_REGISTERS};")
            for op in body:
                w.place(op)

        w = Writer(block, function.location)
        roles = w.branch(w.compare("sge", w.index(kernel.ThreadIdxOp, 0, i32), workers), send, work)
        _leave_only_sends(list(roles.true_region.walk()))
        for op in roles.false_region.walk(reverse=True):
            if isinstance(op, staging.SendOp):
                erase(op)
        function.block = ArrayAttr(map(IntAttr, (workers + SENDERS, 1, 1)))
        function.attributes |= {cuda.RESIDENT: IntegerAttr(1, i64)} if trades else {}


def _leave_only_sends(ops: list[Operation]) -> None:
    for op in reversed(ops):
        is_store = isinstance(op, Access) and op.writes and op.array_type.space == Space.GLOBAL
        if isinstance(op, CONTROL_FLOW):
            drop_channels(op, [x for x in channels_of(op) if tile.is_tile(x.values[0])])
        elif isinstance(op, tile.TileOp | kernel.Reporting) or is_store:
            if not isinstance(op, staging.SendOp):
                erase(op)
