"""Decide once which products are fused with a sum, so that no schedule can change a result.

    t + a * b    ->    fma(a, b, t)

A toolchain decides that from the code around the product, which a schedule changes. Here a product
is fused if nothing but sums and differences use it, and the toolchain is told to fuse no others.

Needs: resolved updates, whose sums become atomics. Leaves: `uncontracted` on a launch by size that
has a loop or several axes, unless it has `fastmath`.
"""

from xdsl.context import Context
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import UnitAttr, f32, f64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import low
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.calls import with_callees
from pumice.passes.analyses.nests.nest import is_nest
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import defining_op, erase, find, replace

_SUMS = (arith.AddfOp, arith.SubfOp)
_POWERS: dict[float, tuple[int, int]] = {2: (1, 1), 3: (2, 1), 4: (2, 2)}
"""The powers that become products, with the exponents of their last two factors."""


class Contract(KernelPass):
    name = "contract"

    def run(self, context: Context, function: FuncOp) -> None:
        if function.fastmath or function.uncontracted or not is_nest(function):
            return
        for caller in with_callees(function):
            caller.uncontracted = UnitAttr()
            fuse_products(caller)


def fuse_products(function: FuncOp, may_repeat: bool = True) -> None:
    """Without `may_repeat`, leave each product that has several uses."""
    products = {op.result for op in find(function, (arith.MulfOp, math.PowFOp))}
    fusible = {x for x in products if _is_fusible(x) and (may_repeat or x.has_one_use())}
    for op in find(function, _SUMS):
        if op.lhs is not op.rhs and not fusible.isdisjoint(op.operands):
            _fuse(op, 0 if op.lhs in fusible else 1)


def _is_fusible(product: SSAValue) -> bool:
    op = product.owner
    is_product = isinstance(op, arith.MulfOp) or _exponent_of(product) in _POWERS
    is_summed = all(isinstance(use.operation, _SUMS) for use in product.uses)
    return is_product and is_summed and product.type in (f32, f64)


def _exponent_of(value: SSAValue) -> float | None:
    power = defining_op(value, math.PowFOp)
    return power and constant_of(power.rhs)


def _fuse(total: Operation, position: int) -> None:
    w, product = Writer.before(total), total.operands[position].owner
    assert isinstance(product, Operation)
    factors = product.operands[:]
    if exponents := _POWERS.get(_exponent_of(product.results[0]) or 0):
        powers = {n: w.apply(math.PowFOp, factors[0], n) for n in exponents}
        factors = [powers[n] for n in exponents]
    operands = [*factors, total.operands[1 - position]]
    if isinstance(total, arith.SubfOp):
        negated = 0 if position else 2
        operands[negated] = w.apply(arith.NegfOp, operands[negated])
    fused = w.insert(math.FmaOp, operands, total.result_types)
    fused.attributes |= total.attributes | {low.CONTRACTED: UnitAttr()}
    replace(total, fused.result)
    if not product.results[0].uses:
        erase(product)
