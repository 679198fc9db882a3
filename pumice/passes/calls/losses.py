"""Finds the calls that would cost far more than a call if they stayed out of line.

    for step in range(n):
        x = f(x, T)         # Inlined, all that `f` computes from `T` alone leaves the loop.

An argument is *fresh* if it differs between neighbouring threads, between the trips of the loop
around the call, and from the same argument of every other call. Work on the other arguments alone
can be hoisted, shared or kept scalar, but only in inlined code. Likewise, only inlined code lets
the analyses of ranges and of races see where an index or a condition comes from.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

from xdsl.dialects import arith, math, scf
from xdsl.ir import Operation, SSAValue

from pumice.dialects import collectives, kernel, low, tile
from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp
from pumice.dialects.types import is_integer
from pumice.passes.channels import CONTROL_FLOW, LOOPS, channels_of, controls_of
from pumice.passes.effects import is_removable, is_terminator
from pumice.passes.rewriting import blocks_of, find

_TOLERATED = 0.05
"""The part of a function's work that may be done in vain."""
_LONG = frozenset((*math.Math.operations, kernel.LibmOp, arith.DivfOp))
_LONG_COST = 20

CalleeOf = Callable[[Operation], FuncOp | None]


def _reached(seeds: Iterable[SSAValue]) -> set[SSAValue]:
    """Return the values that are computed from any of the seeds, and the seeds themselves."""
    pending = list(seeds)
    found = set(pending)
    while pending:
        for use in (value := pending.pop()).uses:
            op = use.operation
            op = op.parent_op() if is_terminator(op) else op
            assert op is not None
            following: Sequence[SSAValue] = op.results
            if type(op) in CONTROL_FLOW:
                is_control = value in controls_of(op)
                channels = (x for x in channels_of(op) if is_control or value in x.sources)
                following = [x for channel in channels for x in channel.values]
            pending += (x for x in following if x not in found)
            found.update(following)
    return found


def _lane_seeds(function: FuncOp) -> Iterable[SSAValue]:
    """Yield the values that surely differ between neighbouring threads."""
    if not function.is_kernel:
        yield from function.body.block.args
    last_axis = len(function.over) - 1 if function.over else 0
    for op in find(function, Operation):
        match op:
            case kernel.GlobalIdOp() if op.axis.data == last_axis:
                yield op.result
            case kernel.ThreadIdxOp() if op.axis.data == 0:
                yield op.result
            case collectives.LaneOp() | kernel.LocalOp() | low.AllocaOp():
                yield from op.results
            case tile.TileOp() | collectives.Combining():
                yield from (x for block in blocks_of(op) for x in block.args)


def _loop_around(op: Operation | None) -> Operation | None:
    while op is not None and type(op) not in LOOPS:
        op = op.parent_op()
    return op


def _value_numbers(function: FuncOp) -> dict[SSAValue, Hashable]:
    """Give one number to the values that `share-expressions` may find to be one."""
    numbers: dict[SSAValue, Hashable] = {}
    known: dict[Hashable, int] = {}
    for op in find(function, Operation):
        if is_removable(op) or type(op) is kernel.LoadOp:
            key = type(op), *op.properties.items(), *(numbers.get(x, x) for x in op.operands)
            number = known.setdefault(key, len(known))
            numbers.update((x, (number, x.index, x.type)) for x in op.results)
    return numbers


def _cost(
    function: FuncOp,
    fresh: tuple[bool, ...],
    callee_of: CalleeOf,
    known: dict[Hashable, tuple[int, int]],
) -> tuple[int, int]:
    """Return the cost of all of a function, and of its part that needs no fresh argument."""
    if (function, fresh) in known:
        return known[function, fresh]
    arguments = function.body.block.args
    varying = _reached(x for x, is_fresh in zip(arguments, fresh, strict=True) if is_fresh)
    stale = _reached(x for x, is_fresh in zip(arguments, fresh, strict=True) if not is_fresh)
    whole = wasted = 0
    for op in find(function, Operation):
        if type(op) is kernel.CallOp and (callee := callee_of(op)):
            flags = tuple(x in varying or x not in stale for x in op.operands)
            cost, part = _cost(callee, flags, callee_of, known)
        elif op.operands and op.results and not op.regions:
            cost = _LONG_COST if type(op) in _LONG else 1
            part = cost if op.results[0] in stale and op.results[0] not in varying else 0
        else:
            continue
        whole, wasted = whole + cost, wasted + part
    known[function, fresh] = whole, wasted
    return whole, wasted


def with_fresh_work(
    caller: FuncOp, callee: FuncOp, calls: Sequence[Operation], callee_of: CalleeOf
) -> list[Operation]:
    """Return those of the calls in which nearly all the work depends on a fresh argument."""
    by_lane, numbers = _reached(_lane_seeds(caller)), _value_numbers(caller)
    uses = Counter((n, numbers.get(x, x)) for call in calls for n, x in enumerate(call.operands))
    by_trip: dict[Operation | None, set[SSAValue]] = {None: by_lane}
    costs: dict[Hashable, tuple[int, int]] = {}
    found: list[Operation] = []
    for call in calls:
        if len(call.results) > 1 and not all(result.uses for result in call.results):
            continue  # Inlined, the work for an unused result is dead code.
        if (loop := _loop_around(call)) and loop not in by_trip:
            by_trip[loop] = _reached(x for block in blocks_of(loop) for x in block.args)
        fresh = tuple(
            x in by_lane and x in by_trip[loop] and uses[n, numbers.get(x, x)] == 1
            for n, x in enumerate(call.operands)
        )
        whole, wasted = _cost(callee, fresh, callee_of, costs)
        if any(fresh) and wasted <= _TOLERATED * whole:
            found.append(call)
    return found


def steers(calls: Sequence[Operation]) -> bool:
    """Return whether a result of the calls leads to an index, or an integer one to a branch."""
    results = [x for call in calls for x in call.results]
    from_any, from_integers = _reached(results), _reached(x for x in results if is_integer(x.type))
    for value in from_any:
        for op in (use.operation for use in value.uses):
            if isinstance(op, Access) and value in op.indices:
                return True
            is_control = type(op) in (scf.IfOp, scf.ForOp, scf.ConditionOp) and (
                value in controls_of(op) or (is_terminator(op) and value is op.operands[0])
            )
            if is_control and value in from_integers and _touches_memory(op):
                return True
    return False


def _touches_memory(op: Operation) -> bool:
    holder = op.parent_op() if is_terminator(op) else op
    return holder is not None and bool(find(holder, Access))
