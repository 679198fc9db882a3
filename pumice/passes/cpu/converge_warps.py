"""Make the whole block reach each warp operation, by turning the control flow around it into masks.

    if warp == 0:                 if warp == 0: x = f()
        x = f()             ->    y = shuffle(x)
        g(shuffle(x))             if warp == 0: g(y)

A loop goes on while any thread is still in it. Where each vector is a warp, nothing needs doing.

Needs: lowered collectives and accesses. Leaves: warp operations only in block-uniform control flow.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import i1
from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects import collectives, kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.analyses.shapes import Rows
from pumice.passes.analyses.uniformity import Uniformity
from pumice.passes.base import KernelPass
from pumice.passes.channels import controls_of
from pumice.passes.effects import can_speculate
from pumice.passes.rewriting import blocks_of, body_of, erase, find, replace, substitute, yielded
from pumice.passes.threads import Threads, read, write


@dataclass(frozen=True)
class ConvergeWarps(KernelPass):
    name = "converge-warps"

    only_barriers: bool = False
    """Whether only warp barriers need it. Lavapipe takes each for a barrier of the whole block."""

    def run(self, context: Context, function: FuncOp) -> None:
        kinds = low.WarpBarrierOp if self.only_barriers else low.WARP_OPS
        if (Rows.of(function).are_warps and not self.only_barriers) or not find(function, kinds):
            return
        uniformity, divergent = Uniformity(function), []

        def visit(block: Block) -> None:
            for op in (op for op in block.ops if find(op, kinds)):
                if all(map(uniformity.is_uniform, controls_of(op))):
                    for inner in blocks_of(op):
                        visit(inner)
                else:
                    divergent.append(op)

        visit(function.body.block)
        for op in divergent:
            w = Writer.before(op)
            _Masking(Threads(function)).control_flow(w, op, w.constant(True, i1))


@dataclass(frozen=True)
class _Masking:
    threads: Threads

    def ops(self, w: Writer, ops: Sequence[Operation], mask: SSAValue) -> None:
        """Move operations to `w`, where all threads pass, so that they act only under the mask."""
        guarded: list[Operation] = []
        for op in ops:
            is_free = can_speculate(op) or isinstance(op, kernel.Allocation)
            if is_free and not any(operand.owner in guarded for operand in op.operands):
                w.place(op)
            elif isinstance(op, low.WARP_OPS) or find(op, low.WARP_OPS):
                _guard(w, guarded, mask)
                guarded = []
                self.control_flow(w, op, mask) if op.regions else w.place(op)
            else:
                guarded.append(op)
        _guard(w, guarded, mask)

    def control_flow(self, w: Writer, op: Operation, mask: SSAValue) -> None:
        if isinstance(op, scf.ForOp):
            self.control_flow(w, _as_while(op), mask)
            erase(op)
            return
        if isinstance(op, scf.WhileOp):
            replace(op, *self._loop(w, op, mask))
            return
        test, arms = op.operands[0], list(blocks_of(op))
        for arm, taken in zip(arms, (test, w.not_(test)), strict=False):
            self.ops(w, body_of(arm), w.and_(mask, taken))
        pairs = zip(yielded(arms[0]), yielded(arms[-1]), strict=True)
        replace(op, *(w.select(test, a, b) for a, b in pairs))

    def _loop(self, w: Writer, op: scf.WhileOp, mask: SSAValue) -> Sequence[SSAValue]:
        """Emit a masked copy of a loop, which runs while any thread is still in it.

        It carries the mask of those threads, and the results of the threads that have left.
        """
        old_test, old_body = blocks_of(op)
        test = Block(arg_types=[i1, *op.result_types, *op.operand_types])
        body = Block(arg_types=[i1, *op.result_types])
        active, *results = test.args[: len(body.args)]
        for old, new in zip(
            (*old_test.args, *old_body.args),
            (*test.args[len(body.args) :], *body.args[1:]),
            strict=True,
        ):
            substitute(old, new)

        inner = Writer(test, op.location)
        self.ops(inner, body_of(old_test), active)
        holds, *passed = yielded(old_test)
        results = [inner.select(active, new, old) for new, old in zip(passed, results, strict=True)]
        active = inner.and_(active, holds)
        inner.insert(scf.ConditionOp, [self._any(inner, active), active, *results])

        inner = Writer(body, op.location)
        self.ops(inner, body_of(old_body), body.args[0])
        inner.insert(scf.YieldOp, [*body.args, *yielded(old_body)])
        zeros = [w.constant(0, type) for type in op.result_types]
        return w.insert(
            scf.WhileOp, [mask, *zeros, *op.operands], body.arg_types, [test, body]
        ).results[1:]

    def _any(self, w: Writer, condition: SSAValue) -> SSAValue:
        flag = self.threads.scratch(i1, 1, "any")
        w.insert(collectives.BarrierOp)
        write(w, flag, 0, w.constant(False, i1))
        w.insert(collectives.BarrierOp)
        w.branch(condition, lambda w: write(w, flag, 0, condition))
        w.insert(collectives.BarrierOp)
        return read(w, flag, 0, i1)


def _guard(w: Writer, ops: list[Operation], mask: SSAValue) -> None:
    if not ops:
        return
    inside = {inner for op in ops for inner in op.walk()}
    uses = [use for op in ops for x in op.results for use in x.uses if use.operation not in inside]
    leaving = list(dict.fromkeys(use.operation.operands[use.index] for use in uses))

    def move(w: Writer) -> list[SSAValue]:
        for op in ops:
            w.place(op)
        return leaving

    results = w.branch(mask, move, lambda w: [w.constant(0, x.type) for x in leaving]).results
    for use in uses:
        use.operation.operands[use.index] = results[
            leaving.index(use.operation.operands[use.index])
        ]


def _as_while(loop: scf.ForOp) -> scf.WhileOp:
    start, stop, step, *initial = loop.operands
    body = loop.body.detach_block(0)
    test, end = Block(arg_types=body.arg_types), body.last_op
    assert end is not None
    w = Writer(test, loop.location)
    w.insert(scf.ConditionOp, [w.compare("slt", test.args[0], stop), *test.args])
    end.operands = [Writer.before(end).add(body.args[0], step), *end.operands]
    made = Writer.after(loop).insert(scf.WhileOp, [start, *initial], body.arg_types, [test, body])
    for old, new in zip(loop.results, made.results[1:], strict=True):
        substitute(old, new)
    return made
