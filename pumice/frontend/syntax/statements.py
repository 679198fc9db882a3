"""Translates Python's statements."""

from __future__ import annotations

import ast
from collections.abc import Callable, Container, Hashable, Sequence
from dataclasses import dataclass, field

from xdsl.ir import SSAValue

from pumice.frontend.syntax.analyses.liveness import (
    Liveness,
    bound_names,
    changed_names,
    defined_names,
    has_jump,
)
from pumice.frontend.syntax.expressions import OPERATORS, Expressions
from pumice.frontend.syntax.frames import Arguments, Frame
from pumice.frontend.syntax.loop_types import write_settled
from pumice.frontend.syntax.references import InMemory
from pumice.frontend.values import objects, sequences, text
from pumice.frontend.values.compound import copies
from pumice.frontend.values.compound.aggregates import Aggregate, Vector
from pumice.frontend.values.compound.iterators import HeldIterator
from pumice.frontend.values.control.branches import Branch
from pumice.frontend.values.control.loops import Loop
from pumice.frontend.values.control.scope import FLAGS, Hidden, PartlyBound, content_of
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.layouts import NOTHING
from pumice.frontend.values.parts import pick
from pumice.frontend.values.scalars.arithmetic import operate
from pumice.frontend.values.scalars.conversions import adopt, as_number, cast, negate
from pumice.frontend.values.scalars.value import UPDATES, Truth, Value
from pumice.frontend.values.sequences import MAX_COPIES, MAX_UNROLLED
from pumice.language.dtypes import BOOL
from pumice.language.signature import INT


def run(frame: Frame, arguments: Arguments) -> Traced:
    """Write the body of a frame's function on these arguments, and return its result."""
    for name, value in arguments.items():
        frame.scope[name] = sequences.storable(frame.t, value)
    stack = frame.translation.stack
    stack.append(frame)
    Statements(frame).block(frame.function.body)
    stack.pop()
    frame.changes.close(frame.function.body, stack[-1].changes if stack else None)
    returned = content_of(frame.scope[Hidden.RETURNED])
    return None if returned is NOTHING else frame.read(returned, "the result")


@dataclass
class _Jumps:
    """The variables that are bound at each way out of a loop's body."""

    breaks: list[set[Hashable]] = field(default_factory=list)
    continues: list[set[Hashable]] = field(default_factory=list)


