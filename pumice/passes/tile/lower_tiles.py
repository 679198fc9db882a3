"""Turn each operation on tiles into a loop over the elements that a thread holds.

    z = map(x, y) { x + y }    ->    for r in range(8): x[r] = x[r] + y[r]

A thread's elements are a local array, which a result takes over from an operand that is not needed
again. Barriers stand between the writing and the reading of shared memory, and around each write to
global memory, so that the block's accesses keep their order. One thread does for all what a single
number's store, atomic or `print` does.

Needs: planned shared memory. Leaves: a launch by blocks, with no tiles.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects import collectives, cuda, kernel, staging, tile
from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp
from pumice.dialects.tile import is_tile
from pumice.dialects.types import Space
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.channels import CONTROL_FLOW, channels_of
from pumice.passes.effects import is_terminator
from pumice.passes.rewriting import blocks_of, drop_channels, erase, find, ops_of, substitute
from pumice.passes.tile import elements, tensor_cores, windows
from pumice.passes.tile.fragments import method_of
from pumice.passes.tile.placements import lines_of, spread_of
from pumice.passes.tile.ptx import fence_proxies, ptx
from pumice.passes.tile.rings import Ring
from pumice.passes.tile.storage import Registers, Shared, Storage, each
from pumice.passes.tile.thread_products import by_threads

_READING_SHARED = (staging.TakeOp, tile.DotOp, tile.ReduceOp, *CONTROL_FLOW)


@dataclass(frozen=True)
class LowerTiles(KernelPass):
    name = "lower-tiles"

    held: int = 64
    """The number of accumulators that a thread keeps at once in a product without tensor cores."""
    tma: bool = False
    """Whether rings are filled by Hopper's copy engine, and not by `cp.async`."""
    tall_float64: bool = False
    """Whether `mma.sync` takes 16 rows of float64 at once, as it does from Hopper on."""

    def run(self, context: Context, function: FuncOp) -> None:
        if function.tiles is None:
            return
        ops = find(function, Operation)
        _Lowering(self, context, function).block(function.body.block, set(ops))
        for op in reversed(ops):
            if isinstance(op, tile.TileOp):
                erase(op)
            elif isinstance(op, CONTROL_FLOW) and op.parent:
                drop_channels(op, [x for x in channels_of(op) if is_tile(x.values[0])])
        function.tiles = None


