"""Finds the loops that only combine a term from each trip, by an associative function.

for k in range(n):
    x = exp(a[i, k])          the head computes the trip's terms
    x = term(x, total)        each variable has one
    total = f(total, x)       the rest is the function, which can also join two partial totals
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from pumice.dialects import schedule
from pumice.dialects.access import Access
from pumice.dialects.types import Space
from pumice.dialects.writer import Writer
from pumice.passes.analyses.dependence import computation_of, inputs_of, is_inside
from pumice.passes.effects import can_speculate, is_pure, is_terminator
from pumice.passes.rewriting import body_of, find, select, yielded

Values = Sequence[SSAValue]


@dataclass(frozen=True)
class Fold:
    loop: scf.ForOp
    head: list[Operation]
    terms: list[schedule.TermOp]
    """One for each of the loop's variables, in their order."""
    function: list[Operation]

    @property
    def in_order(self) -> bool:
        return any(op.in_order for op in self.terms)

    @property
    def identity(self) -> Values:
        return self.loop.operands[3:]

    @property
    def is_harmless(self) -> bool:
        """Whether the function may be applied to totals whose result is not wanted."""
        ops = (x for op in self.function for x in (op, *find(op, Operation)))
        return all(can_speculate(x) or is_terminator(x) or type(x) is scf.IfOp for x in ops)

    def combine(self, w: Writer, earlier: Values, later: Values) -> list[SSAValue]:
        body = self.loop.body.block
        copies = dict[SSAValue, SSAValue](zip(body.args[1:], earlier, strict=True))
        copies.update(zip((op.result for op in self.terms), later, strict=True))
        for op in self.function:
            w.copy(op, copies)
        return [copies.get(x, x) for x in yielded(body)]

    def combine_all(self, w: Writer, totals: Sequence[Values]) -> Values:
        """Emit a balanced tree, whose rounding errors grow slowly. It keeps the totals' order."""
        if len(totals) == 1:
            return totals[0]
        half = len(totals) // 2
        return self.combine(w, *(self.combine_all(w, x) for x in (totals[:half], totals[half:])))


def has_folds(function: Operation) -> bool:
    return bool(find(function, schedule.TermOp))


def fold_of(loop: scf.ForOp) -> Fold | None:
    block, ops = loop.body.block, body_of(loop.body.block)
    terms = {op.total: op for op in select(ops, schedule.TermOp) if op.total.owner is block}
    if not terms or terms.keys() != {*block.args[1:]}:
        return None
    end = max(map(ops.index, terms.values())) + 1
    head, rest = [op for op in ops[:end] if op not in terms.values()], ops[end:]
    carried = {*terms, *(op.result for op in terms.values())}
    read = [*(x for op in head for x in inputs_of(op)), *(op.value for op in terms.values())]
    used = [*(x for op in rest for x in inputs_of(op)), *yielded(block)]
    constants = computation_of(used, lambda x: is_inside(x, loop) and x.owner in head)
    is_constant = all(is_pure(op) and block.args[0] not in op.operands for op in constants)
    accesses = [op for op in find(loop, Access) if op.array_type.space == Space.GLOBAL]
    only_reads = all(not op.writes and any(x.is_ancestor(op) for x in head) for op in accesses)
    if not (carried.isdisjoint(read) and is_constant and only_reads) or block.args[0] in used:
        return None
    return Fold(loop, head, [terms[x] for x in block.args[1:]], [*constants, *rest])