class Statements:
    """Translates the statements of one frame."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.t, self.scope = frame, frame.t, frame.scope
        self.evaluate = Expressions(frame, run)
        self._loops: list[_Jumps] = []
        if frame.caller is None:
            self.t.invoke = lambda function, *args: self.evaluate.calls.call(function, args, {})

    @property
    def liveness(self) -> Liveness:
        return self.frame.function.summary.liveness

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for position, node in enumerate(statements):
            with self.frame.at(node):
                if self.scope[Hidden.SKIPPING] is not False:
                    rest = statements[position:]
                    self._unless(
                        Hidden.SKIPPING,
                        lambda rest=rest: self.block(rest),
                        self.liveness.at_end[node],
                    )
                    return
                effects = self.t.effects
                self._statement(node)
                self.frame.changes.note_statement(node, has_effects=self.t.effects > effects)

    def _branch(
        self,
        test: Truth,
        then: Callable[[], object],
        otherwise: Callable[[], object],
        live: Container[str],
    ) -> None:
        if not isinstance(test, Value):
            then() if test else otherwise()
            return
        branch = Branch(self.t, self.scope, test)
        for taken, write in ((True, then), (False, otherwise)):
            with branch.arm(taken):
                write()
        branch.merge(live)

    def _unless(self, flag: Hidden, write: Callable[[], object], live: Container[str]) -> None:
        """Call `write` for the paths on which a jump's flag is not set."""
        scope, is_set = self.scope, self.scope[flag]

        def go_on() -> None:
            scope.set_flags()
            scope.take_jumped()
            write()

        def jump() -> None:
            scope.set_flags(True, *(True if scope[x] is is_set else scope[x] for x in FLAGS[1:]))

        self._branch(negate(self.t, is_set), go_on, jump, live)

    def _statement(self, node: ast.stmt) -> None:
        evaluate, scope = self.evaluate, self.scope
        self.t.count_operations()
        match node:
            case ast.Expr(value):
                self.frame.changes.note_received(value, evaluate(value))
            case ast.Assign(targets, value):
                result = evaluate(value)
                for target in targets:
                    self._assign(target, result)
            case ast.AnnAssign(target, _, value) if value:
                self._assign(target, evaluate(value))
            case ast.AugAssign():
                self._update(node)
            case ast.If(test, body, orelse):
                arms = (lambda: self.block(body), lambda: self.block(orelse))
                self._branch(evaluate.condition(test), *arms, self.liveness.after[node])
            case ast.For():
                self._for(node)
            case ast.While():
                self._while(
                    node, lambda: evaluate.condition(node.test), lambda: self.block(node.body)
                )
            case ast.Break():
                self._loops[-1].breaks.append(scope.bound())
                scope.set_flags(skipping=True, breaking=True)
            case ast.Continue():
                self._loops[-1].continues.append(scope.bound())
                scope.set_flags(skipping=True)
            case ast.Return(value):
                self._return(value and evaluate(value))
            case ast.Assert(test, message):
                self._assert(test, message)
            case ast.FunctionDef(decorator_list=[]):
                scope[node.name] = evaluate.define(node)
            case ast.Pass() | ast.AnnAssign():
                pass
            case _:
                raise evaluate.unsupported(node)

    def _assign(self, target: ast.expr, value: Traced) -> None:
        evaluate = self.evaluate
        with self.frame.at(target):
            match target:
                case ast.Name(name):
                    self.frame.changes.note_received(target, value)
                    self.scope[name] = sequences.storable(self.t, value)
                case ast.Tuple(targets) | ast.List(targets):
                    self._assign_each(targets, list(evaluate.calls.unpack(value)))
                case _:
                    copies.note_stored(self.t, value)
                    evaluate.reference(target).put(value)

    def _assign_each(self, targets: Sequence[ast.expr], items: list[Traced]) -> None:
        spare = len(items) - len(targets)
        for position, target in enumerate(targets):
            if isinstance(target, ast.Starred) and spare >= -1:
                items[position : position + spare + 1] = [
                    tuple(items[position : position + spare + 1])
                ]
        if len(items) != len(targets):
            raise self.t.error(
                "type", f"{len(items)} values cannot be unpacked into {len(targets)} names"
            )
        for target, item in zip(targets, items, strict=True):
            self._assign(target.value if isinstance(target, ast.Starred) else target, item)

    def _update(self, node: ast.AugAssign) -> None:
        evaluate, target = self.evaluate, node.target
        if isinstance(target, ast.Name):
            self.frame.updated_names.add(target.id)
            old = evaluate(target)
            new = evaluate.binary(node.op, old, evaluate(node.value), in_place=True)
            if isinstance(old, Vector):  # which NumPy would change in place
                with self.frame.at(target):
                    self.frame.change(target.id, new)
            else:
                self._assign(target, new)
            return
        reference = evaluate.reference(target)
        with self.frame.at(target):
            old = reference.get()
        new = evaluate.binary(node.op, old, evaluate(node.value))
        with self.frame.at(target):
            is_update = OPERATORS.get(type(node.op)) in UPDATES
            if is_update and isinstance(reference, InMemory) and reference.is_element:
                reference.view.write(new, is_update=True)
            else:
                reference.put(new)

    def _return(self, value: Traced) -> None:
        self.frame.changes.note_returned(value)
        if self.t.on_return and self.frame.caller is None:
            objects.check_plain(self.t, value)
            value = self.t.on_return(value)
        if value is not None and self.frame.caller is None:
            raise self.t.error(
                "kernel-return", "a kernel returns nothing", "write the result to an array"
            )
        self.scope[Hidden.RETURNED] = value
        self.scope.set_flags(skipping=True, breaking=bool(self._loops), returning=True)

    def _assert(self, test: ast.expr, message: ast.expr | None) -> None:
        t, holds = self.t, self.evaluate.condition(test)
        t.effects += 1

        def fault(unless: Truth = False) -> None:
            said = ast.unparse(test) if message is None else self.evaluate(message)
            full = text.within_limit(t, text.plain("assertion failed: ") + text.show(t, said, "s"))
            t.assert_(cast(t, unless, BOOL), full.template, *full.words, types=full.types)

        if message is not None and not isinstance(message, ast.Constant):
            self.evaluate.either(holds, lambda: None, fault)  # the message runs only on failure
        elif holds is not True:
            fault(holds)

    def _for(self, node: ast.For) -> None:
        t, scope, iterable = self.t, self.scope, self.evaluate(node.iter)
        iterable = iterable.iterator if isinstance(iterable, HeldIterator) else iterable
        if isinstance(iterable, tuple | Vector):
            self._unrolled(node, sequences.unpack(t, iterable))
            return
        trips = sequences.for_loop(t, iterable)

        def trip(counter: Value) -> None:
            self._assign(node.target, trips.item(counter))
            self.block(node.body)

        if not has_jump(node.body, ast.Break) and not has_jump(node.body, ast.Return):
            bounds = [adopt(t, bound, INT) for bound in (trips.start, trips.stop, trips.step)]

            def write(loop: Loop) -> None:
                with loop.counted_body() as counter:
                    scope.set_flags()
                    trip(counter)
                    self._merge_jumped()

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
                self._merge_jumped()

        def record(result: Traced) -> Traced:
            results.append(result)
            return result

        returns = has_jump(node.body, ast.Return)
        hidden: list[Hashable] = [node] if isinstance(node, ast.For) else []
        hidden += [Hidden.BREAKING] if returns or has_jump(node.body, ast.Break) else []
        hidden += [Hidden.RETURNING, Hidden.RETURNED] if returns else []
        jumps = self._loop(node, write, hidden, [])
        self._finish(node, jumps, never_empty, is_endless=results[-1] is True)

    def _loop(
        self,
        node: ast.For | ast.While,
        write: Callable[[Loop], None],
        hidden: list[Hashable],
        bounds: list[SSAValue],
    ) -> _Jumps:
        """Write a loop that carries the `hidden` variables, and the live ones that it may bind."""
        head = node.target if isinstance(node, ast.For) else node.test
        live = self.liveness.in_loop[node]
        if self.liveness.read_by_closures:
            # Each trip makes its own functions, which its other functions may call.
            live -= {x for x in defined_names([head, *node.body]) if self.scope[x] is NOTHING}
        changed = (
            x for x in changed_names(node.body) if isinstance(content_of(self.scope[x]), Aggregate)
        )
        names = dict.fromkeys((*bound_names([head, *node.body]), *changed))
        keys = [*(name for name in names if name in live), *hidden]
        passes: list[_Jumps] = []

        def write_pass(loop: Loop) -> None:
            self._loops.append(_Jumps())
            write(loop)
            passes.append(jumps := self._loops.pop())
            if self.scope[Hidden.SKIPPING] is not True:
                jumps.continues.append(self.scope.bound())

        write_settled(self.frame, node, keys, write_pass).close(*bounds)
        return passes[-1]

    def _unrolled(self, node: ast.For, items: tuple[Traced, ...]) -> None:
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
        self._loops.append(jumps := _Jumps())
        for item in items:

            def trip(item: Traced = item) -> None:
                self._assign(node.target, item)
                self.block(node.body)
                if jumps.continues:
                    self._merge_jumped()
                self._mark_missing_at_jumps(jumps.continues)
                jumps.continues.clear()

            self._unless(Hidden.BREAKING, trip, self.liveness.in_loop[node])
        self._loops.pop()
        translation.copies = around
        self._merge_jumped()
        self._mark_missing_at_jumps(jumps.breaks)
        self._finish(node, jumps, never_empty=False)

    def _merge_jumped(self) -> None:
        """Merge the values of the paths that have jumped with those of the other paths."""
        for name, jumped in self.scope.take_jumped().items():
            pair = self.frame.read(jumped, f"`{name}`")
            assert isinstance(pair, tuple)
            has_jumped, left = pair
            binding = self.scope[name]
            if binding is not NOTHING:
                left = pick(
                    self.t, has_jumped, left, self.frame.read(content_of(binding), f"`{name}`")
                )
            self.scope[name] = PartlyBound(left) if isinstance(binding, PartlyBound) else left

    def _mark_missing_at_jumps(self, jumps: list[set[Hashable]]) -> None:
        """Mark as partly unbound the variables that a jump lacked, since merges ignore its path."""
        for bound in jumps:
            self.scope.mark_partly_bound(self.scope.bound() - bound)

    def _finish(
        self, node: ast.For | ast.While, jumps: _Jumps, never_empty: bool, is_endless: bool = False
    ) -> None:
        """After a loop, mark what it has surely bound, pass on a `return`, and write its `else`."""
        scope = self.scope
        broke, returning = scope[Hidden.BREAKING], scope[Hidden.RETURNING]
        if is_endless and not jumps.breaks:
            returning = True
        scope.set_flags(returning, returning if self._loops else False, returning)
        everything = set(scope.bindings)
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

        self._branch(
            negate(self.t, broke),
            ran_out,
            lambda: scope.mark_bound(at_breaks),
            self.liveness.after[node],
        )
