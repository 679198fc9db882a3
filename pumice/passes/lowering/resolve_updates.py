"""Make `a[...] += x` lose no update in a launch by size, and likewise `-=`, `&=`, `|=` and `^=`.

    c[i] += x           ->    c[i] = c[i] + x            (no two work items meet)
    bins[b[i]] += 1     ->    atomic.add(bins, b[i], 1)
    counts[0] += 0.5    ->    a loop of compare-and-swap  (no atomic rounds as this does)

Needs: assumed bounds. Leaves: no store that is marked `update`.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import combinations

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import StringAttr, UnitAttr, f32, f64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.access import UPDATE
from pumice.dialects.function import FuncOp
from pumice.dialects.types import INTEGERS, bit_width, is_integer
from pumice.dialects.writer import Writer
from pumice.passes.analyses.integers.bounds import Bounds
from pumice.passes.analyses.integers.launch import formula_of
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.analyses.meetings import Meetings
from pumice.passes.analyses.overlap import are_disjoint, has_distinct_elements
from pumice.passes.analyses.races import has_work_items, is_python_update, old_value
from pumice.passes.analyses.updates import update_steps
from pumice.passes.base import KernelPass, assume
from pumice.passes.effects import is_pure
from pumice.passes.remarks import remark
from pumice.passes.rewriting import defining_op, erase, find
from pumice.plan.formulas import Formula

_KINDS: dict[type[Operation], str] = {
    arith.AddiOp: "add",
    arith.AddfOp: "add",
    arith.SubiOp: "sub",
    arith.SubfOp: "sub",
    arith.AndIOp: "and",
    arith.OrIOp: "or",
    arith.XOrIOp: "xor",
}
_WIDENINGS = (arith.ExtSIOp, arith.ExtUIOp, arith.ExtFOp)


class ResolveUpdates(KernelPass):
    name = "resolve-updates"

    def run(self, context: Context, function: FuncOp) -> None:
        marked = [op for op in find(function, kernel.StoreOp) if UPDATE in op.attributes]
        updates = [op for op in marked if is_python_update(function, op)]
        contended = _contended(context, function, updates) if updates else []
        for op in marked:
            del op.attributes[UPDATE]
        for op in contended:
            _make_atomic(context, op)


def _contended(
    context: Context, function: FuncOp, updates: Sequence[kernel.StoreOp]
) -> list[kernel.StoreOp]:
    """Return the updates at which a work item may meet another item's update or atomic."""
    if not has_work_items(function):  # Any two fragments or vertices of a draw may meet.
        return list(updates)
    meets = partial(assume, context, function)
    for factor in _scalar_factors(function, updates):
        meets(factor.at_least(0))
    meetings = Meetings(Bounds(Ranges(function)), meets)
    arguments = function.body.block.args
    atomics = [op for op in find(function, kernel.AtomicOp) if op.writes and op.array in arguments]
    groups: dict[tuple[str, str], list[kernel.IndexedAccess]] = defaultdict(list)
    for op in (*updates, *atomics):
        groups[function.name_of(op.array), op.word("field")].append(op)

    places = {op: (function.name_of(op.array), op.word("field")) for op in updates}
    plain = [
        (name, field)
        for name, field in dict.fromkeys(places.values())
        if not meetings.may_meet(groups[name, field])
    ]
    private = {name for name, _ in plain if has_distinct_elements(function, name, meets)}
    for first, second in combinations(dict.fromkeys(name for name, _ in groups), 2):
        if private & {first, second} and not are_disjoint(function, first, second, meets):
            private -= {first, second}
    found = [op for op in updates if places[op] not in plain or places[op][0] not in private]
    return [] if found and all(map(meetings.is_single, range(len(function.domain)))) else found


def _scalar_factors(function: FuncOp, updates: Sequence[kernel.StoreOp]) -> list[Formula]:
    """Return the scalar arguments by which the updates' indices are multiplied.

    The caller asks for their signs, since `assume-bounds` does so only for the 64-bit ones.
    """
    values, found = [index for op in updates for index in op.indices], list[Formula]()
    for value in values:
        if isinstance(op := value.owner, Operation) and is_pure(op):
            values += (x for x in op.operands if x not in values)
            for operand in op.operands if isinstance(op, arith.MuliOp) else ():
                cast = defining_op(operand, (arith.TruncIOp, arith.ExtSIOp))
                formula = formula_of(function, cast.operands[0] if cast else operand)
                found += [formula] if formula and formula.head == "scalar" else []
    return found


