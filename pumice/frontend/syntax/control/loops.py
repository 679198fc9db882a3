"""Translates `for` and `while`: as an `scf` loop, unrolled, or by inlining a generator."""

import ast
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress

from xdsl.ir import SSAValue

from pumice.frontend.syntax.analyses.liveness import (
    YIELD,
    bound_names,
    changed_names,
    defined_names,
    has_jump,
    may_leave,
)
from pumice.frontend.syntax.assignments import Assignments
from pumice.frontend.syntax.control.jumps import Flow, Jumps
from pumice.frontend.syntax.frames import Consumer
from pumice.frontend.syntax.loop_types import write_settled
from pumice.frontend.values import sequences
from pumice.frontend.values.compound.aggregates import Aggregate
from pumice.frontend.values.compound.iterators import GeneratorCall
from pumice.frontend.values.control.loops import Loop
from pumice.frontend.values.control.scope import Foreign, Hidden, Raised, content_of
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.layouts import NOTHING
from pumice.frontend.values.scalars.arithmetic import operate
from pumice.frontend.values.scalars.conversions import adopt, as_number, negate
from pumice.frontend.values.scalars.value import Truth, Value
from pumice.frontend.values.sequences import MAX_COPIES, MAX_UNROLLED
from pumice.language.signature import INT

_Write = Callable[[Sequence[ast.stmt]], None]


