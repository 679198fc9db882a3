"""Turn a launch by size into one by blocks.

    body(global_id())    ->    i = block_idx.x * 256 + thread_idx.x
                               if i < size: body(i)

The last axis runs along x. With more axes a block is a tile of the last two, shaped to fit them.

Needs: a launch by size. Leaves: a block, and a formula for the grid.
"""

from dataclasses import dataclass
from functools import reduce

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.ir import SSAValue

from pumice.dialects import kernel
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.language.signature import MAX_BLOCK_SIZE, MAX_GRID, Dim3, Form
from pumice.passes.base import KernelPass, assume
from pumice.passes.rewriting import find, replace
from pumice.plan.formulas import Formula, chain, leaf

_NARROW_TILE = 4


@dataclass(frozen=True)
class LowerOver(KernelPass):
    name = "lower-over"

    threads: int = 256
    tile_width: int = 32
    long_row: int | None = None
    """A launch whose rows have at least this many items is not cut into tiles."""

    def __post_init__(self) -> None:
        sides = (_NARROW_TILE, self.tile_width)
        if not 0 < self.threads <= MAX_BLOCK_SIZE or any(n < 1 or self.threads % n for n in sides):
            raise ValueError(f"`threads` must be a multiple of {sides}, up to {MAX_BLOCK_SIZE}")

    def run(self, context: Context, function: FuncOp) -> None:
        if function.over is None:
            return
        sizes: list[Formula] = list(reversed(function.domain))  # fastest first, as x, y, z are
        width = self.threads
        is_tiled = len(sizes) > 1 and not (
            self.long_row and assume(context, function, sizes[0].at_least(self.long_row))
        )
        if is_tiled and assume(
            context, function, sizes[1].at_least(self.threads // self.tile_width)
        ):
            is_wide = assume(context, function, sizes[0].at_least(self.tile_width // 2))
            width = self.tile_width if is_wide else _NARROW_TILE
        tile = [width, self.threads // width, *[1] * len(sizes)][: len(sizes)]
        counts = [size.ceil_divide(side) for size, side in zip(sizes, tile, strict=True)]

        body = list(function.body.block.ops)
        w = Writer(function.body.block, function.location)
        ids = launch_by_blocks(context, function, w, (width, self.threads // width, 1), counts)
        inside: list[SSAValue] = []
        for axis, side in enumerate(tile):
            if side > 1:
                ids[axis] = w.add(w.multiply(ids[axis], side), w.index(kernel.ThreadIdxOp, axis))
                inside.append(w.compare("slt", ids[axis], w.launch_value(sizes[axis])))

        def move_body(w: Writer) -> None:
            for op in body:
                w.place(op)

        w.branch(reduce(w.and_, inside), move_body)
        for op in find(function, kernel.GlobalIdOp):
            replace(op, Writer.before(op).resize(ids[-1 - op.axis.data], op.result.type))


def launch_by_blocks(
    context: Context, function: FuncOp, w: Writer, block: Dim3, counts: list[Formula]
) -> list[SSAValue]:
    """Give a kernel a block and a grid, and emit its block's index along each of some axes.

    `counts` says how many blocks there are along each axis, the fastest first.
    """
    # Each axis of the grid takes one axis of blocks, and the last the rest. If they are too many
    # for y or z, then x takes them all.
    groups = [group for group in (counts[:1], counts[1:2], counts[2:]) if group]
    fits = (
        chain("*", group).at_most(limit)
        for group, limit in zip(groups[1:], MAX_GRID[1:], strict=False)
    )
    if not all(assume(context, function, condition) for condition in fits):
        groups = [counts]
    function.set_form(Form(block=block))
    function.grid_formulas = [*(chain("*", x) for x in groups), *[leaf("number", 1)] * 2][:3]
    return [x for axis, group in enumerate(groups) for x in _unflatten(w, axis, group)]


def _unflatten(w: Writer, axis: int, counts: list[Formula]) -> list[SSAValue]:
    rest, digits = w.index(kernel.BlockIdxOp, axis), []
    for count in map(w.launch_value, counts[:-1]):
        digits.append(w.apply(arith.RemUIOp, rest, count))
        rest = w.apply(arith.DivUIOp, rest, count)
    return [*digits, rest]
