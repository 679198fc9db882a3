"""Shift integers of under 32 bits by a 0 that the driver cannot see, where it might go wrong.

    int(-x)  (int8)    ->    int(-x >> zero)

NVIDIA's 580 driver does not wrap the negation of the least int8 or int16, however that was
written. It also counts the bits of a narrow integer with its sign extended.

Needs: the last `fold`. Leaves: a `low.launch_value` of 0, if it is needed.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import StringAttr, i8, i16, i32
from xdsl.ir import SSAValue

from pumice.dialects import low
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import find, replace

_WRAPPING = (arith.AddiOp, arith.SubiOp, arith.MuliOp)
_BLIND = (*_WRAPPING, low.WriteOp)
"""What these make of a number does not depend on whether it has wrapped."""


@dataclass(frozen=True)
class HideNarrowIntegers(KernelPass):
    name = "hide-narrow-integers"

    def run(self, context: Context, function: FuncOp) -> None:
        for op in find(function, (*_WRAPPING, arith.DivSIOp)):
            uses = [x for x in op.result.uses if not isinstance(x.operation, _BLIND)]
            if uses and op.result.type in (i8, i16):
                hidden = _hidden(Writer.after(op), op.result)
                for use in uses:
                    use.operation.operands[use.index] = hidden
        for op in find(function, math.CtPopOp):
            if op.result.type in (i8, i16):
                w = Writer.before(op)
                count = w.apply(math.CtPopOp, _hidden(w, w.resize(op.operand, i32, signed=False)))
                replace(op, w.resize(count, op.result.type))


def _hidden(w: Writer, value: SSAValue) -> SSAValue:
    zero = w.insert(low.LaunchValueOp, (), [i32], text=StringAttr("0")).result
    return w.apply(arith.ShRUIOp, value, w.resize(zero, value.type))
