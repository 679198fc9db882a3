"""Describes how values flow through the branches and loops of the `scf` dialect."""

from dataclasses import dataclass

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

CONTROL_FLOW = (scf.IfOp, scf.ForOp, scf.WhileOp)
LOOPS = (scf.ForOp, scf.WhileOp)


@dataclass(frozen=True)
class Channel:
    """One variable of an `scf` operation: the operands that set it, and the values that read it."""

    inputs: tuple[tuple[Operation, int], ...]
    values: tuple[SSAValue, ...]

    @property
    def sources(self) -> list[SSAValue]:
        return [user.operands[index] for user, index in self.inputs]


def _terminators(op: Operation) -> list[Operation]:
    blocks = (region.first_block for region in op.regions)
    return [block.last_op for block in blocks if block and block.last_op]


def channels_of(op: Operation) -> list[Channel]:
    match op:
        case scf.IfOp():
            ends = _terminators(op)
            return [
                Channel(tuple((end, i) for end in ends), (result,))
                for i, result in enumerate(op.results)
            ]
        case scf.ForOp():
            (end,) = _terminators(op)
            return [
                Channel(((op, 3 + i), (end, i)), (op.body.block.args[1 + i], result))
                for i, result in enumerate(op.results)
            ]
        case scf.WhileOp():
            test, end = _terminators(op)
            before, after = op.before_region.block.args, op.after_region.block.args
            return [Channel(((op, i), (end, i)), (arg,)) for i, arg in enumerate(before)] + [
                Channel(((test, 1 + i),), (after[i], result)) for i, result in enumerate(op.results)
            ]
        case _:
            return []


def controls_of(op: Operation) -> list[SSAValue]:
    """Return the values that decide whether, and how often, the regions of an operation run."""
    match op:
        case scf.IfOp():
            return [op.operands[0]]
        case scf.ForOp():
            return list(op.operands[:3])
        case scf.WhileOp():
            return [_terminators(op)[0].operands[0]]
        case _:
            return []
