"""Checks a straight run of accesses at once, before it, where they share their indices.

    g[i, j, 0] += x;  g[i, j, 1] += y      ->    if i < rows and j < columns and j + 1 < columns:
    g[i, j + 1, 0] += z;  ...                        the same accesses, with no checks
                                                 else: the original ones, which fault

With no branch between them, the accesses to one vector or record can become one wide access.
"""

from collections.abc import Iterator, Sequence
from functools import reduce

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects import kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.analyses.dependence import computation_of
from pumice.passes.arrays import access_extent
from pumice.passes.checks.flags import tests_of
from pumice.passes.effects import can_fault, can_speculate, is_pure
from pumice.passes.rewriting import body_of, select

REPLAYS = "low.replays"
"""Marks a branch whose first arm is right for any work item, whatever its condition."""

_FEWEST_ACCESSES = 4


class Span:
    """Operations that follow each other in a block, from one checked access to another."""

    def __init__(self, first: kernel.IndexedAccess) -> None:
        self.ops: list[Operation] = [first]
        self.accesses = [first]

    def extend(self, between: Sequence[Operation], access: kernel.IndexedAccess) -> bool:
        """Take in a later access, if its checked indices could be computed before the span."""
        inside = {*self.ops, *between}
        needed = computation_of(_checked_indices(access), lambda x: x.owner in inside)
        if not all(map(can_speculate, needed)):
            return False
        self.ops += (*between, access)
        self.accesses.append(access)
        return True

    def pays(self, function: FuncOp) -> bool:
        """Indices that follow the ids are left to the passes that know the launch's edges."""
        tests = {
            (op.indices[axis], access_extent(function, op, axis))
            for op in self.accesses
            for axis in op.checked_axes
        }
        sources = computation_of((index for index, _ in tests), lambda _: True)
        is_shared = len(self.accesses) >= max(_FEWEST_ACCESSES, len(tests) + 1)
        return is_shared and bool(select(sources, kernel.LoadOp))

    def check_first(self, function: FuncOp) -> None:
        w = Writer.before(self.ops[0])
        ops: list[Operation] = []
        inside: set[Operation] = set()
        for op in self.ops:
            # As a result of the branch, a constant would be unknown to all that comes after.
            if can_speculate(op) and inside.isdisjoint(x.owner for x in op.operands):
                op.detach()
                w.place(op)
            else:
                ops.append(op)
                inside.add(op)
        results = [x for op in ops for x in op.results]
        kept = [x for x in results if any(use.operation not in inside for use in x.uses)]

        def replay(w: Writer) -> list[SSAValue]:
            copies: dict[SSAValue, SSAValue] = {}
            for op in ops:
                w.copy(op, copies)
            return [copies[x] for x in kept]

        tests = [test for op in self.accesses for test in tests_of(w, function, op)]
        branch = w.branch(w.not_(reduce(w.and_, tests)), replay, lambda _: kept)
        branch.attributes[low.RARE] = branch.attributes[REPLAYS] = UnitAttr()
        end = branch.false_region.block.last_op
        assert end is not None
        for old, new in zip(kept, branch.results, strict=True):
            old.replace_uses_with_if(
                new, lambda x: x.operation not in inside and x.operation is not end
            )
        for op in ops:
            op.detach()
            branch.false_region.block.insert_op_before(op, end)
        for op in self.accesses:
            op.mark_safe(op.checked_axes)


def spans_in(block: Block) -> Iterator[Span]:
    """Yield the longest spans of a block. Only arithmetic and other accesses lie inside one."""
    span: Span | None = None
    between: list[Operation] = []
    for op in (*body_of(block), None):
        if isinstance(op, kernel.IndexedAccess) and can_fault(op):
            if span is None or not span.extend(between, op):
                yield from filter(None, [span])
                span = Span(op)
            between = []
        elif op is not None and (is_pure(op) or isinstance(op, kernel.IndexedAccess)):
            between.append(op)
        else:
            yield from filter(None, [span])
            span = None


def _checked_indices(op: kernel.IndexedAccess) -> list[SSAValue]:
    return [op.indices[axis] for axis in op.checked_axes]
