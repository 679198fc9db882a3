"""Rewrites code that only reads so that a failed check sets a flag, with no fault and no branch.

    s += x[j]    ->    bad |= j >= len(x);  s += x[j if j < len(x) else 0]

The flag is only ever updated as `bad = ori(bad, failed)`, so a loop carries it as a reduction. Once
it is set the other results mean nothing, but every access still stays inside its array.
"""

from collections.abc import Callable, Sequence
from functools import reduce

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import UnitAttr, i1
from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.access import QUIET
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Arm, Writer
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.arrays import access_extent
from pumice.passes.channels import channels_of, controls_of
from pumice.passes.checks.ranges import RangeCheck
from pumice.passes.effects import can_fault
from pumice.passes.rewriting import (
    blocks_of,
    body_of,
    defining_op,
    erase,
    find,
    replace,
    substitute,
)
from pumice.plan.formulas import Formula

_SUMS = (arith.AddiOp, arith.SubiOp, arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp)


def holds_checks(op: Operation) -> bool:
    return can_fault(op) or any(map(can_fault, find(op, Operation)))


def tests_of(w: Writer, function: FuncOp, op: Operation) -> list[SSAValue]:
    """Emit the conditions that an assertion needs, or an access for each of its checked axes."""
    if not isinstance(op, kernel.IndexedAccess):
        return [op.operands[0]]
    return [
        w.compare("ult", op.indices[axis], w.launch_value(access_extent(function, op, axis)))
        for axis in op.checked_axes
    ]


def run_unless(condition: SSAValue, op: Operation, instead: Arm) -> scf.IfOp:
    """Move `op` into the second arm of a new branch, which then gives its results."""
    branch = Writer.before(op).branch(condition, instead, lambda _: ())
    for old, new in zip(op.results, branch.results, strict=True):
        substitute(old, new)
    end = branch.false_region.block.last_op
    assert end is not None
    end.operands = Writer.before(end).place(op).results
    return branch


class Flagger:
    """Rewrites one nest of loops. `meets` asks the launch a condition."""

    def __init__(self, nest: scf.ForOp, ranges: Ranges, meets: Callable[[Formula], bool]) -> None:
        self._ranges, self._function, self._meets = ranges, ranges.function, meets
        self._steering = _steering_values(nest)

    def rewrite(self, op: Operation, bad: SSAValue) -> SSAValue:
        """Take the checks out of `op`, which may be replaced. Return the flag as it is after it."""
        if not holds_checks(op):
            return bad
        if isinstance(op, scf.ForOp):
            return self._loop(op, bad)
        if isinstance(op, scf.IfOp):
            if not op.false_region.first_block:
                op.false_region.add_block(Block())
                Writer(op.false_region.block, op.location).insert(scf.YieldOp)
            for arm in blocks_of(op):
                self._block(arm, bad)
            return _with_flag(op, ()).results[-1]
        w = Writer.before(op)
        tests = tests_of(w, self._function, op)
        bad = w.or_(bad, w.not_(reduce(w.and_, tests)))
        if not isinstance(op, kernel.LoadOp):
            erase(op)
        elif self._can_clamp(op):
            for axis, inside in zip(op.checked_axes, tests, strict=True):
                op.operands[1 + axis] = w.select(inside, op.indices[axis], 0)
            op.mark_safe(op.checked_axes)
        else:
            op.attributes[QUIET] = UnitAttr()
        return bad

    def _block(self, block: Block, bad: SSAValue) -> None:
        for op in body_of(block):
            bad = self.rewrite(op, bad)
        assert block.last_op is not None
        block.last_op.operands = [*block.last_op.operands, bad]

    def _loop(self, loop: scf.ForOp, bad: SSAValue) -> SSAValue:
        check, w, guard = RangeCheck(loop, self._ranges), Writer.before(loop), None
        if check.moves and self._steering.isdisjoint(loop.results):
            outcome, (start, stop) = check.emit(w), loop.operands[:2]
            fails = w.not_(outcome.passes)
            bad = w.or_(bad, w.and_(outcome.has_trips, fails))
            # Bounds that a whole warp shares must not come to depend on one thread's indices.
            guard = None if check.is_of_counter else fails
            if check.narrows:
                start = w.select(outcome.passes, start, 0)
                stop = w.add(w.select(outcome.passes, outcome.last, -1), 1)
            elif guard is None:
                stop = w.select(outcome.passes, stop, start)
            check.remove_from_loop()
            loop.operands = [start, stop, *loop.operands[2:]]
        flagged: Operation = loop
        if carries := holds_checks(loop):
            self._block(loop.body.block, loop.body.block.insert_arg(i1, len(loop.body.block.args)))
            flagged = _with_flag(loop, [bad])
        if guard is not None:
            initial = flagged.operands[3:]
            flagged = run_unless(guard, flagged, lambda _: initial)
        return flagged.results[-1] if carries else bad

    def _can_clamp(self, op: kernel.LoadOp) -> bool:
        """A load of element 0 needs no mask or predicate, as a quiet load does."""
        indices = [op.indices[axis] for axis in op.checked_axes]
        if op.result in self._steering or any(map(_follows_the_item, indices)):
            return False
        extents = [access_extent(self._function, op, axis) for axis in op.checked_axes]
        return all(
            self._ranges.launch.of(extent).low > 0 or self._meets(extent.at_least(1))
            for extent in extents
        )


def _with_flag(op: Operation, initial: Sequence[SSAValue]) -> Operation:
    """Rebuild a branch or a loop whose regions yield a flag, so that it is the last result."""
    rebuilt = op.create(
        operands=[*op.operands, *initial],
        result_types=[*op.result_types, i1],
        attributes=op.attributes,
        regions=[op.detach_region(region) for region in op.regions],
        location=op.location,
    )
    replace(op, *Writer.before(op).place(rebuilt).results[:-1])
    return rebuilt


def _follows_the_item(index: SSAValue, depth: int = 6) -> bool:
    """Return whether neighbouring items may have neighbouring indices, which a clamp would hide."""
    loop = index.owner.parent_op() if isinstance(index.owner, Block) else None
    if isinstance(loop, scf.ForOp) and index is loop.body.block.args[0]:
        return _follows_the_item(loop.lb, depth)
    if (op := defining_op(index, _SUMS)) and depth:
        return any(_follows_the_item(operand, depth - 1) for operand in op.operands)
    return isinstance(index.owner, kernel.GlobalIdOp | kernel.ThreadIdxOp)


def _steering_values(nest: scf.ForOp) -> set[SSAValue]:
    """Return the values on which the bounds of inner loops depend.

    These must stay as they were even after a failed check, or a loop might never end.
    """
    causes: dict[SSAValue, Sequence[SSAValue]] = {}
    for op in (nest, *find(nest, Operation)):
        causes |= dict.fromkeys(op.results, op.operands[:])
        for channel in channels_of(op):
            causes |= dict.fromkeys(channel.values, (*channel.sources, *controls_of(op)))
    pending = [bound for loop in find(nest, scf.ForOp) for bound in controls_of(loop)]
    found: set[SSAValue] = set()
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += causes.get(value, ())
    return found
