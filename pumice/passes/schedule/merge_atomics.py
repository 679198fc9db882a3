"""Merge the atomic adds to the floats of one vector, where nobody reads their results.

    atomic.add(g, 2*k, x);  atomic.add(g, 2*k + 1, y)    ->    atomic.add(g, 2*k : 2*k+2, (x, y))

Each number is still atomic by itself. Hopper has one instruction for that, and a CPU thread that
gathers its updates makes one vector addition.

Needs: lowered accesses. Leaves: relaxed adds of 2 or 4 float32, each aligned to its size.
"""

from collections.abc import Iterator

from xdsl.context import Context
from xdsl.ir import Block, Operation

from pumice.dialects import low
from pumice.dialects.access import copy_update_mark
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space
from pumice.dialects.writer import Writer
from pumice.language.dtypes import FLOAT32
from pumice.passes.analyses.alignment import alignment_condition
from pumice.passes.analyses.integers.expressions import Expressions
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.base import KernelPass, assume
from pumice.passes.effects import is_pure
from pumice.passes.lowering.lower_atomics import make_additive
from pumice.passes.rewriting import erase, find
from pumice.passes.schedule.merge_accesses import Run, groups_in


class MergeAtomics(KernelPass):
    name = "merge-atomics"

    def run(self, context: Context, function: FuncOp) -> None:
        if len(list(filter(_is_plain_add, find(function, low.UpdateOp)))) < 2:
            return
        expressions = Expressions(function)
        for base, run in [x for block in function.walk_blocks() for x in _runs(block, expressions)]:

            def is_aligned(start: int, width: int, run: Run = run, base: Polynomial = base) -> bool:
                needs = alignment_condition(function, run[0][1], base + start, expressions, width)
                return needs is not None and assume(context, function, needs)

            for group, _, width in groups_in(run, (4, 2), is_aligned):
                if len(group) == width:  # or else one number is added to twice
                    _merge(group)


def _is_plain_add(op: Operation | None) -> bool:
    if not isinstance(op, low.UpdateOp) or op.atomic_kind not in ("add", "sub") or op.order:
        return False
    is_global = op.array_type.space == Space.GLOBAL and op.word("scope", "device") == "device"
    return is_global and op.dtype == FLOAT32 and op.result is not None and not op.result.uses


def _runs(block: Block, expressions: Expressions) -> Iterator[tuple[Polynomial, Run]]:
    """Yield the adds to one place, with no other effect between them, and that place's offset."""
    key, run = None, Run()
    for op in (*block.ops, None):
        if op is not None and is_pure(op):
            continue
        place = None
        if _is_plain_add(op) and isinstance(op, low.UpdateOp):
            offset = expressions.of(op.offset)
            place = offset - offset.constant, op.array, op.element, op.attributes
        if key is not None and key != place:
            yield key[0], run
            run = Run()
        if (key := place) is not None and isinstance(op, low.UpdateOp):
            run.append((expressions.of(op.offset).constant, op))


def _merge(group: Run) -> None:
    last = group[-1][1]
    adds = [op for _, op in sorted(group, key=lambda x: x[0]) if isinstance(op, low.UpdateOp)]
    for op in adds:
        make_additive(op)
    first = adds[0]
    operands = [first.array, first.offset, *(op.values[0] for op in adds)]
    merged = Writer.after(last).insert(
        low.UpdateOp, operands, (), (), kind=first.kind, element=first.element
    )
    copy_update_mark(first, merged)
    for op in adds:
        erase(op)
