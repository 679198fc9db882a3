"""Refuse an update that two work items provably race at, and name the atomic that would serve.

    best[0] = max(best[0], x[i])    ->    error: use `pm.atomic.max`

If the race depends on the launch (there is none with one work item, for example), the compiled
variant requires a launch that has no race.

Needs: the source's own accesses, and the form of the launch. Leaves: the operations as they are.
"""

from collections.abc import Callable

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.access import atomic_problem
from pumice.dialects.function import FuncOp, array_name
from pumice.dialects.writer import predicate_of
from pumice.language.errors import CompileError, Diagnostic
from pumice.passes.analyses.integers.conditions import choice_of
from pumice.passes.analyses.races import Race, has_work_items, is_python_update, races
from pumice.passes.base import KernelPass, assume
from pumice.passes.finding import finding, note
from pumice.passes.rewriting import defining_op

_ATOMICS: dict[type[Operation], str] = {
    **dict.fromkeys((arith.AddiOp, arith.AddfOp), "add"),
    **dict.fromkeys((arith.SubiOp, arith.SubfOp), "sub"),
    **dict.fromkeys((arith.MaxSIOp, arith.MaxUIOp, arith.MaxnumfOp), "max"),
    **dict.fromkeys((arith.MinSIOp, arith.MinUIOp, arith.MinnumfOp), "min"),
    arith.AndIOp: "and_",
    arith.OrIOp: "or_",
    arith.XOrIOp: "xor",
}
_OPERATORS = {"add": "+=", "sub": "-=", "and_": "&=", "or_": "|=", "xor": "^="}
_CASTS = (
    *(arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp, arith.ExtFOp, arith.TruncFOp),
    *(arith.SIToFPOp, arith.UIToFPOp, kernel.ToIntOp),
)


class RefuseRaces(KernelPass):
    name = "refuse-races"

    def run(self, context: Context, function: FuncOp) -> None:
        findings: dict[object, Diagnostic] = {}
        for race in races(function):
            place = race.store.location
            if place not in findings and _happens(context, function, race):
                findings[place] = _describe(function, race)
        if findings:
            raise CompileError(findings.values())


def _happens(context: Context, function: FuncOp, race: Race) -> bool:
    if race.happens is None or race.is_avoided is None:
        return True
    if assume(context, function, race.is_avoided):
        return False
    if assume(context, function, race.happens):
        return True
    # Two refusals: this variant is meant to assume nothing. It must still not run with a race.
    function.lacking = [x for x in function.lacking if x not in (race.happens, race.is_avoided)]
    function.record(race.is_avoided, True)
    return False


def _describe(function: FuncOp, race: Race) -> Diagnostic:
    if is_python_update(function, race.store):
        return _describe_read(race)
    store, atomic = race.store, _atomic_for(race)
    who = "work items" if function.over else "blocks" if function.tiles else "threads"
    message = f"several {who} update one element of {array_name(store.array)} here, and so race"
    help = f"use `pm.atomic.{atomic}`" if atomic else "use a loop of `pm.atomic.compare_exchange`"
    if atomic_problem("add", store.dtype):
        help += ", on an array of a wider type"
    if atomic in _OPERATORS and has_work_items(function):
        help += f", or write the update with `{_OPERATORS[atomic]}`"
    read = note(race.load.result, "the old value is read here")
    return finding(store, "racing-update", message, help, read)


def _describe_read(race: Race) -> Diagnostic:
    name = array_name(race.store.array)
    message = f"several work items update one element of {name} here, while others read it"
    help = "read it in a later launch, or use the old value that `pm.atomic.add` returns"
    read = note(race.load.result, "it is read here")
    return finding(race.store, "racing-update", message, help, read)


def _atomic_for(race: Race) -> str | None:
    """Return the name of the function in `pm.atomic` that does what a racing update intends."""
    old = race.load.result
    if race.guard:
        return _min_or_max(race.guard, old, keeps_old=False)
    new = _uncast(race.store.values[0])
    if choice := choice_of(new):
        test, then, otherwise = map(_uncast, choice)
        while either := defining_op(test, arith.OrIOp):  # NumPy's also looks for a NaN.
            test = either.operands[0]
        is_kept = _is_old(then, race), _is_old(otherwise, race)
        comparison = defining_op(test, (arith.CmpiOp, arith.CmpfOp))
        if comparison and any(is_kept):
            compared = (x for x in comparison.operands if _is_old(_uncast(x), race))
            return _min_or_max(comparison, next(compared, None), keeps_old=is_kept[0])
        return None
    loop = defining_op(new, scf.ForOp)  # as in a total that starts from the old value
    if loop and (end := loop.body.block.last_op):
        position = loop.results.index(new)
        carried = loop.body.block.args[1 + position]
        return _operation_on(end.operands[position], lambda x: x is carried)
    return _operation_on(new, lambda x: _is_old(x, race))


def _operation_on(new: SSAValue, is_old: Callable[[SSAValue], bool]) -> str | None:
    """Return the name of the atomic that computes `new` from the old value, if there is one.

    There is one for `old + x`, `x + old` and `old + x + y`, but none for `2 * old + x`.
    """
    op = new.owner
    if not isinstance(op, Operation) or not (atomic := _ATOMICS.get(type(op))):
        return None
    sides = map(_uncast, op.operands[:1] if atomic == "sub" else op.operands)
    return atomic if any(is_old(x) or _operation_on(x, is_old) == atomic for x in sides) else None


def _is_old(value: SSAValue, race: Race) -> bool:
    load = defining_op(value, kernel.LoadOp)
    return load is not None and load.array is race.store.array


def _min_or_max(comparison: Operation, old: SSAValue | None, keeps_old: bool) -> str | None:
    """Return "max" or "min" for an update that a comparison with the old value decides.

    `keeps_old` says whether the old value stays when the comparison holds.
    """
    order = predicate_of(comparison)[-2:]
    if old is None or order[0] not in "lg":
        return None
    is_old_larger = (order[0] == "g") == (comparison.operands[0] is old)
    return "max" if is_old_larger == keeps_old else "min"


def _uncast(value: SSAValue) -> SSAValue:
    while cast := defining_op(value, _CASTS):
        value = cast.operands[0]
    return value
