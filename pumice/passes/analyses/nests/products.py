"""Finds the loops that tensor cores can run: float32 sums of products of two 16-bit floats."""

from xdsl.dialects import arith, math, scf
from xdsl.dialects.builtin import bf16, f16, f32
from xdsl.ir import SSAValue

from pumice.dialects import kernel
from pumice.dialects.schedule import Split
from pumice.passes.effects import is_removable
from pumice.passes.rewriting import body_of, defining_op, yielded

DEPTH = 16
"""How many trips one instruction makes."""


def narrow_factors(loop: scf.ForOp) -> list[kernel.LoadOp]:
    """Return two loads, if all that a loop does is add their product to a total. Otherwise none."""
    body = loop.body.block
    if loop.result_types != (f32,) or not all(map(is_removable, body_of(body))):
        return []
    total, update = body.args[1], yielded(body)[0].owner
    factors: list[SSAValue] = []
    if isinstance(update, math.FmaOp) and update.operands[2] is total:
        factors += update.operands[:2]
    elif isinstance(update, arith.AddfOp) and total in update.operands:
        term = update.rhs if update.lhs is total else update.lhs
        product = defining_op(_unrounded(term, (arith.ExtFOp, arith.TruncFOp)), arith.MulfOp)
        factors += product.operands if product else ()
    found = (defining_op(_unrounded(x, (arith.ExtFOp,)), kernel.LoadOp) for x in factors)
    loads = [op for op in found if op and op.parent is body]
    types = {op.result.type for op in loads}
    return loads if len(loads) == 2 and types in ({f16}, {bf16}) else []


def _unrounded(value: SSAValue, kinds: tuple[type[arith.ExtFOp | arith.TruncFOp], ...]) -> SSAValue:
    conversion = defining_op(value, kinds)
    return _unrounded(conversion.input, kinds) if conversion else value


def suits_tensor_cores(rows: Split, columns: Split) -> bool:
    """Return whether threads hold their items as an instruction holds a matrix of 16 by 8.

    A warp is 8 rows of 4 threads, and each has two neighbouring columns.
    """
    has_rows = rows.threads % 8 == 0 and rows.items % 2 == 0 and rows.run == 1
    return has_rows and (columns.threads, columns.run) == (4, 2) and columns.items % 4 == 0
