"""Choose the block's size, how each product is computed, and where each tile's elements are.

    x = load(a);  y = dot(x, w)    ->    x = load(a) : "c0 c1 / c2 r0 ..";  s = put(x) : "lines c"
                                         y = dot(s, ..) {by = "wgmma"} : "c0 r3 c3 / c1 c2 r0 .."

A tile's layout over the threads' registers is called its spread. A product's method settles the
spread of its result. That propagates to every tile that meets it, forwards and backwards, and the
largest tile that is left then gets the spread that suits memory. Where two spreads meet, the tile
goes through shared memory. Before a store, lanes may trade what they hold.

Needs: fused dots. Leaves: `block` on the kernel, a place on each tile, and `staging` copies.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, IntAttr, StringAttr, f32, f64
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from pumice.dialects import staging, tile
from pumice.dialects.function import FuncOp
from pumice.dialects.tile import TileType, is_tile, tile_type
from pumice.dialects.types import is_narrow_float
from pumice.dialects.writer import Writer
from pumice.language.errors import CompileError
from pumice.language.signature import MAX_BLOCK_SIZE, WARP_SIZE
from pumice.passes.base import KernelPass
from pumice.passes.channels import CONTROL_FLOW, channels_of
from pumice.passes.finding import finding
from pumice.passes.rewriting import find, select
from pumice.passes.tile import fragments, sources
from pumice.passes.tile.fragments import METHOD, method_of, step_of
from pumice.passes.tile.placements import (
    CHUNK_BYTES,
    COLUMNS,
    ROWS,
    Lines,
    Place,
    Spread,
    element_bytes,
    placed,
    spread_of,
)

_MAX_HELD = 256
"""The most elements of one tile that one thread of a GPU may hold."""
_MAX_SUMS_BYTES = 512
"""A thread that has more of a product's sums than this takes them a patch at a time."""


