"""Give the work items that are away from the launch's edges a body with no guards or clamps.

    v = a[min(x + 1, w - 1)]    ->    if highest x of the group + 1 <= w - 1: v = a[x + 1]
                                      else: v = a[min(x + 1, w - 1)]

Neighbouring items there read neighbouring elements, so they share loads, and a CPU's vectors need
no masks or gathers. The items at the edges run one at a time. That would hold up the whole launch
if each had long loops, so a kernel is peeled only if its loops are those of a filter.

Needs: a kernel that `weigh-launch` has marked, and lowered arithmetic. Leaves: `schedule.span` for
`form-blocks`, and the mark `schedule.edge` on the original body.
"""

from dataclasses import dataclass
from functools import reduce

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntAttr, UnitAttr, i1, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.dependence import computation_of
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.analyses.nests.edges import Edges
from pumice.passes.analyses.nests.legality import why_unschedulable
from pumice.passes.analyses.nests.nest import Nest, is_rare, wants_schedule
from pumice.passes.analyses.nests.sites import Site, sites_of
from pumice.passes.base import KernelPass
from pumice.passes.channels import LOOPS
from pumice.passes.loops.fix_trips import FixTrips
from pumice.passes.optimize.tidy import tidy
from pumice.passes.remarks import remark
from pumice.passes.rewriting import find, ops_of, replace, select

_TESTS = (arith.CmpiOp, arith.MinSIOp, arith.MaxSIOp)


@dataclass(frozen=True)
class PeelEdges(KernelPass):
    name = "peel-edges"

    has_lanes: bool = False
    """Whether the target is a CPU, which gains when a clamp goes, but not from one guard."""

    def run(self, context: Context, function: FuncOp) -> None:
        if not wants_schedule(function) or not find(function, _TESTS):
            return
        nest = Nest(function)
        # The items at an edge would run their folds unscheduled.
        if nest.has_folds or why_unschedulable(context, nest):
            return
        if not self.has_lanes and not _has_reuse(sites_of(context, nest)):
            return
        edges = Edges(context, nest)
        if self.has_lanes and _is_one_guard(nest, edges):
            return
        loops = [x for x in select(nest.ops, LOOPS) if not (is_rare(x) or _is_fixed(x))]
        if (
            edges.interior.goals
            and not edges.interior.is_thin
            and edges.interior.loops.issuperset(loops)
        ):
            first = next(
                iter([*edges.interior.truths, *edges.interior.choices, *edges.interior.safe])
            )
            remark(context, first, "only the work items near the edges test this, and its like")
            _peel(nest, edges)
            tidy(context, function)
            FixTrips().run(context, function)  # for the windows that are no longer clipped


def _is_fixed(loop: Operation) -> bool:
    return isinstance(loop, scf.ForOp) and constant_of(loop.ub) is not None


def _is_one_guard(nest: Nest, edges: Edges) -> bool:
    users = (use.operation for op in edges.interior.truths for use in op.results[0].uses)
    has_clamps = edges.interior.choices or edges.interior.safe or select(users, arith.SelectOp)
    return not has_clamps and len(select(nest.ops, scf.IfOp)) <= 1


def _has_reuse(sites: list[Site]) -> bool:
    loads = [site for site in sites if site.op.reads]
    is_sliding = any(
        site.slopes[loop] in (site.slopes[x] for x in site.slopes if isinstance(x, int))
        for site in loads
        for loop in site.loops
        if site.slopes.get(loop)
    )
    return is_sliding or len({site.family for site in loads}) < len(loads)


def _peel(nest: Nest, edges: Edges) -> None:
    block, interior = nest.function.body.block, edges.interior
    body, w = ops_of(block), Writer(block, nest.function.location)
    goals = (goal + constant for goal, constant in interior.goals.items())
    is_inside = reduce(w.and_, (w.compare("sge", _least(w, nest, edges, x), 0) for x in goals))

    def move(w: Writer) -> None:
        for op in body:
            w.place(op)

    def copy(w: Writer) -> None:
        copies: dict[SSAValue, SSAValue] = {}
        for op in body:
            w.copy(op, copies)

    inner = w.branch(is_inside, move)
    w.branch(w.not_(is_inside), copy).attributes[schedule.EDGE] = UnitAttr()
    for op in find(inner, Operation):
        if op in interior.truths:
            replace(op, Writer.before(op).constant(interior.truths[op], i1))
        elif op in interior.choices:
            replace(op, op.operands[interior.choices[op]])
        elif isinstance(op, kernel.IndexedAccess):
            op.mark_safe(interior.safe.get(op, ()))


def _least(w: Writer, nest: Nest, edges: Edges, goal: Polynomial) -> SSAValue:
    """Emit the least value of a goal among the work items that run together."""
    expressions, copies = nest.bounds.expressions, dict[SSAValue, SSAValue]()

    def emit(atom: int, factor: int) -> SSAValue:
        if atom < 0:
            return w.launch_value(expressions.formulas[atom])
        if (axis := edges.axis_of(atom)) is not None:
            return w.insert(schedule.SpanOp, (), [i64] * 2, axis=IntAttr(axis)).results[factor < 0]
        for op in computation_of([expressions.values[atom]], lambda _: True):
            w.copy(op, copies)
        return w.resize(copies[expressions.values[atom]], i64)

    terms = (
        reduce(w.multiply, (emit(atom, factor) for atom in monomial), w.constant(factor, i64))
        for monomial, factor in goal.terms.items()
    )
    return reduce(w.add, terms)
