"""Rings of buffers in shared memory, through which tiles are loaded ahead of their use.

Each buffer has two of PTX's `mbarrier`s: one that passes when its tile has arrived, and one that
passes when every warp has released it.
"""

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, i32, i64
from xdsl.ir import SSAValue

from pumice.dialects import cuda, staging
from pumice.dialects.writer import Writer
from pumice.language.signature import WARP_SIZE
from pumice.passes.threads import Threads, read, write
from pumice.passes.tile import async_copies
from pumice.passes.tile.pipeline_loads import BY_ELEMENTS, LONGEST
from pumice.passes.tile.placements import element_bytes, lines_of
from pumice.passes.tile.plan_shared import BARRIER_BYTES, slot_bytes
from pumice.passes.tile.ptx import fence_proxies, ptx, registers
from pumice.passes.tile.storage import Shared, Storage, address, times, total

_FULL, _EMPTY = 0, 1
_WAIT = """{{
.reg .pred passed;
WAIT: mbarrier.{}_wait.parity.shared.b64 passed, [%0], %1;
@!passed bra WAIT;
}}"""
_ARRIVE = "{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }"


class Ring:
    """Emits the sends, receives and releases of one ring.

    With `tma`, one thread has Hopper's copy engine send a tile. Otherwise all the senders copy
    chunks of it with `cp.async`. They copy single elements for a ring that is marked so.
    """

    def __init__(self, w: Writer, storage: Storage, op: staging.RingOp, tma: bool) -> None:
        self._storage, self._tma, self._type = storage, tma, op.made
        self._by_elements = BY_ELEMENTS in op.attributes
        self.has_engine = tma and not self._by_elements
        self._depth, self._lines = op.depth.data, lines_of(op.results[0])
        self._start = storage.start(w, op.number(staging.AT))
        threads = Threads(storage.function).count
        self._senders = threads - storage.workers or threads
        self._first_sender = threads - self._senders
        self._turns = storage.allocate(2, i32, "turns")
        """The counts of tiles received and of tiles sent, modulo twice the depth."""
        for role in (0, 1):
            write(w, self._turns, role, w.constant(0, i32))

        def start_barriers(w: Writer) -> None:
            counts = 1 if self.has_engine else self._senders, storage.workers // WARP_SIZE
            for slot in range(self._depth):
                for kind, count in enumerate(counts):
                    at = self._barrier(w, kind, w.constant(slot, i32))
                    ptx(w, f"mbarrier.init.shared.b64 [%0], {count};", at)
            if self.has_engine:
                fence_proxies(w)

        w.branch(w.compare("eq", storage.thread, 0), start_barriers)

    def _barrier(self, w: Writer, kind: int, slot: SSAValue) -> SSAValue:
        past = self._depth * (slot_bytes(self._type) + kind * BARRIER_BYTES)
        return address(
            w, self._storage.pool, total(w, self._start, times(w, slot, BARRIER_BYTES), past)
        )

    def _next(self, w: Writer, kind: int) -> tuple[SSAValue, Shared]:
        """Wait for the next slot to be full or empty, and return it. All slots start empty."""
        turn, depth = read(w, self._turns, kind, i32), self._depth
        following = w.select(w.compare("eq", turn, 2 * depth - 1), 0, w.add(turn, 1))
        write(w, self._turns, kind, following)
        is_second = w.compare("sge", turn, depth)
        slot = w.select(is_second, w.subtract(turn, depth), turn)
        parity = w.select(is_second, w.constant(1 - kind, i32), kind)
        ptx(w, _WAIT.format("try" if self._tma else "test"), self._barrier(w, kind, slot), parity)
        start = total(w, self._start, times(w, slot, slot_bytes(self._type)))
        return slot, Shared(self._storage.pool, start, self._type, self._lines)

    def receive(self, w: Writer) -> tuple[SSAValue, Shared]:
        return self._next(w, _FULL)

    def release(self, w: Writer, slot: SSAValue) -> None:
        def arrive(w: Writer) -> None:
            ptx(w, _ARRIVE, self._barrier(w, _EMPTY, slot))

        ptx(w, "bar.warp.sync 0xffffffff;")
        w.branch(w.compare("eq", w.and_(self._storage.thread, WARP_SIZE - 1), 0), arrive)

    def send(self, w: Writer, op: staging.SendOp) -> None:
        if self.has_engine:
            is_first = w.compare("eq", self._storage.thread, self._first_sender)
            w.branch(is_first, lambda w: self._send_boxes(w, op))
            return
        slot, buffer = self._next(w, _EMPTY)
        copy = async_copies.by_elements if self._by_elements else async_copies.by_chunks
        sender = w.subtract(self._storage.thread, self._first_sender)
        copy(w, self._storage.function, op, buffer, sender, self._senders)
        ptx(w, "cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", self._barrier(w, _FULL, slot))

    def _send_boxes(self, w: Writer, op: staging.SendOp) -> None:
        """Send a tile with the copy engine, as one box for each of its panels."""
        (slot, buffer), rank = self._next(w, _EMPTY), len(op.indices)
        type, lines, size = self._type, self._lines, element_bytes(self._type)
        axes = [op.along.data, op.across.data, *reversed(range(rank - 2))]
        box = [lines.span(type), type.shape[1 - lines.along], *[1] * (rank - 2)]
        settings = {"axes": _integers(axes), "box": _integers(box)}
        described = w.insert(cuda.TensorMapOp, [op.array], [i64], (), **settings).result
        full = self._barrier(w, _FULL, slot)
        ptx(w, f"mbarrier.arrive.expect_tx.shared.b64 _, [%0], {type.size * size};", full)
        text = f"cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes "
        text += f"[%0], [%2, {registers(3, rank)}], [%1];"
        for first in range(0, type.shape[lines.along], box[0]):
            index = [w.add(op.indices[axes[0]], first), *(op.indices[axis] for axis in axes[1:])]
            low = (w.apply(arith.MaxSIOp, x, -LONGEST) for x in index)
            near = [w.resize(w.apply(arith.MinSIOp, x, LONGEST), i32) for x in low]
            panel = address(w, buffer.pool, total(w, buffer.start, first * box[1] * size))
            ptx(w, text, panel, full, described, *near)


def _integers(numbers: Sequence[int]) -> ArrayAttr[IntegerAttr]:
    return ArrayAttr(IntegerAttr(n, i64) for n in numbers)