@dataclass(frozen=True)
class ChooseLayouts(KernelPass):
    name = "choose-layouts"

    cores: str = "fma"
    """The best instruction for products that the target has: "fma", "mma" or "wgmma"."""
    fp8: bool = False
    """Whether the target's tensor cores take 8-bit floats."""
    has_lanes: bool = False
    """Whether the target is a CPU, where a block is best run as one vector."""
    threads: int = MAX_BLOCK_SIZE

    def run(self, context: Context, function: FuncOp) -> None:
        if function.tiles is None or function.block is not None:
            return
        ops = find(function, Operation)
        threads = self._block_size(function, ops)
        function.block = ArrayAttr(map(IntAttr, (threads, 1, 1)))
        function.attributes[staging.WORKERS] = IntAttr(threads)
        for dot in select(ops, tile.DotOp):
            dot.attributes[METHOD] = StringAttr(self._method(dot, threads))
            _check_registers(dot, threads)
        choice = _LayoutChoice(context, function, ops, threads, self.has_lanes)
        choice.settle()
        for value, spread in choice.spreads.items() if not self.has_lanes else ():
            if spread.count > _MAX_HELD and isinstance(value.owner, Operation):
                message = f"a tile of {tile_type(value).shape} gives each of {threads} threads "
                message += f"{spread.count} elements, and the limit is {_MAX_HELD}"
                help = "use smaller tiles, or more `warps`"
                raise CompileError([finding(value.owner, "tile-too-large", message, help)])
        choice.apply()
        for store in select(ops, tile.StoreOp):
            _lengthen_runs(context, function, store)

    def _block_size(self, function: FuncOp, ops: list[Operation]) -> int:
        if self.has_lanes:
            return WARP_SIZE
        quick = [x for x in select(ops, tile.DotOp) if self._suits_tensor_cores(x)]
        largest = max(
            (tile_type(x).size for op in ops for x in op.results if is_tile(x)), default=1
        )
        usual = max(*(x.made.shape[0] // 16 for x in quick), 4) if quick else largest // 512
        warps = (function.form.tiles and function.form.tiles.warps) or min(max(usual, 1), 8)
        most = 1 << self.threads.bit_length() - 1
        return min(max(warps * WARP_SIZE, function.warp_size), most)

    def _suits_tensor_cores(self, dot: tile.DotOp) -> bool:
        left = tile_type(dot.operands[0])
        is_taken = is_narrow_float(left.element) or left.element == f64 or dot.number("tf32")
        if self.cores == "fma" or not is_taken or (element_bytes(left) == 1 and not self.fp8):
            return False
        return min(dot.made.shape) >= 16 and left.shape[COLUMNS] >= step_of(left)

    def _method(self, dot: tile.DotOp, threads: int) -> str:
        left, (rows, columns) = tile_type(dot.operands[0]), dot.made.shape
        size = element_bytes(left)
        if self._suits_tensor_cores(dot):
            suits_groups = 128 <= threads <= 2 * rows and columns <= 256 and size < 8
            return self.cores if suits_groups else "mma"
        # A GPU that has these tensor cores also has rings, which want their tiles swizzled.
        has_runs = size >= 4 and min(rows, columns, left.shape[COLUMNS]) * size >= CHUNK_BYTES
        fits = dot.made.size * size <= threads * _MAX_SUMS_BYTES
        return "swizzled-fma" if self.cores != "fma" and has_runs and fits else "fma"


def _check_registers(dot: tile.DotOp, threads: int) -> None:
    """Refuse a `wgmma` whose accumulators do not fit in a block's registers: they cannot spill."""
    if method_of(dot) == "wgmma" and threads > 256 and dot.made.shape[COLUMNS] > 128:
        message = f"a product of {dot.made.shape} does not fit in the registers of {threads} "
        message += "threads, which have room for 128 columns"
        help = "use narrower tiles, or fewer `warps`"
        raise CompileError([finding(dot, "tile-too-large", message, help)])


class _LayoutChoice:
    def __init__(
        self,
        context: Context,
        function: FuncOp,
        ops: list[Operation],
        threads: int,
        has_lanes: bool,
    ) -> None:
        self._context, self._function, self._threads = context, function, threads
        self._ops, self._has_lanes = select(ops, tile.TileOp), has_lanes
        channels = (x for op in select(ops, CONTROL_FLOW) for x in channels_of(op))
        self._channels = [x for x in channels if is_tile(x.values[0])]
        self.spreads: dict[SSAValue, Spread] = {}
        dots = select(ops, tile.DotOp)
        for dot in dots:
            self.spreads[dot.results[0]] = self._for_sums(dot, is_alone=len(dots) == 1)

    def _for_sums(self, dot: tile.DotOp, is_alone: bool) -> Spread:
        shape, method, threads = dot.made.shape, method_of(dot), self._threads
        if self._has_lanes:
            return self._for_memory(dot.results[0])
        if method == "fma":
            return fragments.for_plain_product(shape, threads)
        if method != "swizzled-fma" and dot.made.element != f64:
            return fragments.for_accumulator(shape, threads, method == "mma" and is_alone)
        is_deep = [self._contiguous(dot.operands[n], 1 - n) != n for n in (ROWS, COLUMNS)]
        if method == "mma":
            return fragments.for_float64(fragments.for_accumulator(shape, threads, True), is_deep)
        run = CHUNK_BYTES // element_bytes(dot.made)
        return fragments.for_swizzled_product(shape, threads, run, is_deep)

    def _contiguous(self, value: SSAValue, otherwise: int = COLUMNS) -> int:
        load, is_turned = sources.load_behind(value)
        if load is None:
            return otherwise
        return sources.contiguous_axis(self._context, self._function, load) ^ is_turned

    def _for_memory(self, value: SSAValue) -> Spread:
        along = self._contiguous(value)
        return fragments.for_memory(tile_type(value), self._threads, along, self._has_lanes)

    def _wanted(self, op: tile.TileOp, index: int) -> Place | None:
        """Return the place in which `op` wants an operand, or `None` if any will do for now.

        It is known only once the spread of the result is.
        """
        if (result := op.result and self.spreads.get(op.result)) is None:
            return None
        value = op.operands[index]
        if isinstance(op, tile.MapOp):
            return result.within(tile_type(value).shape)
        if not isinstance(op, tile.DotOp):
            return result.turned if isinstance(op, tile.TransposeOp) else None
        method, type, depth = method_of(op), tile_type(value), 1 - index
        if index == 2 or method == "fma":
            return result if index == 2 else Lines(COLUMNS)
        # One that is loaded stays in shared memory, so that it can be loaded ahead.
        is_computed = sources.load_behind(value)[0] is None
        is_left_half = index == 0 and element_bytes(type) == 2
        if is_computed and ((method == "mma" and type.element != f64) or is_left_half):
            return fragments.for_operand(type, index, result)
        can_turn = method != "wgmma" or element_bytes(type) == 2
        return Lines(self._contiguous(value, depth) if can_turn else depth, True)

    def _suggestions(self) -> Iterator[tuple[SSAValue, Spread]]:
        known = self.spreads
        for op in self._ops:
            for index, value in enumerate(op.operands):
                if not is_tile(value):
                    continue
                if op.result and is_tile(op.result) and (own := known.get(value)):
                    if isinstance(op, tile.ReduceOp):
                        yield op.result, own.within(op.made.shape)
                    elif isinstance(op, tile.TransposeOp):
                        yield op.result, own.turned
                    elif tile_type(value).shape == op.made.shape:
                        yield op.result, own
                wanted = self._wanted(op, index)
                if isinstance(wanted, Spread) and not isinstance(value.owner, tile.ReduceOp):
                    yield value, wanted
        for channel in self._channels:
            members = (*channel.values, *channel.sources)
            if own := next((known[x] for x in members if x in known), None):
                yield from ((x, own) for x in members if not isinstance(x.owner, tile.ReduceOp))

    def settle(self) -> None:
        made = (x for op in self._ops if not isinstance(op, tile.ReduceOp) for x in op.results)
        seeds = sorted(filter(is_tile, made), key=lambda x: -tile_type(x).size)
        for seed in (None, *seeds):
            if seed in self.spreads:
                continue
            self.spreads |= {seed: self._for_memory(seed)} if seed else {}
            count = -1
            while count != (count := len(self.spreads)):
                for value, spread in self._suggestions():
                    self.spreads.setdefault(value, spread)

    def apply(self) -> None:
        needs: list[tuple[Operation, int, Place]] = [
            (op, index, wanted)
            for op in self._ops
            for index, value in enumerate(op.operands)
            if is_tile(value) and (wanted := self._wanted(op, index))
        ]
        for channel in self._channels:
            own = self.spreads[channel.values[0]]
            self.spreads |= dict.fromkeys(channel.values, own)
            needs += ((user, index, own) for user, index in channel.inputs)
        moves = [
            (op, index, wanted, self._contiguous(op.operands[index]))
            for op, index, wanted in needs
            if wanted != self.spreads[op.operands[index]]
        ]
        for value, spread in self.spreads.items():
            Rewriter.replace_value_with_new_type(value, placed(tile_type(value), spread))
        copies: dict[tuple[SSAValue, TileType], SSAValue] = {}

        def copied(kind: Any, value: SSAValue, type: TileType) -> SSAValue:
            if (value, type) not in copies:
                copies[value, type] = _after(value).insert(kind, [value], [type]).results[0]
            return copies[value, type]

        for op, index, wanted, along in moves:
            value = op.operands[index]
            type = tile_type(value)
            if isinstance(wanted, Lines):
                is_widened = not wanted.is_swizzled and is_narrow_float(type.element)
                type = TileType.get(type.shape, f32 if is_widened else type.element, wanted)
                op.operands[index] = copied(staging.PutOp, value, type)
                continue
            shared = copied(staging.PutOp, value, placed(type, Lines(along, not self._has_lanes)))
            op.operands[index] = copied(staging.TakeOp, shared, placed(type, wanted))


def _lengthen_runs(context: Context, function: FuncOp, store: tile.StoreOp) -> None:
    value = store.operands[-1]
    wanted = fragments.for_store(tile_type(value), spread_of(value))
    if wanted == spread_of(value) or sources.contiguous_axis(context, function, store) != COLUMNS:
        return
    if sources.has_whole_runs(context, function, store, COLUMNS, wanted.run(COLUMNS)):
        type = placed(tile_type(value), wanted)
        trade = Writer.before(store).insert(staging.TradeOp, [value], [type])
        store.operands = [*store.operands[:-1], *trade.results]


def _after(value: SSAValue) -> Writer:
    if isinstance(owner := value.owner, Block):
        return Writer.at_start(owner, owner.parent_op().location)  # pyright: ignore
    return Writer.after(owner)
