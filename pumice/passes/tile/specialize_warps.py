"""Give the sending of tiles to extra warps, which run as far ahead as the rings have room.

    for k: send(..); dot(receive(..))    ->    if thread >= workers:  for k: send(..)
                                               else:                  for k: dot(receive(..))

The senders get a copy of the kernel with no tiles and no effects. So the loads for a block's next
tile of the result overlap the store of this one.

Needs: pipelined loads. Leaves: a block that is larger by four warps, or by one.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, IntAttr, IntegerAttr, i32, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import cuda, kernel, staging, tile
from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space
from pumice.dialects.writer import Writer
from pumice.language.signature import WARP_SIZE
from pumice.passes.base import KernelPass
from pumice.passes.channels import CONTROL_FLOW, channels_of
from pumice.passes.rewriting import drop_channels, erase, find, ops_of
from pumice.passes.tile.fragments import method_of
from pumice.passes.tile.pipeline_loads import BY_ELEMENTS
from pumice.passes.tile.placements import element_bytes
from pumice.passes.tile.ptx import ptx

SENDERS = 128
_TWO_GROUPS, _FEW_REGISTERS, _MANY_REGISTERS = 256, 40, 232
"""Three groups of four warps start with 168 registers a thread, and Hopper lets them trade."""
_MANY_SUMS_BYTES = 512


@dataclass(frozen=True)
class SpecializeWarps(KernelPass):
    name = "specialize-warps"

    tma: bool = False
    """Whether the target is Hopper, whose copy engine needs only one warp to send."""

    def run(self, context: Context, function: FuncOp) -> None:
        if not (function.tiles and function.block_shape and find(function, staging.SendOp)):
            return
        block, (workers, _, _) = function.body.block, function.block_shape
        body = [op for op in ops_of(block) if not isinstance(op, staging.RingOp)]
        trades = workers == _TWO_GROUPS and any(map(self._needs_many, find(function, tile.DotOp)))
        has_elements = any(BY_ELEMENTS in x.attributes for x in find(function, staging.RingOp))
        senders = WARP_SIZE if self.tma and not (trades or has_elements) else SENDERS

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
        function.block = ArrayAttr(map(IntAttr, (workers + senders, 1, 1)))
        function.attributes |= {cuda.RESIDENT: IntegerAttr(1, i64)} if trades else {}

    def _needs_many(self, dot: tile.DotOp) -> bool:
        """Return whether the threads of two groups want more registers for a product."""
        sums_bytes = dot.made.size * element_bytes(dot.made) // _TWO_GROUPS
        return method_of(dot) == "wgmma" or (self.tma and sums_bytes >= _MANY_SUMS_BYTES)


def _leave_only_sends(ops: list[Operation]) -> None:
    for op in reversed(ops):
        is_store = isinstance(op, Access) and op.writes and op.array_type.space == Space.GLOBAL
        if isinstance(op, CONTROL_FLOW):
            drop_channels(op, [x for x in channels_of(op) if tile.is_tile(x.values[0])])
        elif isinstance(op, tile.TileOp | kernel.Reporting) or is_store:
            if not isinstance(op, staging.SendOp):
                erase(op)
