"""Take the checks that remain off the fast path, and replay them only if one has failed.

    for k in range(a, b):    ->    bad = a < b and not (0 <= a and b <= len(index))
        s += x[index[k]]           for k in range(a, a if bad else b):
                                       j = index[k];  bad |= j >= len(x)
                                       s += x[j if j < len(x) else 0]
                                   if bad: the original loop, which faults

A branch to a fault after each load keeps loads from overlapping. There are four cases:

- A nest of loops that only reads runs with a flag, as above. It has no effect, so it can run again.
- A loop that writes checks its linear indices first, and runs as it was if one is out of range.
- Accesses that share indices from data, as those to a vector's numbers do, are checked first.
- Other loads with no effect between them become quiet, and one branch then makes all their checks.

A work item therefore reports the same fault as before, and computes the same values after it.

Needs: removed checks, and hoisted invariants. Leaves: the replays, marked `low.rare`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import UnitAttr, i1
from xdsl.ir import Block, Operation

from pumice.dialects import graphics, kernel, low
from pumice.dialects.access import QUIET
from pumice.dialects.building import clone
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.analyses.dependence import computation_of
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.analyses.nests.folds import has_folds
from pumice.passes.analyses.uniformity import Uniformity
from pumice.passes.base import KernelPass, assume
from pumice.passes.channels import CONTROL_FLOW
from pumice.passes.checks.flags import Flagger, holds_checks, run_unless, tests_of
from pumice.passes.checks.ranges import RangeCheck
from pumice.passes.checks.spans import spans_in
from pumice.passes.effects import can_fault, is_pure, is_removable, is_terminator
from pumice.passes.optimize.hoist_invariants import hoist_invariants
from pumice.passes.remarks import remark
from pumice.passes.rewriting import blocks_of, body_of, erase, find, select

_CHECKS = (kernel.LoadOp, kernel.AssertOp)
_SOLITARY = (*CONTROL_FLOW, kernel.IndexedAccess, kernel.Reporting, low.PollOp)
_OPS_OF_A_CHECK = 8


@dataclass(frozen=True)
class DeferChecks(KernelPass):
    name = "defer-checks"

    max_ops: int = 512
    """The most operations that the replays may add to a kernel."""
    takes_rows: bool = True
    """Whether to copy loops whose bounds are data. A CPU runs those as scalar code, for which a
    branch that is never taken costs less than a flag."""

    def run(self, context: Context, function: FuncOp) -> None:
        if holds_checks(function):
            _Deferrer(context, function, self.max_ops, self.takes_rows).block(function.body.block)


class _Deferrer:
    """The fast path is the original, edited, and a replay is a copy: analyses know the original."""

    def __init__(self, context: Context, function: FuncOp, budget: int, takes_rows: bool) -> None:
        self._context, self._function, self._budget = context, function, budget
        self._takes_rows = takes_rows

    @cached_property
    def _ranges(self) -> Ranges:
        return Ranges(self._function)

    @cached_property
    def _uniformity(self) -> Uniformity | None:
        has_collectives = find(self._function, kernel.Collective)
        return Uniformity(self._function, "warp") if has_collectives else None

    def block(self, block: Block) -> None:
        run: list[Operation] = []
        versioned = self._check_spans_first(block)
        for op in body_of(block):
            if isinstance(op, _CHECKS) and can_fault(op):
                run.append(op)
            elif not is_removable(op):
                self._join(run, Writer.before(op))
                run = []
                if type(op) in CONTROL_FLOW and op not in versioned and holds_checks(op):
                    self._control_flow(op)
        if run:
            self._join(run, Writer.after(body_of(block)[-1]))

    def _check_spans_first(self, block: Block) -> set[Operation]:
        """Give each span that pays for it a fast arm and a replay. Return those branches."""
        before = set(block.ops)
        for span in list(spans_in(block)):
            fits = len(span.ops) <= self._budget and all(map(_stands_alone, span.ops))
            if fits and span.pays(self._function) and self._may_branch:
                remark(self._context, span.ops[0], "these accesses are checked together, first")
                self._budget -= len(span.ops)
                span.check_first(self._function)
        return set(block.ops) - before

    @cached_property
    def _may_branch(self) -> bool:
        """A branch on one thread's checks would hide what a warp shares, or what a loop folds."""
        return not self._uniformity and not any(map(has_folds, find(self._function, scf.ForOp)))

    def _control_flow(self, op: Operation) -> None:
        if isinstance(op, scf.ForOp) and self._can_copy(op) and not has_folds(op):
            if all(map(_only_reads, find(op, Operation))):
                return self._flag(op)
            if check := RangeCheck(op, self._ranges):
                self._version(op, check)
        for block in blocks_of(op):
            self.block(block)

    def _can_copy(self, loop: scf.ForOp) -> bool:
        inner = find(loop, Operation)
        if not self._takes_rows and select(
            computation_of(loop.operands[:2], lambda _: True), kernel.LoadOp
        ):
            return False
        if len(inner) > self._budget or not all(map(_stands_alone, inner)):
            return False
        # A result that a warp shares may decide whether it reaches a collective. After a branch on
        # one thread's checks, no analysis could tell that it is still shared.
        return not (self._uniformity and any(map(self._uniformity.is_uniform, loop.results)))

    def _replay_of(self, loop: scf.ForOp) -> scf.ForOp:
        replay = clone(loop, {})
        self._budget -= len(find(replay, Operation))
        for inner in (replay, *find(replay, scf.ForOp)):
            inner.attributes[low.ROLLED] = UnitAttr()
        return replay

    def _flag(self, nest: scf.ForOp) -> None:
        remark(self._context, nest, "this loop does not branch on its checks, unless one fails")
        ranges, replay = self._ranges, self._replay_of(nest)
        flagger = Flagger(nest, ranges, partial(assume, self._context, self._function))
        clear = Writer.before(nest).constant(False, i1)
        # The branch is made first, since the flagger replaces the nest and its results.
        branch = run_unless(clear, nest, lambda w: w.place(replay).results)
        branch.attributes[low.RARE] = UnitAttr()
        Writer.before(branch).place(nest)
        branch.operands[0] = flagger.rewrite(nest, clear)
        assert branch.prev_op is not None
        hoist_invariants(branch.prev_op)

    def _version(self, loop: scf.ForOp, check: RangeCheck) -> None:
        remark(self._context, loop, "indices that follow this loop's counter are checked before it")
        w, replay = Writer.before(loop), self._replay_of(loop)
        outcome, narrows = check.emit(w), check.narrows
        check.remove_from_loop()
        branch = run_unless(w.not_(outcome.passes), loop, lambda w: w.place(replay).results)
        if narrows:
            loop.operands[1] = Writer.before(loop).add(outcome.last, 1)
        branch.attributes[low.RARE] = UnitAttr()

    def _join(self, run: Sequence[Operation], w: Writer) -> None:
        """Make the checks of some loads and assertions in one branch, at `w`."""
        if len(select(run, kernel.LoadOp)) < 2 or len(run) * _OPS_OF_A_CHECK > self._budget:
            return
        self._budget -= len(run) * _OPS_OF_A_CHECK

        def replay(w: Writer) -> None:
            for op in run:
                w.copy(op, {})

        tests = [test for op in run for test in tests_of(w, self._function, op)]
        w.branch(w.not_(reduce(w.and_, tests)), replay).attributes[low.RARE] = UnitAttr()
        for op in run:
            if isinstance(op, kernel.AssertOp):
                erase(op)
            else:
                op.attributes[QUIET] = UnitAttr()


def _stands_alone(op: Operation) -> bool:
    """Return whether an operation means the same if other threads run another copy of it."""
    if is_pure(op):
        return not isinstance(op, graphics.DerivativeOp | graphics.SampleOp)
    return is_terminator(op) or isinstance(op, _SOLITARY)


def _only_reads(op: Operation) -> bool:
    return isinstance(op, (*_CHECKS, scf.ForOp, scf.IfOp, scf.YieldOp)) or is_removable(op)