def _make_atomic(context: Context, store: kernel.StoreOp) -> None:
    if (load := old_value(store)) is None:
        return  # as in `a[j] &= 0`, which has become a plain store
    steps, w = update_steps(load.result, store.values[0]), Writer.before(store)
    if steps:
        said = "this update is atomic, since two work items may meet here"
        remark(context, store, said, "an index that only one item can have would keep it plain")
        _write_atomic(w, store, load, steps)
    erase(store)
    for op in (*reversed(steps), load):
        # The atomic checks the same index, but with no steps the load must.
        if not op.results[0].uses and steps:
            erase(op)


def _write_atomic(
    w: Writer, store: kernel.StoreOp, load: kernel.LoadOp, steps: Sequence[Operation]
) -> None:
    type = load.result.type
    # A wider right side gives the steps: widen the old value, operate, and narrow the result.
    is_widened = (
        len(steps) == 3
        and isinstance(steps[0], _WIDENINGS)
        and isinstance(steps[2], arith.TruncIOp | arith.TruncFOp)
    )
    operation = steps[is_widened]
    old = steps[0].results[0] if is_widened else load.result
    kind = _KINDS.get(operation.__class__) if is_widened or len(steps) == 1 else None
    if kind is None or operation.operands[0] is not old or operation.operands[1] is old:
        _compare_and_swap_loop(w, store, load, steps)
        return
    amount = operation.operands[1]
    if not is_widened:
        _atomic(w, store, kind, amount)
    elif is_integer(type):  # The low bits of the result depend on the low bits alone.
        _atomic(w, store, kind, w.resize(amount, type))
    elif (type, amount.type) == (f32, f64):
        # The sum of two float32s rounds to the same, whether or not it passes through float64.
        narrow = w.convert(arith.TruncFOp, amount, f32)

        def add(w: Writer) -> None:
            _atomic(w, store, kind, narrow)

        is_exact = w.compare("oeq", w.convert(arith.ExtFOp, narrow, f64), amount)
        w.branch(is_exact, add, lambda w: _compare_and_swap_loop(w, store, load, steps))
    else:
        _compare_and_swap_loop(w, store, load, steps)


def _atomic(w: Writer, store: kernel.StoreOp, kind: str, *values: SSAValue) -> SSAValue:
    """Emit an atomic access to the element that `store` writes, and return the old value."""
    operands, types = [store.array, *store.indices, *values], [store.values[0].type]
    op = w.insert(kernel.AtomicOp, operands, types, (), kind=StringAttr(kind), **store.properties)
    op.attributes = {**store.attributes, UPDATE: UnitAttr()}
    return op.results[0]


def _compare_and_swap_loop(
    w: Writer, store: kernel.StoreOp, load: kernel.LoadOp, steps: Sequence[Operation]
) -> None:
    """Emit a compare-and-swap loop that repeats `steps` until no other item has intervened."""

    def differ(w: Writer, *pair: SSAValue) -> SSAValue:
        if not is_integer(pair[0].type):  # A NaN is not equal to itself, but its bits are.
            bits = INTEGERS[bit_width(pair[0].type)]
            pair = tuple(w.convert(arith.BitcastOp, x, bits) for x in pair)
        return w.compare("ne", *pair)

    def attempt(w: Writer, old: SSAValue) -> list[SSAValue]:
        copies: dict[SSAValue, SSAValue] = {load.result: old}
        for op in steps:
            w.copy(op, copies)
        new = copies[store.values[0]]
        (seen,) = w.branch(
            differ(w, new, old),
            lambda w: [_atomic(w, store, "compare_exchange", old, new)],
            lambda _: [old],
        ).results
        return [differ(w, seen, old), seen]

    w.repeat([_atomic(w, store, "load")], attempt, lambda _, seen: [seen])
