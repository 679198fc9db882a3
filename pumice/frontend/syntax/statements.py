"""Translates Python's statements."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Sequence
from functools import partial

from pumice.frontend.syntax.analyses.liveness import Liveness
from pumice.frontend.syntax.analyses.single_use import is_used_once
from pumice.frontend.syntax.assignments import Assignments
from pumice.frontend.syntax.control import nonlocals, raising
from pumice.frontend.syntax.control.jumps import Flow
from pumice.frontend.syntax.control.loops import Loops
from pumice.frontend.syntax.expressions import Expressions
from pumice.frontend.syntax.frames import Arguments, Frame
from pumice.frontend.values import objects, sequences
from pumice.frontend.values.compound.iterators import Generator, OneShot
from pumice.frontend.values.control import holders
from pumice.frontend.values.control.scope import Hidden, Raised, content_of
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.layouts import NOTHING


def run(frame: Frame, arguments: Arguments) -> Traced:
    """Write the body of a frame's function on these arguments, and return its result."""
    for name, value in arguments.items():
        frame.scope[name] = _as_parameter(frame, name, value)
    stack = frame.translation.stack
    stack.append(frame)
    nonlocals.open_cells(frame)
    statements = Statements(frame)
    write = partial(statements.body, frame.function.body)
    if frame.function.summary.has_raise and frame.raise_leaves:
        raising.write_leaving_if_possible(frame, write)
    else:
        write()
    if statements.bound_at_returns:  # A closure never runs after a path that has raised.
        frame.scope.mark_bound(set[Hashable].intersection(*statements.bound_at_returns))
    nonlocals.close_cells(frame)
    stack.pop()
    frame.changes.close(frame.function.body, stack[-1].changes if stack else None)
    if frame.has_raised and not frame.has_returned and frame.caller and not frame.consumer:
        raise Raised
    returned = content_of(frame.scope[Hidden.RETURNED])
    if holders.out_of_reach(frame.t, returned):
        name = frame.function.name
        message = f"the range, iterator or function that `{name}` returns cannot leave its block"
        help = "`raise` first, and end the function with the `return`; or return the numbers"
        raise frame.t.error("merge", message, help)
    return None if returned is NOTHING else frame.read(returned, "the result")


def _as_parameter(frame: Frame, name: str, value: Traced) -> Traced:
    """Return an argument, unless it holds an iterator that the function might use up."""
    if not isinstance(value, OneShot):
        return sequences.storable(frame.t, value)
    if not is_used_once(name, frame.function.body):
        message = f"`{frame.function.name}` may use `{name}` twice, and this is an iterator"
        help = "pass a `tuple` of it if its length is fixed, or use it in only one place"
        raise frame.t.error("unsupported-syntax", message, help)
    return value


class Statements:
    """Translates the statements of one frame."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.t, self.scope = frame, frame.t, frame.scope
        self.evaluate = Expressions(frame, run)
        self.flow, self.assignments = Flow(frame), Assignments(self.evaluate)
        self.bound_at_returns: list[set[Hashable]] = []
        """For each `return`, the variables that it leaves bound for closures to read."""
        if frame.caller is None:
            self.t.invoke = lambda function, *args: self.evaluate.calls.call(function, args, {})

    @property
    def liveness(self) -> Liveness:
        return self.frame.function.summary.liveness

    def _loops(self) -> Loops:
        return Loops(self.flow, self.assignments, self.block, self.body)

    def body(self, statements: Sequence[ast.stmt]) -> None:
        """Write the body of a function or a loop, which ends at a `raise` that is sure to come."""
        with self.frame.at(statements[0]):
            try:
                self.block(statements)
            except Raised:
                self.frame.has_raised = True

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for position, node in enumerate(statements):
            with self.frame.at(node):
                if self.scope[Hidden.SKIPPING] is not False:
                    rest = statements[position:]
                    self.flow.unless(
                        Hidden.SKIPPING,
                        lambda rest=rest: self.block(rest),
                        self.liveness.at_end[node],
                    )
                    return
                effects = self.t.effects
                self._statement(node)
                has_effects = self.t.effects > effects or bool(self.scope.cells)
                self.frame.changes.note_statement(node, has_effects)

    def _statement(self, node: ast.stmt) -> None:
        evaluate, scope = self.evaluate, self.scope
        self.t.count_operations()
        match node:
            case ast.Expr(ast.Yield(value)):
                self._yield(value and evaluate(value))
            case ast.Expr(value):
                self.frame.changes.note_received(value, evaluate(value))
            case ast.Assign(targets, value):
                result = evaluate(value)
                for target in targets:
                    self.assignments.assign(target, result)
            case ast.AnnAssign(target, _, value) if value:
                self.assignments.assign(target, evaluate(value))
            case ast.AugAssign():
                self.assignments.update(node)
            case ast.If(test, body, orelse):
                arms = (lambda: self.block(body), lambda: self.block(orelse))
                self.flow.branch(evaluate.condition(test), *arms, self.liveness.after[node])
            case ast.For():
                self._loops().for_(node)
            case ast.While():
                self._loops().while_(node)
            case ast.Break():
                self.flow.break_()
            case ast.Continue():
                self.flow.continue_()
            case ast.Return(value):
                self._return(value and evaluate(value))
            case ast.Assert(test, message):
                raising.write_assert(evaluate, test, message)
            case ast.Raise():
                raising.write_raise(evaluate, self.flow, node)
            case ast.Nonlocal():
                nonlocals.check_declaration(self.frame, node)
            case ast.FunctionDef(name):
                decorators = [evaluate(x) for x in node.decorator_list]
                function: Traced = evaluate.define(node)
                for decorator in reversed(decorators):
                    function = evaluate.calls.call(decorator, [function], {})
                scope[name] = function
            case ast.Pass() | ast.AnnAssign():
                pass
            case _:
                raise evaluate.unsupported(node)

    def _return(self, value: Traced) -> None:
        if isinstance(value, Generator):  # whose names would mean the caller's variables
            value = self.evaluate.calls.iterable(value)
        self.frame.changes.note_returned(value)
        if self.t.on_return and self.frame.caller is None:
            objects.check_plain(self.t, value)
            value = self.t.on_return(value)
        if value is not None and self.frame.caller is None:
            raise self.t.error(
                "kernel-return", "a kernel returns nothing", "write the result to an array"
            )
        self.scope[Hidden.RETURNED] = value
        self.frame.has_returned = True
        if self.frame.function.summary.has_raise:
            self.bound_at_returns.append(self.scope.bound() & self.liveness.read_by_closures)
        self.flow.leave()

    def _yield(self, item: Traced) -> None:
        if self.frame.consumer is None:
            help = "write the items to an array, or loop over this function in a kernel"
            raise self.t.error("unsupported-syntax", "a kernel itself cannot `yield`", help)
        self.flow.leave(self.frame.consumer.receive(item))
