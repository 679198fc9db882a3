"""Finds what is known about the memory that a tile is loaded from."""

import math

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.ir import BlockArgument, SSAValue

from pumice.dialects import tile
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import constant_of
from pumice.passes.base import assume
from pumice.passes.rewriting import defining_op
from pumice.passes.tile.placements import COLUMNS, ROWS
from pumice.plan.formulas import leaf

_MAX_DEPTH = 12


def load_behind(value: SSAValue) -> tuple[tile.LoadOp | None, bool]:
    """Return the load that produced a tile, if any, and whether it has been transposed since."""
    is_turned = False
    while turn := defining_op(value, tile.TransposeOp):
        value, is_turned = turn.operands[0], not is_turned
    return defining_op(value, tile.LoadOp), is_turned


def contiguous_axis(context: Context, function: FuncOp, window: tile.Window) -> int:
    """Return the tile's axis along which elements are contiguous in memory, or else `COLUMNS`."""
    name, last = function.name_of(window.array), len(window.indices) - 1
    if not last or assume(context, function, leaf("stride", name, last).equals(1)):
        return COLUMNS
    return ROWS if assume(context, function, leaf("stride", name, last - 1).equals(1)) else COLUMNS


def has_whole_runs(
    context: Context, function: FuncOp, window: tile.Window, axis: int, run: int
) -> bool:
    """Return whether no edge of the array cuts a group of `run` elements along a tile's axis."""
    length = leaf("shape", function.name_of(window.array), len(window.indices) - 2 + axis)
    is_whole = is_multiple(context, function, window.indices[axis - 2], run)
    return is_whole and assume(context, function, length.multiple_of(run))


def is_multiple(context: Context, function: FuncOp, value: SSAValue, factor: int) -> bool:
    """Return whether an index is always a multiple of `factor`, which is a power of two.

    Where that depends on the kernel's arguments, the launch is asked.
    """

    def common(value: SSAValue, wanted: int, depth: int) -> int:
        """Return the greatest divisor of `wanted` that is known to divide `value`."""
        if (number := constant_of(value)) is not None or wanted == 1 or depth > _MAX_DEPTH:
            return math.gcd(1 if number is None else number, wanted)
        if isinstance(value, BlockArgument):
            if isinstance(loop := value.block.parent_op(), scf.ForOp) and value.index == 0:
                return min(common(x, wanted, depth + 1) for x in (loop.lb, loop.step))
            if value.block is not function.body.block:
                return 1
            argument = leaf("scalar", function.name_of(value))
            return wanted if assume(context, function, argument.multiple_of(wanted)) else 1
        op = value.owner
        if isinstance(op, arith.MuliOp):
            a, b = sorted(op.operands, key=lambda x: constant_of(x) is None)
            found = common(a, wanted, depth + 1)
            return found * common(b, wanted // found, depth + 1)
        if isinstance(op, arith.AddiOp | arith.SubiOp | arith.MinSIOp | arith.MaxSIOp):
            return min(common(x, wanted, depth + 1) for x in op.operands)
        return 1

    return common(value, factor, 0) == factor
