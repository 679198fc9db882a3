"""Keep in a variable the element that one trip stores and the next one loads.

    for k in range(n):                        t = c[i]
        c[i] += a[i, k]                 ->    for k in range(n): t += a[i, k]
                                              c[i] = t

    for k in range(1, n):                     t = s[i, 0]
        s[i, k] = s[i, k - 1] + x[k]    ->    for k in range(1, n): t += x[k];  s[i, k] = t

The loop's trips then depend on each other only through its variables, which the scheduler follows.

Needs: a kernel that `weigh-launch` has marked, and removed checks. Leaves: the other accesses.
"""

from functools import partial

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.analyses.dependence import computation_of, is_inside
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.analyses.nests.legality import why_unschedulable
from pumice.passes.analyses.nests.nest import Nest, wants_schedule
from pumice.passes.base import KernelPass, assume
from pumice.passes.effects import can_speculate
from pumice.passes.remarks import remark
from pumice.passes.rewriting import body_of, carry_more, erase, find, replace, select, substitute


class CarryElements(KernelPass):
    name = "carry-elements"

    def run(self, context: Context, function: FuncOp) -> None:
        if not wants_schedule(function):
            return
        while _carry_one(context, function):
            pass


def _carry_one(context: Context, function: FuncOp) -> bool:
    pairs = [(x, *pair) for x in reversed(find(function, scf.ForOp)) for pair in _pairs(x)]
    if not pairs or why_unschedulable(context, nest := Nest(function)):
        return False
    for loop, load, store in pairs:
        if _reads_last_store(nest, loop, load, store) and _makes_a_trip(context, nest, loop):
            remark(context, load, "this element is kept in a variable from one trip to the next")
            _carry(loop, load, store)
            return True
    return False


def _pairs(loop: scf.ForOp) -> list[tuple[kernel.LoadOp, kernel.StoreOp]]:
    """Return each load that every trip makes, with the loop's only write to its array after it."""
    every = find(loop, kernel.IndexedAccess)
    plain = [
        x for x in select(body_of(loop.body.block), kernel.IndexedAccess) if not x.checked_axes
    ]
    return [
        (load, store)
        for at, store in enumerate(plain)
        if isinstance(store, kernel.StoreOp) and not is_inside(store.array, loop)
        if [x for x in every if x.writes and x.array is store.array] == [store]
        for load in select(plain[:at], kernel.LoadOp)
        if (load.array, load.field) == (store.array, store.field)
    ]


def _reads_last_store(
    nest: Nest, loop: scf.ForOp, load: kernel.LoadOp, store: kernel.StoreOp
) -> bool:
    expressions, counter = nest.bounds.expressions, loop.body.block.args[0]
    (atom,) = expressions.of(counter).atoms
    earlier = Polynomial.atom(atom) - expressions.of(loop.step)
    loaded, stored = ([expressions.of(x) for x in op.indices] for op in (load, store))
    others = {x for index in (*loaded, *stored) for x in index.atoms if x >= 0} - {atom}
    steps = computation_of((*load.indices, *store.indices), partial(is_inside, op=loop))
    is_steady = not any(is_inside(expressions.values[x], loop) for x in others)
    is_plain = all(map(can_speculate, steps)) and nest.dependences.on(
        loop.body.block.args[1:]
    ).isdisjoint((*load.indices, *store.indices))
    return is_steady and is_plain and loaded == [x.substitute(atom, earlier) for x in stored]


def _makes_a_trip(context: Context, nest: Nest, loop: scf.ForOp) -> bool:
    of = nest.bounds.expressions.of
    return assume(
        context, nest.function, nest.bounds.condition(loop, of(loop.ub) - of(loop.lb) - 1)
    )


def _carry(loop: scf.ForOp, load: kernel.LoadOp, store: kernel.StoreOp) -> None:
    w, body = Writer.before(loop), loop.body.block
    at_start: dict[SSAValue, SSAValue] = {body.args[0]: loop.lb}
    for op in computation_of(load.indices, partial(is_inside, op=loop)):
        w.copy(op, at_start)
    first = w.copy(load, at_start)
    is_one_element = load.indices == store.indices
    longer, (variable,) = carry_more(loop, first.results, store.values)
    replace(load, variable)
    if is_one_element and [x for x in _accesses(longer) if x.array is store.array] == [store]:
        store.operands = [*first.operands, longer.results[-1]]
        Writer.after(longer).place(store)
        _forward_earlier_store(first)


def _accesses(op: Operation) -> list[kernel.IndexedAccess]:
    return select([op, *find(op, kernel.IndexedAccess)], kernel.IndexedAccess)


def _forward_earlier_store(load: kernel.LoadOp) -> None:
    """Take the first value from a store such as `c[i] = 0`, which the later store replaces."""
    op = load.prev_op
    while op and not any(x.array is load.array for x in _accesses(op)):
        op = op.prev_op
    is_alike = isinstance(op, kernel.StoreOp) and (op.indices, op.field) == (
        load.indices,
        load.field,
    )
    if isinstance(op, kernel.StoreOp) and is_alike and not op.checked_axes:
        substitute(load.result, op.values[0])
        erase(load)
        erase(op)
