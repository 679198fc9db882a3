"""Moves the first arm of a branch into a function of its own.

if x > huge:                 ->    if x > huge:
    n, r = ...(long)...                n, r = rare_path(x)
"""

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from pumice.dialects.calls import add_function
from pumice.dialects.function import FuncOp, enclosing_kernel
from pumice.dialects.writer import Writer
from pumice.passes.rewriting import body_of, find, yielded


def outline(branch: scf.IfOp, name: str) -> FuncOp:
    """The arm may use only numbers and constant arrays from outside it. Constants are copied."""
    arm = branch.true_region.block
    ops = [inner for op in arm.ops for inner in (op, *find(op, Operation))]
    used = dict.fromkeys(x for op in ops for x in op.operands if not arm.is_ancestor(x.owner))
    constants = [x for x in used if isinstance(x.owner, Operation) and _is_constant(x.owner)]
    arguments = [x for x in used if x not in constants]

    parameters = {f"x{n}": value.type for n, value in enumerate(arguments)}
    function = add_function(enclosing_kernel(branch), name, parameters, branch.result_types)
    inside = Writer(function.body.block, branch.location)
    copies = dict[SSAValue, SSAValue](zip(arguments, function.body.block.args, strict=True))
    for value in constants:
        assert isinstance(value.owner, Operation)
        inside.copy(value.owner, copies)
    for op in body_of(arm):
        inside.place(op)
    inside.return_(yielded(arm))
    for op in find(function, Operation):
        op.operands = [copies.get(x, x) for x in op.operands]

    assert arm.last_op is not None
    arm.last_op.operands = Writer.before(arm.last_op).call(function, arguments)
    return function


def _is_constant(op: Operation) -> bool:
    return not op.operands and not op.regions
