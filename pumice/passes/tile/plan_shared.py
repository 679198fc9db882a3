"""Give each buffer an offset in shared memory. Buffers that are never live together may overlap.

    s = put(x);  t = put(y)    ->    s = put(x) {at = 0};  t = put(y) {at = 16384}

Unless the launch has said how deep they are, the rings get shallower until everything fits.

Needs: chosen layouts. Leaves: `at` on each operation that needs room, and the total on the kernel.
"""

from dataclasses import dataclass
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import IntAttr
from xdsl.ir import Operation

from pumice.dialects import staging, tile
from pumice.dialects.function import FuncOp
from pumice.dialects.tile import TileType, tile_type
from pumice.language.errors import CompileError
from pumice.passes.base import KernelPass
from pumice.passes.finding import finding
from pumice.passes.rewriting import find, select
from pumice.passes.tile.fragments import method_of
from pumice.passes.tile.placements import CHUNK_BYTES, Bit, element_bytes, log2, spread_of

SWIZZLE_BYTES = 1024
"""The hardware swizzles by address, in a pattern that is this long."""
BARRIER_BYTES = 8


class _Buffer(NamedTuple):
    op: Operation
    nbytes: int
    first: int
    last: int
    """The buffer is live from the operation numbered `first` to the one numbered `last`."""


@dataclass(frozen=True)
class PlanShared(KernelPass):
    name = "plan-shared"

    max_bytes: int = 48 << 10

    def run(self, context: Context, function: FuncOp) -> None:
        if (tiling := function.form.tiles) is None:
            return
        rings = find(function, staging.RingOp)
        while (total := _arrange(function)) > self.max_bytes:
            deepest = max(rings, key=lambda x: x.depth.data, default=None)
            if tiling.stages or deepest is None or deepest.depth.data == 1:
                raise self._refusal(function, total)
            deepest.depth = IntAttr(deepest.depth.data - 1)
        function.attributes[staging.BYTES] = IntAttr(total)

    def _refusal(self, function: FuncOp, total: int) -> CompileError:
        largest = max(_buffers(function), key=lambda x: x.nbytes)
        message = f"the tiles need {total} bytes of shared memory, this one {largest.nbytes} of "
        message += f"them, and a block on this device has {self.max_bytes}"
        help = "use smaller tiles, or fewer `stages`"
        return CompileError([finding(largest.op, "shared-memory-limit", message, help)])


def needs_alignment(function: FuncOp) -> bool:
    """Return whether hardware reads or writes the swizzled buffers, and not only the threads."""
    methods = map(method_of, find(function, tile.DotOp))
    return "wgmma" in methods or bool(find(function, staging.RingOp))


def slot_bytes(type: TileType) -> int:
    """Return the distance between a ring's buffers. The two barriers of each follow them all."""
    return -(-type.size * element_bytes(type) // SWIZZLE_BYTES) * SWIZZLE_BYTES


def bits_across_warps(function: FuncOp, op: tile.ReduceOp) -> dict[int, Bit]:
    """Return the bits of a thread's number that run along the reduced axis, across warps."""
    threads = enumerate(spread_of(op.operands[0]).threads)
    lanes = log2(function.warp_size)
    return {n: bit for n, bit in threads if n >= lanes and bit and bit.axis == op.axis.data}


def _buffers(function: FuncOp) -> list[_Buffer]:
    ops = find(function, Operation)
    numbers, found = {op: n for n, op in enumerate(ops)}, list[_Buffer]()
    for op in select(ops, (staging.RingOp, staging.PutOp, tile.ReduceOp)):
        type, now = tile_type(op.results[0]), numbers[op]
        nbytes = type.size * element_bytes(type)
        if isinstance(op, staging.RingOp):
            nbytes = op.depth.data * (slot_bytes(type) + 2 * BARRIER_BYTES)
            found.append(_Buffer(op, nbytes, 0, len(ops)))
        elif isinstance(op, staging.PutOp):
            assert op.parent is not None
            users = (op.parent.find_ancestor_op_in_block(x.operation) for x in op.results[0].uses)
            ends = (numbers[user] + len(find(user, Operation)) for user in users if user)
            found.append(_Buffer(op, nbytes, now, max(ends, default=now)))
        elif crossing := bits_across_warps(function, op):
            found.append(_Buffer(op, nbytes << len(crossing), now, now))
    return found


def _arrange(function: FuncOp) -> int:
    """Place each buffer in the first gap that holds it, and return the total bytes needed."""
    step = SWIZZLE_BYTES if needs_alignment(function) else CHUNK_BYTES
    taken: list[tuple[int, _Buffer]] = []
    for buffer in _buffers(function):
        at = 0
        for start, other in sorted(taken, key=lambda x: x[0]):
            is_together = other.first <= buffer.last and buffer.first <= other.last
            if is_together and start < at + buffer.nbytes:
                at = max(at, -(-(start + other.nbytes) // step) * step)
        buffer.op.attributes[staging.AT] = IntAttr(at)
        taken.append((at, buffer))
    # The block's memory itself is aligned only to a chunk.
    return max((at + x.nbytes + step - CHUNK_BYTES for at, x in taken), default=0)
