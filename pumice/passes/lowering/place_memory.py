"""Decide where shared and constant arrays live.

    %s = kernel.shared : 64 KiB    ->    %s = low.pooled 0        (past `static_bytes`)

A shared array is declared in the code while the target allows that. The others go in a pool that
the launch supplies, with the user's dynamic shared memory at its end. So do the local arrays past
`stack_bytes`, on a target where a block is one thread with one stack. A constant array is marked
`low.broadcast` if all threads read the same element of it, which a GPU has a special cache for.

Needs: lowered accesses. Leaves: these arrays at the top of the kernel, and `low.pool_bytes` on it.
"""

from dataclasses import dataclass
from itertools import accumulate

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, UnitAttr, i64

from pumice.dialects import kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.language.errors import CompileError
from pumice.passes.analyses.uniformity import Uniformity
from pumice.passes.base import KernelPass
from pumice.passes.finding import finding
from pumice.passes.rewriting import find, replace


@dataclass(frozen=True)
class PlaceMemory(KernelPass):
    name = "place-memory"

    static_bytes: int = 0
    broadcast_bytes: int = 0
    max_bytes: int | None = None
    """The limit on a block's shared memory, where arrays that passes add count towards it too."""
    stack_bytes: int | None = None
    alignment: int = 16

    def run(self, context: Context, function: FuncOp) -> None:
        arrays = find(function, (kernel.SharedOp, kernel.DynamicSharedOp, kernel.ConstantOp))
        for op in reversed(arrays):
            op.detach()
            Writer.at_start(function.body.block, op.location).place(op)

        declared = pooled = 0
        shared, dynamic = find(function, kernel.SharedOp), find(function, kernel.DynamicSharedOp)
        for op in [*shared, *self._past_the_stack(function), *dynamic]:
            size = -(-op.array_type.nbytes // self.alignment) * self.alignment
            if op.SIZED and declared + size <= self.static_bytes:
                declared += size
                continue
            offset = IntegerAttr(pooled, i64)
            replace(
                op,
                Writer.before(op).insert(low.PooledOp, (), [op.array_type], offset=offset).result,
            )
            pooled += size
        if self.max_bytes is not None and declared + pooled:
            function.attributes[low.SHARED_BYTES] = IntegerAttr(declared + pooled, i64)
            if declared + pooled > self.max_bytes:
                message = (
                    f"with its collectives, the kernel needs {declared + pooled} bytes of shared "
                )
                message += f"memory, and a block on this device has {self.max_bytes}"
                raise CompileError([finding(function, "shared-memory-limit", message)])
        if pooled:
            function.attributes[low.POOL_BYTES] = IntegerAttr(pooled, i64)

        room, tables = self.broadcast_bytes, find(function, kernel.ConstantOp)
        uniformity = Uniformity(function) if tables and room else None
        for op in tables:
            offsets = (use.operation.operands[1] for use in op.result.uses)
            if (
                uniformity
                and op.array_type.padded_bytes <= room
                and all(map(uniformity.is_uniform, offsets))
            ):
                op.attributes[low.BROADCAST] = UnitAttr()
                room -= op.array_type.padded_bytes

    def _past_the_stack(self, function: FuncOp) -> list[low.AllocaOp]:
        """Return the local arrays that do not fit in `stack_bytes`.

        The smallest arrays stay on the stack, since they may become registers.
        """
        if self.stack_bytes is None:
            return []
        arrays = sorted(find(function, low.AllocaOp), key=lambda op: op.array_type.nbytes)
        totals = accumulate(op.array_type.padded_bytes for op in arrays)
        return [op for op, total in zip(arrays, totals, strict=True) if total > self.stack_bytes]
