"""Assume that the launch's sizes and integer arguments are small, to seed range analysis.

    requires ["size(0) <= 1073741824", "shape(a, 0) <= 1073741824"]

Needs: resolved launch values. Leaves: the operations as they are.
"""

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space
from pumice.passes.analyses.integers.launch import formula_of
from pumice.passes.arrays import extent_formula
from pumice.passes.base import KernelPass, assume
from pumice.passes.rewriting import defining_op, find
from pumice.plan.formulas import Formula, leaf

# Under the first, the sum of two indices fits 32 bits. Under the second, it fits 64.
_LIMITS = (1 << 30, 1 << 48)


class AssumeBounds(KernelPass):
    name = "assume-bounds"

    def run(self, context: Context, function: FuncOp) -> None:
        def assume_small(value: Formula, scale: int = 1, signed: bool = False) -> None:
            any(assume(context, function, value.at_most(limit // scale)) for limit in _LIMITS)
            if signed:
                any(assume(context, function, value.at_least(-limit)) for limit in _LIMITS)

        for axis in range(function.form.rank or 0):
            assume_small(leaf("size", axis))
        if function.block_shape:
            assume_small(leaf("grid", 0), function.block_shape[0])
        for op in find(function, low.LaunchValueOp):
            if op.formula.head == "shape" and op.result.uses:
                assume_small(op.formula)
        for op in find(function, kernel.IndexedAccess):
            for axis in op.checked_axes if op.array_type.space == Space.GLOBAL else ():
                if op.shape[axis] is None:
                    assume_small(extent_formula(function, op.array, axis))
        for parameter in function.body.block.args:
            if (
                parameter.type == i64
                and parameter.uses
                and (value := formula_of(function, parameter))
            ):
                assume_small(value, signed=True)

        # A sign is asked for only where it decides something: each question can cost a variant.
        for op in find(function, (kernel.Division, kernel.TripCountOp, arith.MuliOp)):
            for operand, least in _wanted_signs(op):
                resized = defining_op(operand, (arith.ExtSIOp, arith.TruncIOp))
                value = formula_of(function, resized.operands[0] if resized else operand)
                if value and (value.head == "scalar" or least):
                    assume(context, function, value.at_least(least))


def _wanted_signs(op: Operation) -> list[tuple[SSAValue, int]]:
    match op:
        case kernel.Division():
            return [(op.operands[1], 1)]
        case kernel.TripCountOp():
            return [(op.operands[2], 1)]
        case arith.MuliOp() if op.result.type == i64:
            return [(operand, 0) for operand in op.operands]
        case _:
            return []
