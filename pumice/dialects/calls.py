"""Calls of functions of numbers, and the lookups that follow them.

kernel.func @softplus(%x: f32) -> (f32) {
  ...
  kernel.return %y : f32
}
%z = kernel.call @softplus(%v) : (f32) -> f32
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.ir import Attribute, Operation
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    prop_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import IsTerminator, MemoryReadEffect, MemoryWriteEffect

from pumice.dialects.function import FuncOp, enclosing_kernel

_FLAGS = "fastmath", "unchecked", "uncontracted", "lineinfo", "warp"


class Call(IRDLOperation):
    """Calls a function that stands in the same module."""

    callee = prop_def(SymbolRefAttr)
    arguments = var_operand_def()
    returned = var_result_def()
    assembly_format = (
        "$callee `(` $arguments `)` attr-dict `:` functional-type($arguments, $returned)"
    )

    @property
    def callee_name(self) -> str:
        return self.callee.string_value()


@irdl_op_definition
class CallOp(Call):
    """Call a function of numbers: `%y = kernel.call @f(%x) : (f32) -> f32`.

    The function may fault or print. It runs under the flags of the kernel, such as `fastmath`, and
    may not call itself.
    """

    name = "kernel.call"
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())


@irdl_op_definition
class ReturnOp(IRDLOperation):
    """End a function of numbers, and give its results."""

    name = "kernel.return"

    values = var_operand_def()
    traits = traits_def(IsTerminator())
    assembly_format = "attr-dict ($values^ `:` type($values))?"


def functions(module: ModuleOp) -> dict[str, FuncOp]:
    """Return the functions of numbers in a module, by name."""
    found = (op for op in module.ops if type(op) is FuncOp and not op.is_kernel)
    return {op.sym_name.data: op for op in found}


def module_of(op: Operation) -> ModuleOp:
    module = enclosing_kernel(op).parent_op()
    assert isinstance(module, ModuleOp)
    return module


def callee_of(call: Call) -> FuncOp:
    return functions(module_of(call))[call.callee_name]


def unused_name(module: ModuleOp, wanted: str) -> str:
    """Return `wanted`, with a number after it if something in the module has that name."""
    taken = {op.sym_name.data for op in module.ops if type(op) is FuncOp}
    names = (f"{wanted}_{n}" if n else wanted for n in range(len(taken) + 1))
    return next(name for name in names if name not in taken)


def add_function(
    caller: FuncOp, name: str, parameters: dict[str, Attribute], results: Sequence[Attribute]
) -> FuncOp:
    """Put a new function with an empty body after `caller`, whose flags and location it takes."""
    module = module_of(caller)
    function = FuncOp.of_numbers(unused_name(module, name), parameters, results)
    function.properties |= {x: caller.properties[x] for x in _FLAGS if x in caller.properties}
    function.location = caller.location
    module.body.block.insert_op_after(function, caller)
    return function
