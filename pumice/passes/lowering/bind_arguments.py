"""Decide which scalars the host passes, and mark the arrays that nothing writes in the launch.

    %n = arith.trunci %count : i64 to i32    ->    %n = low.launch_value "count" : i32

Needs: all other lowering. Leaves: every scalar from the launch as a `low.launch_value` at the top
of the kernel, once, and under `low.unwritten` the arrays that overlap no written one.
"""

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ArrayAttr, StringAttr

from pumice.dialects import low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import ArrayType, bit_width
from pumice.dialects.writer import Writer, name_value
from pumice.passes.analyses.integers.interval import Interval
from pumice.passes.analyses.integers.launch import LaunchBounds, formula_of
from pumice.passes.analyses.overlap import unwritten_arrays
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import erase, find, replace, substitute
from pumice.plan.formulas import Formula, leaf


class BindArguments(KernelPass):
    name = "bind-arguments"
    takes_functions = True

    def run(self, context: Context, function: FuncOp) -> None:
        block, bounds = function.body.block, LaunchBounds(function)
        for op in find(function, arith.TruncIOp):
            formula, type = formula_of(function, op.operands[0]), op.result.type
            if formula and op.operands[0] in block.args:
                if bounds.of(formula).within(Interval.signed(bit_width(type))):
                    replace(op, Writer.before(op).launch_value(formula, type))
        for name, parameter in function.parameters.items():
            if function.is_kernel and not isinstance(parameter.type, ArrayType):
                w = Writer.at_start(block, function.location)
                substitute(parameter, w.launch_value(leaf("scalar", name), parameter.type))

        bound: dict[object, low.LaunchValueOp] = {}
        for op in find(function, low.LaunchValueOp):
            if not op.result.uses:
                erase(op)
            elif (first := bound.setdefault((op.text, op.result.type), op)) is not op:
                replace(op, first.result)
        for op in reversed(bound.values()):
            op.detach()
            Writer.at_start(block, op.location).place(op)
            if op.formula.head == "scalar" or not op.result.name_hint:
                name_value(op.result, _name(op.formula))

        unwritten = list(map(StringAttr, unwritten_arrays(context, function)))
        if unwritten:
            function.attributes[low.UNWRITTEN] = ArrayAttr(unwritten)


def _name(formula: Formula) -> str:
    match formula.head, *formula.args:
        case "scalar", name:
            return name
        case "size", axis:
            return f"size{axis}"
        case ("shape" | "stride") as what, name, axis:
            return f"{name}_{what}{axis}"
        case _:
            return "count"
