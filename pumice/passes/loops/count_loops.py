"""Turn a `while` that counts up to a bound into a counted loop with an exit.

    while not done and k < n:              for k in range(k, n):
        done = a[k] == x;  k += 1    ->        if not done: done = a[k] == x
                                               exit if done

The front end writes a `for` with a `break` or a `return` in that way. The trips after the exit
change nothing, so every other pass may treat the result as a plain `scf.for`. Only loops that
access memory are changed, since no schedule helps the others.

Needs: a launch by size, and folded branches. Leaves: `schedule.exit`, for `lower-exits`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i1, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.atomics import may_spin
from pumice.passes.analyses.dependence import is_inside
from pumice.passes.analyses.integers.conditions import implied
from pumice.passes.analyses.nests.nest import is_nest, touches_memory
from pumice.passes.base import KernelPass
from pumice.passes.effects import is_pure, is_terminator
from pumice.passes.optimize.tidy import tidy
from pumice.passes.rewriting import blocks_of, body_of, defining_op, find, inline, replace, yielded


@dataclass(frozen=True)
class _Count:
    position: int
    """Of the counter, among the loop's variables."""
    test: SSAValue
    """The comparison `counter < stop`."""
    stop: SSAValue


class CountLoops(KernelPass):
    name = "count-loops"

    def run(self, context: Context, function: FuncOp) -> None:
        if not is_nest(function) or may_spin(function):
            return
        for loop in reversed(find(function, scf.WhileOp)):  # inner loops first
            if touches_memory(loop) and (count := _count_of(loop)):
                _rewrite(loop, count)
        if find(function, schedule.ExitOp):
            tidy(context, function)


def _count_of(loop: scf.WhileOp) -> _Count | None:
    before, after = blocks_of(loop)
    going, *passed = yielded(before)
    if not {*passed} <= {*before.args}:
        return None
    for predicate, counter, stop in implied(going, True):
        if predicate != "slt" or counter not in passed or is_inside(stop, loop):
            continue
        position, own = before.args.index(counter), after.args[passed.index(counter)]
        step = defining_op(yielded(after)[position], arith.AddiOp)
        if not step or step.lhs is not own or constant_of(step.rhs) != 1:
            continue
        tests = (x.result for x in find(loop, arith.CmpiOp) if _is_below(x, counter, stop))
        if counter.type == i64 and (test := next(tests, None)) and _is_idle_without(loop, test):
            return _Count(position, test, stop)
    return None


def _is_below(op: arith.CmpiOp, counter: SSAValue, stop: SSAValue) -> bool:
    return list(implied(op.result, True)) == [("slt", counter, stop)]


def _is_idle_without(loop: scf.WhileOp, test: SSAValue) -> bool:
    """Return whether the loop's condition has no effect, and cannot fault, once `test` is false."""
    for op in body_of(loop.before_region.block):
        is_guarded = isinstance(op, scf.IfOp) and op.cond is test
        arms = op.regions[1:] if is_guarded else op.regions
        reached = [inner for arm in arms for inner in arm.walk()] if op.regions else [op]
        if not all(is_pure(x) or is_terminator(x) or type(x) is scf.IfOp for x in reached):
            return False
    return True


def _flag_of(loop: scf.WhileOp, count: _Count) -> int | None:
    """Return the position of `done`, if the condition is just `not done and counter < stop`."""
    before = loop.before_region.block
    both = defining_op(yielded(before)[0], arith.AndIOp)
    others = [x for x in both.operands if x is not count.test] if both else []
    negation = defining_op(others[0], arith.XOrIOp) if len(others) == 1 else None
    is_flag = negation and constant_of(negation.rhs) == 1 and negation.lhs in before.args
    is_alone = all(map(is_pure, body_of(before)))
    return before.args.index(negation.lhs) if negation and is_flag and is_alone else None


def _rewrite(loop: scf.WhileOp, count: _Count) -> None:
    """The counter's variable changes only at the exit, to the value that the `while` leaves."""
    w, (before, after), at = Writer.before(loop), blocks_of(loop), count.position
    flag, start, initial = _flag_of(loop, count), loop.operands[at], list(loop.operands)
    initial[at] = w.apply(arith.MaxSIOp, start, count.stop)
    if flag is None:
        initial.append(w.constant(False, i1))
    else:
        initial[at] = w.select(initial[flag], start, initial[at])
    done = len(initial) - 1 if flag is None else flag
    passed = [before.args.index(x) for x in yielded(before)[1:]]
    _replace_test(count.test)

    def trip(w: Writer, counter: SSAValue, *state: SSAValue) -> Sequence[SSAValue]:
        variables = [*state[:at], counter, *state[at + 1 : len(before.args)]]

        def until_break(w: Writer) -> list[SSAValue]:
            following = inline(w, after, [variables[n] for n in passed])
            following[at] = w.select(following[done], following[at], state[at])
            return following

        def go_on(w: Writer) -> list[SSAValue]:
            following = inline(w, after, [variables[n] for n in passed])
            return [*following[:at], state[at], *following[at + 1 :], state[done]]

        def test(w: Writer) -> Sequence[SSAValue]:
            going = inline(w, before, variables)[0]
            return w.branch(going, go_on, lambda w: [*variables, w.constant(True, i1)]).results

        taken = test if flag is None else until_break
        results = w.branch(w.not_(state[done]), taken, lambda _: state).results
        w.insert(schedule.ExitOp, [results[done]])
        return results

    counted = w.loop((start, count.stop, 1), trip, *initial)
    counted.body.block.args[0].name_hint = after.args[passed.index(at)].name_hint
    replace(loop, *(counted.results[n] for n in passed))


def _replace_test(test: SSAValue) -> None:
    assert isinstance(test.owner, Operation)
    replace(test.owner, Writer.before(test.owner).constant(True, i1))