class _Lowering:
    def __init__(self, options: LowerTiles, context: Context, function: FuncOp) -> None:
        self._options, self._context = options, context
        self._methods = set(map(method_of, find(function, tile.DotOp)))
        self._storage = storage = Storage(function)
        self._rings: dict[SSAValue, Ring] = {}
        self._slots: dict[SSAValue, tuple[Ring, SSAValue]] = {}
        self._passed: dict[Operation, list[tuple[Registers, int]]] = {}
        """For each operation that passes tiles on: each tile's destination, and operand index."""
        for op in find(function, CONTROL_FLOW):
            for channel in (x for x in channels_of(op) if is_tile(x.values[0])):
                own = storage.like(channel.values[0])
                storage.registers |= dict.fromkeys(channel.values, own)
                for user, index in channel.inputs:
                    self._passed.setdefault(user, []).append((own, index))

    def block(self, block: Block, originals: set[Operation]) -> None:
        storage, ops = self._storage, [op for op in ops_of(block) if op in originals]
        last_uses = {x: op for op in ops for inner in op.walk() for x in inner.operands}
        is_writing = False
        for op in ops:
            w = Writer.before(op)
            if isinstance(op, staging.PutOp) and not is_writing:
                storage.barrier(w)  # until all have read what was there before
                is_writing = True
            elif is_writing and (isinstance(op, _READING_SHARED) or is_terminator(op)):
                if "wgmma" in self._methods:
                    fence_proxies(w)
                storage.barrier(w)
                is_writing = False
            self._pass_on(w, op)
            if isinstance(op, tile.TileOp):
                own = (x for x in op.operands if x.owner in (block, *ops) and last_uses[x] is op)
                self._lower(w, op, [x for x in own if x in storage.registers])
            elif isinstance(op, CONTROL_FLOW):
                for inner in blocks_of(op):
                    self.block(inner, originals)
                rings = (self._rings[x.operands[0]] for x in find(op, staging.SendOp))
                if op.parent_op() is storage.function and not all(x.has_engine for x in rings):
                    ptx(Writer.after(op), "cp.async.wait_all;")  # before the senders end
            elif _is_effect(op):
                self._run_in_one_thread(w, op)
            elif isinstance(op, cuda.PtxOp):
                for result in op.results:
                    _agree_on(Writer.after(op), result)

    def _pass_on(self, w: Writer, op: Operation) -> None:
        """Copy the tiles that `op` passes on to their destinations, as a parallel assignment.

        One tile may be in the registers that another is going to.
        """
        storage, pairs = self._storage, self._passed.get(op, [])
        targets = [target.array for target, _ in pairs]
        copies: list[tuple[Registers, Registers]] = []
        for target, index in pairs:
            source = storage.registers[op.operands[index]]
            if source.array is not target.array:
                if source.array in targets:
                    (spare := storage.like(op.operands[index])).copy_from(w, source)
                    source = spare
                copies.append((target, source))
        for target, source in copies:
            target.copy_from(w, source)

    def _run_in_one_thread(self, w: Writer, op: Operation) -> None:
        def alone(w: Writer) -> None:
            w.place(op)

        after = Writer.after(op)
        self._storage.barrier(w)
        after.branch(w.compare("eq", self._storage.thread, 0), alone)
        self._storage.barrier(after)

    def _lower(self, w: Writer, op: tile.TileOp, spent: list[SSAValue]) -> None:
        """Lower one tile operation. Nothing later needs the `spent` operands' registers."""
        storage = self._storage
        match op:
            case tile.StoreOp():
                storage.barrier(w)
                windows.store(self._context, storage, op)
                storage.barrier(w)
            case tile.ItemOp():
                held = storage.registers[op.operands[0]].read(w, 0)
                # It may steer a branch with barriers, so every thread must have the very same.
                substitute(
                    op.results[0], w.insert(collectives.BroadcastOp, [held], [held.type]).result
                )
            case staging.PutOp():
                start, lines = storage.start(w, op.number(staging.AT)), lines_of(op.results[0])
                storage.shared[op.results[0]] = own = Shared(storage.pool, start, op.made, lines)
                elements.put(w, storage, op, own)
            case staging.RingOp():
                self._rings[op.results[0]] = Ring(w, storage, op, self._options.tma)
                if not isinstance(op.next_op, staging.RingOp):
                    w.insert(collectives.BarrierOp)
            case staging.SendOp():
                self._rings[op.operands[0]].send(w, op)
            case staging.ReceiveOp():
                ring = self._rings[op.operands[0]]
                slot, storage.shared[op.results[0]] = ring.receive(w)
                self._slots[op.results[0]] = ring, slot
            case staging.ReleaseOp():
                ring, slot = self._slots[op.operands[0]]
                # A barrier does not keep the copy engine from overtaking loads that are under way.
                if self._is_overtakable(op) and not self._is_overtakable(op.prev_op):
                    fence_proxies(w)
                ring.release(w, slot)
            case _:
                result = storage.registers[op.results[0]] = self._result_registers(op, spent)
                self._compute(w, op, result)

    def _is_overtakable(self, op: Operation | None) -> bool:
        """Return whether `op` gives the copy engine a buffer that the threads have loaded from."""
        if not (isinstance(op, staging.ReleaseOp) and self._slots[op.operands[0]][0].has_engine):
            return False
        users = (x.operation for x in op.operands[0].uses if x.operation is not op)
        return not all(isinstance(x, tile.DotOp) and method_of(x) == "wgmma" for x in users)

    def _result_registers(self, op: tile.TileOp, spent: list[SSAValue]) -> Registers:
        if isinstance(op, tile.TransposeOp) and spent:
            return Registers(self._storage.registers[spent[0]].array, op.made)
        givers = op.operands[2:] if isinstance(op, tile.DotOp) else op.operands
        for value in spent if isinstance(op, tile.DotOp | tile.MapOp) else ():
            if value.type == op.made and value in givers:
                return self._storage.registers[value]
        return self._storage.like(op.results[0])

    def _compute(self, w: Writer, op: tile.TileOp, result: Registers) -> None:
        storage = self._storage
        match op:
            case tile.LoadOp():
                windows.load(self._context, storage, op, result)
            case tile.ArangeOp():
                elements.arange(w, storage, op, result)
            case tile.MapOp():
                elements.map_(w, storage, op, result)
            case tile.ReduceOp():
                elements.reduce(w, storage, op, result)
            case tile.TransposeOp():
                self._begin_with(w, op.operands[0], result)
            case staging.TakeOp():
                take = tensor_cores.take if "mma" in self._methods else elements.take
                take(w, storage, storage.shared[op.operands[0]], spread_of(op.results[0]), result)
            case staging.TradeOp():
                elements.trade(w, storage, op, result)
            case tile.DotOp():
                self._product(w, op, result)
            case _:
                raise AssertionError(op.name)

    def _begin_with(self, w: Writer, value: SSAValue, result: Registers) -> None:
        if (source := self._storage.registers[value]).array is not result.array:
            result.copy_from(w, source)

    def _product(self, w: Writer, op: tile.DotOp, result: Registers) -> None:
        if (method := method_of(op)) == "fma":
            elements.product(w, self._storage, op, result, self._options.held)
            return
        if len(op.operands) > 2:
            self._begin_with(w, op.operands[2], result)
        elif method != "wgmma":
            zero = w.constant(0, op.made.element)
            each(w, spread_of(op.results[0]).count, lambda w, n: result.write(w, n, zero))
        if method == "mma":
            tensor_cores.by_warps(w, self._storage, op, result, self._options.tall_float64)
        elif method == "wgmma":
            tensor_cores.by_groups(w, self._storage, op, result)
        else:
            by_threads(w, self._storage, op, result)


def _agree_on(w: Writer, number: SSAValue) -> None:
    """Broadcast `number` from the first thread, since a scalar is the same for the whole block."""
    uses = list(number.uses)
    agreed = w.insert(collectives.BroadcastOp, [number], [number.type]).result
    for use in uses:
        use.operation.operands[use.index] = agreed


def _is_effect(op: Operation) -> bool:
    is_written = isinstance(op, Access) and op.writes and op.array_type.space == Space.GLOBAL
    return is_written or isinstance(op, kernel.PrintOp)
