"""Remark on the accesses that a GPU serves slowly: strided ones, and those with bank conflicts.

    tile[t, 0]    ->    remark: a warp's reads of `tile` meet in a bank, and take 32 turns

The pass works out the addresses of one typical warp. It takes each unknown size and stride to be
large.

Needs: a launch by blocks, and lowered accesses. Leaves: the IR as it is.
"""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, low
from pumice.dialects.function import FuncOp, array_name
from pumice.dialects.types import ArrayType, Space, is_integer
from pumice.dialects.writer import constant_of
from pumice.language.signature import WARP_SIZE, Dim3
from pumice.passes.analyses.cell_lists import cell_loops
from pumice.passes.analyses.uniformity import Uniformity
from pumice.passes.base import Compilation, KernelPass
from pumice.passes.effects import is_pure
from pumice.passes.evaluation import evaluate
from pumice.passes.remarks import remark, wants_remarks
from pumice.passes.rewriting import find
from pumice.plan.formulas import Formula

_LARGE = 4096
_SECTOR, _BANKS, _WORD = 32, 32, 4


class DescribeAccesses(KernelPass):
    name = "describe-accesses"

    def run(self, context: Context, function: FuncOp) -> None:
        block = function.block_shape
        if not (isinstance(context, Compilation) and wants_remarks(context) and block):
            return
        known = _typical_warp(context, function, block)
        tails = {
            x for op in find(function, scf.ForOp) if low.ROLLED in op.attributes for x in op.walk()
        }
        # A loop over cells reads whole records, and so uses the rest of what another read fetches.
        swept = {op.array for loop in cell_loops(function) for op in find(loop, low.ReadOp)}
        together: dict[object, list[tuple[low.FlatAccess, set[int]]]] = defaultdict(list)
        for op in find(function, (low.ReadOp, low.WriteOp)):
            if op not in tails and len(offsets := set(known.get(op.offset, ()))) > 1:
                size = op.dtype.itemsize
                touched = {at * size + k for at in offsets for k in range(op.width * size)}
                if op.array_type.space == Space.SHARED:
                    _describe_banks(context, op, touched)
                elif op.array_type.space == Space.GLOBAL and op.array not in swept:
                    together[op.array, op.writes].append((op, touched))
        # Neighbouring accesses, such as those to a record's fields, share what is fetched.
        for group in together.values():
            everything = set[int]().union(*(touched for _, touched in group))
            for op, touched in group:
                _describe_sectors(context, op, touched, everything)


def _subject(op: low.FlatAccess) -> str:
    return f"a warp's {'writes to' if op.writes else 'reads of'} {array_name(op.array)}"


def _describe_banks(context: Context, op: low.FlatAccess, touched: set[int]) -> None:
    words = {byte // _WORD for byte in touched}
    turns = max(Counter(word % _BANKS for word in words).values())
    if turns > (least := math.ceil(len(words) / _BANKS)):
        message = f"{_subject(op)} meet in a bank, and take {turns} turns where {least} would do"
        remark(context, op, message, "make each row of the array one element longer")


def _describe_sectors(
    context: Context, op: low.FlatAccess, touched: set[int], group_bytes: set[int]
) -> None:
    sectors = {byte // _SECTOR for byte in touched}
    used = sum(byte // _SECTOR in sectors for byte in group_bytes) / len(sectors)
    if len(sectors) > 2 and used <= _SECTOR / 2:
        message = f"{_subject(op)} are strided, and use {used:.0f} of every {_SECTOR} bytes moved"
        remark(context, op, message, "let neighbouring work items take neighbouring elements")


def _value_at_launch(context: Compilation, formula: Formula) -> int:
    """Return a formula's value in the launch at hand, found by bisection on `launch_meets`.

    With no launch at hand every answer is yes, and the result is `_LARGE`. The answers are not
    recorded, since no code depends on them.
    """
    numbers = range(-(1 << 40), 1 << 40)
    at = bisect_left(numbers, True, key=lambda n: context.launch_meets(formula.at_most(n)))
    return numbers[at] if 0 < at < len(numbers) else _LARGE


def _typical_warp(
    context: Compilation, function: FuncOp, block: Dim3
) -> dict[SSAValue, Sequence[int]]:
    """Return each knowable integer, by lane, in a block's first warp on each loop's first trip."""
    lanes, uniformity = range(min(WARP_SIZE, math.prod(block))), Uniformity(function)
    known: dict[SSAValue, Sequence[int]] = {
        x: [_LARGE] * len(lanes)
        for x in function.body.block.args
        if not isinstance(x.type, ArrayType)
    }

    def pass_on(values: Sequence[SSAValue], sources: Sequence[SSAValue]) -> None:
        known.update((x, known[y]) for x, y in zip(values, sources, strict=True) if y in known)

    def compute(op: Operation, result: SSAValue) -> Sequence[int | float | None]:
        if isinstance(op, kernel.ThreadIdxOp):
            return [
                lane // math.prod(block[: op.axis.data]) % block[op.axis.data] for lane in lanes
            ]
        if isinstance(op, low.LaunchValueOp):
            return [_value_at_launch(context, op.formula)] * len(lanes)
        if op.operands and is_pure(op) and all(x in known for x in op.operands):
            rows = zip(*(known[x] for x in op.operands), strict=True)
            is_choice = isinstance(op, arith.SelectOp)
            return [row[1 if row[0] else 2] if is_choice else evaluate(op, row) for row in rows]
        number = 1 if isinstance(op, kernel.BlockIdxOp) else constant_of(result)
        is_large = number is None and uniformity.is_uniform(result)
        return [_LARGE if is_large else number] * len(lanes)

    for op in find(function, Operation):
        if isinstance(op, scf.ForOp):
            pass_on(op.body.block.args, [op.lb, *op.operands[3:]])
        elif isinstance(op, scf.WhileOp):
            pass_on(op.before_region.block.args, op.operands)
        elif isinstance(op, scf.ConditionOp) and (loop := op.parent_op()):
            pass_on(loop.regions[1].block.args, op.operands[1:])
        for result in op.results:
            if is_integer(result.type) and None not in (values := compute(op, result)):
                known[result] = [int(x or 0) for x in values]
    return known
