"""Finds the updates that provably race, by naming two work items that both make them.

    best[0] = max(best[0], x[i])        items 0 and 1 race, if 2 <= size(0)
    if i == 0: best[0] *= 2             no two items are found
    n[0] += 1; out[i] = n[0]            item 0 reads what item 1 may or may not have added

An update is a store of something that depends on a load of the same element.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects import collectives, cuda, graphics, kernel
from pumice.dialects.access import QUIET, UPDATE
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space
from pumice.dialects.writer import constant_of
from pumice.language.stages import DRAWING
from pumice.passes.analyses.atomics import may_spin
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.analyses.likeness import is_same_element
from pumice.passes.analyses.updates import left_operands
from pumice.passes.analyses.witnesses import Axis, Needs, Symbols, Witness, all_of, not_negative
from pumice.passes.channels import CONTROL_FLOW, channels_of, controls_of
from pumice.passes.rewriting import defining_op, find, select
from pumice.plan.formulas import Formula, chain

_MAX_PERIODS = 4
_MAX_GUARDS = 2


@dataclass(frozen=True)
class Race:
    store: kernel.StoreOp
    load: kernel.LoadOp
    guard: Operation | None
    """The comparison of the old value with the new, in `if x > best[0]: best[0] = x`."""
    happens: Formula | None
    """The launch condition under which two items race, or `None` if they always do."""
    is_avoided: Formula | None
    """The negation of `happens`."""


@dataclass(frozen=True)
class _Pair:
    axis: Axis
    """The axis along which the two items differ."""
    items: tuple[Witness, Witness]


def has_work_items(function: FuncOp) -> bool:
    """Return whether a kernel is launched by size. Vertex and fragment stages do not count."""
    return function.over is not None and graphics.stage_of(function) not in DRAWING


def is_python_update(function: FuncOp, store: kernel.StoreOp) -> bool:
    """Return whether a store ends an augmented assignment, like `+=`, that must lose no update."""
    is_marked = UPDATE in store.attributes and store.array_type.space == Space.GLOBAL
    return is_marked and (function.over is not None or graphics.stage_of(function) in DRAWING)


def old_value(store: kernel.StoreOp) -> kernel.LoadOp | None:
    """Return the load of the left side of the `+=` that a store ends.

    The search takes left operands first, so it finds that load before any on the right side.
    """
    owners = (value.owner for value in left_operands(store.values[0]))
    loads = (op for op in owners if isinstance(op, kernel.LoadOp))
    return next((op for op in loads if is_same_element(op, store)), None)


def races(function: FuncOp) -> Iterator[Race]:
    stores = [
        op
        for op in find(function, kernel.StoreOp)
        if op.array_type.space != Space.LOCAL
        and not isinstance(op.array.owner, collectives.ClusterArrayOp)
        and any(type(use.operation) is kernel.LoadOp for use in op.array.uses)
    ]
    updates = {op for op in stores if is_python_update(function, op)}
    rivals = _rival_loads(updates)
    stores = [op for op in stores if op not in updates or rivals]
    if not stores or graphics.stage_of(function) in DRAWING:
        return
    if may_spin(function) or find(function, cuda.PtxOp):  # Either may be a lock.
        return
    symbols = Symbols()
    pairs = list(_candidate_pairs(function, symbols))
    rivals_by_place = cache(partial(_by_place, rivals))
    for store, pair in product(stores, pairs):
        first, second = pair.items
        is_shared = store.array_type.space == Space.SHARED
        if is_shared and pair.axis[0] is not kernel.ThreadIdxOp:
            continue
        if first.place(store) != second.place(store) or _has_negative_index(first, store):
            continue
        if store in updates:
            guard, loads = None, rivals_by_place(first)[first.place(store)]
        else:
            guard = _improvement_test(first, store)
            loads = _loads_behind(guard.results[0] if guard else store.values[0])
        # The test is taken to pass: if it ever does, the store races with the other items' loads.
        reached = store.parent_op() if guard else store
        assert reached is not None
        for load in loads:
            if any(item.place(load) != item.place(store) for item in pair.items):
                continue
            if _barrier_between(function, load, store, pair.axis):
                continue
            needs = all_of(
                *(item.exists() for item in pair.items),
                *(item.reaches(op) for item in pair.items for op in (load, reached)),
            )
            if needs is not None:
                yield Race(store, load, guard, *_conditions(symbols, needs))


def _rival_loads(updates: Collection[kernel.StoreOp]) -> list[kernel.LoadOp]:
    """Return the other loads from the arrays that `updates` change: those outside any `+=`.

    A quiet load proves nothing, since the program may not depend on it.
    """
    own = set(map(old_value, updates))
    users = (use.operation for array in {op.array for op in updates} for use in array.uses)
    loads = (x for x in select(users, kernel.LoadOp) if QUIET not in x.attributes)
    return [x for x in loads if x not in own and x.result.uses]


def _by_place(loads: Sequence[kernel.LoadOp], item: Witness) -> dict[Hashable, list[kernel.LoadOp]]:
    found = defaultdict[Hashable, list[kernel.LoadOp]](list)
    for load in loads:
        found[item.place(load)].append(load)
    return found


def _candidate_pairs(function: FuncOp, symbols: Symbols) -> Iterator[_Pair]:
    """Yield pairs of work items that are likely to race.

    These are neighbours, also just past a guard such as `i > 0`, and items a period apart.
    """
    axes: list[Axis] = [(kernel.GlobalIdOp, axis) for axis in range(len(function.domain))]
    if function.over is None:
        used = {0, *(op.axis.data for op in find(function, kernel.BlockIdxOp))}
        axes += [(kernel.ThreadIdxOp, n) for n, x in enumerate(function.block_shape or ()) if x > 1]
        axes += [(kernel.BlockIdxOp, axis) for axis in sorted(used)]
    partners = _colliding_ids(function, Witness(function, symbols, {}))
    neighbours = [(first, first + 1) for first in _starting_ids(function)]
    for axis, ids in product(axes, [*neighbours, *((0, other) for other in partners)]):
        first, second = (Witness(function, symbols, {axis: Polynomial.of(x)}) for x in ids)
        yield _Pair(axis, (first, second))


def _starting_ids(function: FuncOp) -> list[int]:
    """Return the ids at which to try neighbours: 0, 1, and the first past guards like `i > 5`."""
    limits = (constant_of(x) for op in find(function, arith.CmpiOp) for x in op.operands)
    passing = dict.fromkeys(int(limit) + 1 for limit in limits if limit and 0 < limit < 2**31)
    return [0, 1, *list(passing)[:_MAX_GUARDS]]


def _colliding_ids(function: FuncOp, first: Witness) -> list[Polynomial]:
    """Return ids that may collide with item 0 by `i % n`, `i & mask`, `i // n` or their lane."""
    found = [Polynomial.of(function.warp_size)] if find(function, collectives.LaneOp) else []
    for op in find(function, (kernel.Division, arith.AndIOp)):
        shift = {kernel.ModOp: 0, kernel.FloorDivOp: -1}.get(type(op), 1)
        other = first.value(op.operands[1]) + shift
        if not_negative(other - 2) is not None and (other.atoms or shift >= 0):
            found.append(other)
    return list(dict.fromkeys(found))[:_MAX_PERIODS]


def _has_negative_index(item: Witness, store: kernel.StoreOp) -> bool:
    return any(not index.atoms and index.constant < 0 for index in map(item.value, store.indices))


def _improvement_test(item: Witness, store: kernel.StoreOp) -> Operation | None:
    branch = store.parent_op()
    if not isinstance(branch, scf.IfOp) or store.parent_region() is not branch.regions[0]:
        return None
    test = defining_op(branch.operands[0], (arith.CmpiOp, arith.CmpfOp))
    if test is None or constant_of(store.values[0]) is not None:
        return None
    for old, new in test.operands[:], test.operands[::-1]:
        load = defining_op(old, kernel.LoadOp)
        if load and item.place(load) == item.place(store):
            return test if item.value(new) == item.value(store.values[0]) else None
    return None


def _loads_behind(value: SSAValue) -> list[kernel.LoadOp]:
    """Return the loads on which a value depends, through arithmetic, branches and loops."""
    values, seen = [value], {value}
    for current in values:
        owner = current.owner
        op = owner.parent_op() if isinstance(owner, Block) else owner
        sources: Sequence[SSAValue] = op.operands if op else ()
        if isinstance(op, CONTROL_FLOW):
            channels = (channel for channel in channels_of(op) if current in channel.values)
            sources = [x for channel in channels for x in channel.sources]
            sources += controls_of(op) if isinstance(op, scf.IfOp) else ()
        values += (x for x in dict.fromkeys(sources) if x not in seen)
        seen.update(sources)
    return [load for x in values if (load := defining_op(x, kernel.LoadOp))]


def _barrier_between(function: FuncOp, load: Operation, store: Operation, axis: Axis) -> bool:
    """Return whether a barrier that may order two items along `axis` lies between their accesses.

    All threads have then read before any writes, and they may well write the same value.
    """
    if axis[0] is kernel.GlobalIdOp:
        return False
    of_blocks = collectives.ClusterBarrierOp, collectives.GridBarrierOp
    barriers = collectives.BARRIERS if axis[0] is kernel.ThreadIdxOp else of_blocks
    ops = find(function, Operation)
    return bool(select(ops[ops.index(load) : ops.index(store)], barriers))


def _conditions(symbols: Symbols, needs: Needs) -> tuple[Formula | None, Formula | None]:
    """Return the formula for `needs` and its negation, or two `None`s if nothing is needed."""
    goals: dict[Polynomial, Polynomial] = {}
    for goal in sorted(needs or (), key=lambda goal: -goal.constant):
        goals[goal - goal.constant] = goal  # Of `1 <= n` and `2 <= n`, the second says it all.
    if not goals:
        return None, None
    return (
        chain("and", [symbols.inequality(goal) for goal in goals.values()]),
        chain("or", [symbols.inequality(-goal - 1) for goal in goals.values()]),
    )