class Loops:
    """Translates the loops of one frame. `block` and `body` are those of its `Statements`."""

    def __init__(self, flow: Flow, assignments: Assignments, block: _Write, body: _Write) -> None:
        self.frame, self.t, self.scope = flow.frame, flow.t, flow.scope
        self.flow, self.block, self.body = flow, block, body
        self.evaluate, self._assign = assignments.evaluate, assignments.assign
        self.liveness = flow.frame.function.summary.liveness

    def while_(self, node: ast.While) -> None:
        def test() -> Truth:
            with self.frame.at(node), suppress(Raised):
                return self.evaluate.condition(node.test)
            return False

        self._while(node, test, lambda: self.body(node.body))

    def for_(self, node: ast.For) -> None:
        t, scope, calls = self.t, self.scope, self.evaluate.calls
        iterable, consumer = self.evaluate(node.iter), self._consumer_in(node)
        with self.frame.at(node.iter):
            iterable = calls.iterable(iterable)
        unrolls = consumer is not None and consumer.unrolls
        if isinstance(iterable, GeneratorCall):
            self._over_generator(node, iterable, unrolls)
            return
        if (items := sequences.unrolled(t, iterable, must=unrolls)) is not None:
            self._unrolled(node, items)
            return
        trips = sequences.for_loop(t, iterable)

        def trip(counter: Value) -> None:
            self._assign(node.target, trips.item(counter))
            self.body(node.body)

        if not has_jump(node.body, ast.Break) and not self._may_leave(node):
            bounds = [adopt(t, bound, INT) for bound in (trips.start, trips.stop, trips.step)]

            def write(loop: Loop) -> None:
                with loop.counted_body() as counter:
                    scope.set_flags()
                    trip(counter)
                    self.flow.merge_jumped()

            self._finish(node, self._loop(node, write, [], bounds), trips.never_empty)
            return

        # `scf.for` cannot end early.
        def counted_trip() -> None:
            counter = scope[node]
            scope[node] = operate(t, "add", counter, trips.step)
            trip(counter)

        scope[node] = trips.start
        self._while(
            node,
            lambda: operate(t, "less", scope[node], trips.stop),
            counted_trip,
            trips.never_empty,
        )

    def _consumer_in(self, node: ast.For | ast.While) -> Consumer | None:
        """Return what runs at the `yield`s in a loop's body, if it has any."""
        consumer = self.frame.consumer
        return consumer if consumer and YIELD in bound_names(node.body) else None

    def _may_leave(self, node: ast.For | ast.While) -> bool:
        """Return whether a trip may end the function, as a consumer's `break` ends a generator."""
        consumer = self._consumer_in(node)
        return may_leave(node.body, self.frame.raise_leaves) or bool(consumer and consumer.may_stop)

    def _over_generator(self, node: ast.For, call: GeneratorCall, unrolls: bool) -> None:
        """Inline a generator, with the loop's body at each `yield`."""
        scope, flow, leaves = self.scope, self.flow, self._may_leave(node)
        may_stop = leaves or has_jump(node.body, ast.Break)
        keys = self._carried(node)
        keys += [Hidden.BREAKING] if may_stop and node.orelse else []
        keys += [Hidden.RETURNING, Hidden.RETURNED] if leaves else []

        def receive(item: Traced) -> Truth:
            scope.set_flags()
            before = scope.bindings.copy()
            self._assign(node.target, item)
            self.body(node.body)
            flow.merge_jumped()
            flow.mark_missing_at_jumps(jumps.continues)
            jumps.continues.clear()
            after = scope.bindings
            kept = (*keys, *(x.key for x in scope.cells if x.scope is scope))
            scope.bindings = before | {key: after[key] for key in kept if key in after}
            return after[Hidden.BREAKING]

        variables = [x if isinstance(x, Foreign) else Foreign(scope, x) for x in keys]
        flow.loops.append(jumps := Jumps())
        with self.frame.at(node.iter):
            ends = self.evaluate.calls.consume(
                call, Consumer(receive, variables, may_stop, unrolls)
            )
        flow.loops.pop()
        flow.mark_missing_at_jumps(jumps.breaks)
        self._finish(node, jumps, never_empty=False, is_endless=not ends)

    def _while(
        self,
        node: ast.For | ast.While,
        test: Callable[[], Traced],
        body: Callable[[], None],
        never_empty: bool = False,
    ) -> None:
        scope, results = self.scope, []

        def write(loop: Loop) -> None:
            with loop.test():
                going = self.evaluate.either(
                    negate(self.t, scope[Hidden.BREAKING]), lambda: record(test()), bool
                )
            with loop.body_while(as_number(self.t, going)):
                scope.set_flags()
                if results[-1] is not False:
                    body()
                self.flow.merge_jumped()

        def record(result: Traced) -> Traced:
            results.append(result)
            return result

        returns = self._may_leave(node)
        hidden: list[Hashable] = [node] if isinstance(node, ast.For) else []
        hidden += [Hidden.BREAKING] if returns or has_jump(node.body, ast.Break) else []
        hidden += [Hidden.RETURNING, Hidden.RETURNED] if returns else []
        jumps = self._loop(node, write, hidden, [])
        self._finish(node, jumps, never_empty, is_endless=results[-1] is True)

    def _carried(self, node: ast.For | ast.While) -> list[Hashable]:
        """Return the variables that a loop may bind, and that someone may then read."""
        head = node.target if isinstance(node, ast.For) else node.test
        live = self.liveness.in_loop[node]
        if self.liveness.read_by_closures:
            # Each trip makes its own functions, which its other functions may call.
            live -= {x for x in defined_names([head, *node.body]) if self.scope[x] is NOTHING}
        changed = (
            x for x in changed_names(node.body) if isinstance(content_of(self.scope[x]), Aggregate)
        )
        names = dict.fromkeys((*bound_names([head, *node.body]), *changed))
        keys: list[Hashable] = []
        for name in names:
            if name == YIELD:
                keys += self.scope.borrowed
            elif name in live or name in self.scope.nonlocals:
                keys.append(self.scope.nonlocals.get(name, name))
        return keys

    def _loop(
        self,
        node: ast.For | ast.While,
        write: Callable[[Loop], None],
        hidden: list[Hashable],
        bounds: list[SSAValue],
    ) -> Jumps:
        """Write a loop that carries the `hidden` variables, and the live ones that it may bind."""
        keys = [*self._carried(node), *hidden]
        passes: list[Jumps] = []

        def write_pass(loop: Loop) -> None:
            self.flow.loops.append(Jumps())
            write(loop)
            passes.append(jumps := self.flow.loops.pop())
            if self.scope[Hidden.SKIPPING] is not True:
                jumps.continues.append(self.scope.bound())

        write_settled(self.frame, node, keys, write_pass).close(*bounds)
        return passes[-1]

    def _unrolled(self, node: ast.For, items: Sequence[Traced]) -> None:
        if len(items) > MAX_UNROLLED:
            message = f"this would unroll {len(items)} trips, and the limit is {MAX_UNROLLED}"
            raise self.t.error("too-large", message, "loop over `pm.constant(...)` of the items")
        translation = self.frame.translation
        around, translation.copies = translation.copies, translation.copies * len(items)
        if translation.copies > MAX_COPIES:
            message = (
                f"with the loops around it, this would unroll {translation.copies} trips, "
                f"and the limit is {MAX_COPIES}"
            )
            raise self.t.error("too-large", message, "loop over `pm.constant(...)` of the items")
        translation.most_copies = max(translation.most_copies, translation.copies)
        self.flow.loops.append(jumps := Jumps())
        for item in items:

            def trip(item: Traced = item) -> None:
                self._assign(node.target, item)
                self.body(node.body)
                if jumps.continues:
                    self.flow.merge_jumped()
                self.flow.mark_missing_at_jumps(jumps.continues)
                jumps.continues.clear()

            self.flow.unless(Hidden.BREAKING, trip, self.liveness.in_loop[node])
        self.flow.loops.pop()
        translation.copies = around
        self.flow.merge_jumped()
        self.flow.mark_missing_at_jumps(jumps.breaks)
        self._finish(node, jumps, never_empty=False)

    def _finish(
        self, node: ast.For | ast.While, jumps: Jumps, never_empty: bool, is_endless: bool = False
    ) -> None:
        """After a loop, mark what it has surely bound, pass on a `return`, and write its `else`."""
        scope = self.scope
        broke, returning = scope[Hidden.BREAKING], scope[Hidden.RETURNING]
        if is_endless and not jumps.breaks:
            returning = True
        self.flow.leave(returning)
        # The paths that have left this function go on to read the variables of other functions.
        everything = set(scope.save() if returning is False else scope.bindings)
        at_breaks = everything.intersection(*jumps.breaks)
        at_end = (
            everything
            if is_endless
            else everything.intersection(*jumps.continues)
            if never_empty
            else set()
        )
        if not node.orelse or is_endless:
            scope.mark_bound(at_breaks & at_end)
            return

        def ran_out() -> None:
            scope.set_flags()
            scope.mark_bound(at_end)
            self.block(node.orelse)

        self.flow.branch(
            negate(self.t, broke),
            ran_out,
            lambda: scope.mark_bound(at_breaks),
            self.liveness.after[node],
        )
