"""Compute each expression once (common subexpression elimination).

    x = a[i + 1] * a[i + 1]    ->    v = a[i + 1];  x = v * v

A load is shared only while nothing that may overlap it has been written and no barrier passed.
Operations with regions are never merged.

Needs: nothing. Leaves: no two equal operations of which one dominates the other.
"""

from collections import Counter
from collections.abc import Container, Hashable

from xdsl.context import Context
from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp
from pumice.passes.base import KernelPass
from pumice.passes.channels import CONTROL_FLOW, LOOPS
from pumice.passes.effects import EVERYTHING, alias_class, is_pure, written
from pumice.passes.rewriting import blocks_of, ops_of, replace


class ShareExpressions(KernelPass):
    name = "share-expressions"
    takes_functions = True

    def run(self, context: Context, function: FuncOp) -> None:
        share_expressions(function)


def share_expressions(function: FuncOp, steady: Container[SSAValue] = ()) -> None:
    """`steady` are the arrays that nothing writes during the launch."""
    known: dict[Hashable, Operation] = {}
    writes: Counter[Hashable] = Counter()

    def identity(op: Operation) -> Hashable | None:
        if is_pure(op):
            memory = None
        elif isinstance(op, Access) and not op.writes and not op.atomic_kind:
            memory = op.array in steady or (writes[EVERYTHING], writes[alias_class(op.array)])
        else:
            return None
        properties = *op.properties.items(), *op.attributes.items()
        return type(op), *op.operands, *[x.type for x in op.results], properties, memory

    def visit(block: Block) -> None:
        outer = len(known)
        for op in ops_of(block):
            if (key := identity(op)) is not None:
                if (earlier := known.setdefault(key, op)) is not op:
                    replace(op, *earlier.results)
                continue
            # A later trip of a loop sees every write in it, even one that stands further down.
            if type(op) in LOOPS or type(op) not in CONTROL_FLOW:
                writes.update(written(op))
            for inner in blocks_of(op):
                visit(inner)
        while len(known) > outer:
            known.popitem()

    visit(function.body.block)
