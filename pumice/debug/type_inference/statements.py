"""Walks a function's statements for type inference, down both arms of every run-time branch."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

from pumice.debug.machine import Notes
from pumice.debug.operations import calls, generators
from pumice.debug.operations.exceptions import Raised
from pumice.debug.operations.generators import Suspended
from pumice.debug.operations.operators import join, to_unknown, type_signature
from pumice.debug.syntax import name_of, parts_of_raise, site_of, variables_of, yields
from pumice.debug.type_inference.expressions import Closure, Expressions
from pumice.debug.type_inference.generators import Consumer
from pumice.debug.type_inference.machine import TypeInference
from pumice.debug.type_inference.paths import Foreign, Scope, State
from pumice.debug.values.kinds import Refusal
from pumice.debug.values.lists import List, at_loop_head, typed
from pumice.debug.values.memory import Array
from pumice.language.rewriting.yields import FIRST
from pumice.language.states import dict_tuple


def infer_types(m: TypeInference, kernel: Closure, arguments: Sequence[Any]) -> None:
    """Fill the machine's notes for a kernel. After a refusal, `m.place` says where it arose."""

    def call(function: Any, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        if not isinstance(function, Closure):
            function = Closure.of(function, calls.tree_of(function))
        notes = m.notes.inner.setdefault((m.site, "call"), Notes(function.file, m.place))

        run = partial(_run, m, function, bind(function, args, keywords), notes)
        return Suspended(run) if variables_of(function.node).is_generator else run()

    m.generate = lambda made, first: Suspended(partial(_run, m, made, {FIRST: first}, m.notes))
    m.run_function = call
    state = dict(zip(kernel.signature.parameters, arguments, strict=True))
    with suppress(Raised):
        _run(m, kernel, state, m.notes)


def bind(function: Closure, args: Sequence[Any], keywords: dict[str, Any]) -> State:
    """Return the value of each parameter in a call."""
    bound = function.signature.bind(*args, **keywords)
    bound.apply_defaults()
    if rest := function.node.args.kwarg:
        bound.arguments[rest.arg] = dict_tuple(bound.arguments[rest.arg])
    return bound.arguments


def _run(
    m: TypeInference,
    function: Closure,
    arguments: State,
    notes: Notes,
    consumer: Consumer | None = None,
) -> Any:
    """Return the result of a call or, for a generator, whether it may run out of items."""
    caller, m.notes = m.place, notes
    statements = _Statements(m, function, dict(arguments), consumer)
    result = statements.run()
    m.notes, m.site = caller.notes, caller.site
    if statements.has_raised and not statements.ends and not consumer:
        raise Raised
    return statements.ends if consumer else result


@dataclass
class _Jumps:
    breaks: list[State] = field(default_factory=list)
    continues: list[State] = field(default_factory=list)


class _Statements:
    """One call of a function. Each block takes a state, and gives one unless it jumps."""

    def __init__(
        self,
        m: TypeInference,
        function: Closure,
        arguments: State,
        consumer: Consumer | None = None,
    ) -> None:
        self.m, self.variables, self.consumer = m, variables_of(function.node), consumer
        borrowed = consumer.variables if consumer else ()
        self.scope = Scope(m, self.variables.local, arguments, function.outer, borrowed)
        m.cells += (Foreign(self.scope, name) for name in sorted(self.variables.cells))
        self.evaluate = Expressions(m, function, self.scope)
        self.has_raised = False
        self.ends = False
        """Whether a path reaches a `return`, or the end of the function."""
        self._loops: list[_Jumps] = []
        self._returns: list[tuple[State, Any]] = []
        self._jumps: list[State] = []
        """The state at each jump so far, of whatever kind."""

    def run(self) -> Any:
        if (end := self._block(self.variables.body, self.scope.save())) is not None:
            self._returns.append((end, None))
            self.ends = True
        if not self._returns:
            return None
        states, results = zip(*self._returns, strict=True)
        captured = sorted(self.variables.captured & self.variables.local)  # which may outlive it
        self.scope.restore(self.scope.merge(states[::-1], captured))
        result = reduce(partial(join, self.m), results)
        if not self.consumer:
            self.m.note_type("return", typed(result) if len(results) > 1 else None)
        return result

    def _block(self, block: Sequence[ast.stmt], state: State | None) -> State | None:
        for node in block:
            if state is None:
                break
            self.scope.restore(state)
            self.m.site = site_of(node)
            try:
                state = self._statement(node)
            except Raised:
                state, self.has_raised = None, True
        return state

    def _jump(self) -> State:
        self._jumps.append(state := self.scope.save())
        return state

    def _statement(self, node: ast.stmt) -> State | None:
        evaluate = self.evaluate
        match node:
            case ast.Expr(ast.Yield(value) as suspension) if self.consumer:
                item, self.m.site = value and evaluate(value), site_of(suspension)
                if not (goes_on := self.consumer.receive(item)):
                    self._returns += [] if goes_on is None else [(self._jump(), None)]
                    return None
            case ast.Expr(value):
                evaluate(value)
            case ast.Assign(targets, value):
                unpacks = isinstance(targets[0], ast.Tuple | ast.List)
                result = evaluate.unpacked(value) if unpacks else evaluate(value)
                for target in targets:
                    evaluate.bind(target, result)
            case ast.AnnAssign(target, _, value) if value:
                evaluate.bind(target, evaluate(value))
            case ast.AugAssign(ast.Name() as target, op, value):
                operands = evaluate(target), evaluate(value)
                result = evaluate.at(node).operate(name_of(op), *operands, in_place=True)
                evaluate.bind(target, result)
            case ast.AugAssign(target, op, value):
                owner, steps = evaluate.path(target)
                operands = evaluate.at(target).read(owner, steps), evaluate(value)
                in_place = isinstance(operands[0], List | Array)
                result = evaluate.at(node).operate(name_of(op), *operands, in_place=in_place)
                if not isinstance(result, Array) or result is not operands[0]:
                    evaluate.store(target, owner, steps, result)
            case ast.If(test, body, orelse):
                holds, before, first = evaluate.test(test), self.scope.save(), len(self._jumps)
                arms = (body, orelse) if holds is None else (body if holds else orelse,)
                ends = [self._block(arm, before) for arm in arms]
                if holds is None:
                    self._doubt(node, first)
                return self._meet(node, "after", ends, self._jumps[first:])
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.Break() | ast.Continue():
                jumps = self._loops[-1]
                (jumps.breaks if isinstance(node, ast.Break) else jumps.continues).append(
                    self._jump()
                )
                return None
            case ast.Return(value):
                result = value and evaluate(value)
                self._returns.append((self._jump(), result))
                self.ends = True
                return None
            case ast.Assert(test, message):
                if (holds := evaluate.test(test)) is not True and message:
                    said = evaluate(message)
                    if holds is False and self.m.notes.is_spatial:
                        raise Refusal("type", said)
            case ast.Raise():
                evaluate(ast.Tuple(parts_of_raise(node), ast.Load()))
                raise Raised
            case ast.FunctionDef(name):
                decorators = [(x, evaluate(x)) for x in node.decorator_list]
                function = evaluate.define(node)
                for place, decorator in reversed(decorators):
                    function = evaluate.at(place, 0).call(decorator, (function,), {})
                evaluate.bind(ast.Name(name, ast.Store()), function)
            case ast.Pass() | ast.AnnAssign() | ast.Nonlocal():
                pass
            case _:
                raise evaluate.unsupported(node)
        return self.scope.save()

    def _doubt(self, node: ast.stmt, first_jump: int) -> None:
        """Note that the run decides what a statement does, which may decide what is yielded."""
        if self.consumer and (yields(node) or self._jumps[first_jump:]):
            self.consumer.is_certain = False

    def _names(self, node: ast.stmt, where: str) -> list[str]:
        return (self.variables.after if where == "after" else self.variables.at_head)[node]

    def _note(self, node: ast.stmt, where: str, state: State) -> None:
        for name in self._names(node, where):
            self.m.note_type((site_of(node), where, name), state.get(name))

    def _meet(
        self, node: ast.stmt, where: str, paths: Sequence[State | None], jumps: Sequence[State] = ()
    ) -> State | None:
        states = [state for state in paths if state is not None]
        self.evaluate.at(node)
        merged = self.scope.merge(states, self._names(node, where), jumps)
        self._note(node, where, merged if states[1:] else {})
        return merged if states else None

    def _loop(self, node: ast.For | ast.While) -> State | None:
        unrolls, items = False, iter(())
        if isinstance(node, ast.For):
            iterable = self.evaluate(node.iter)
            iterable = generators.iterable(self.evaluate.at(node.iter), iterable)
            unpacks = self.consumer is not None and self.consumer.unrolls and yields(*node.body)
            if isinstance(iterable, Suspended):
                return self._over_generator(node, iterable, unpacks)
            unrolls, items = self.evaluate.trips(node.iter, iterable, unpacks)
        if unrolls:
            end, breaks = self._unrolled(node, items)
        else:
            end, breaks = self._to_fixed_point(node, next(items, None))
        return self._meet(node, "after", [self._block(node.orelse, end), *breaks])

    def _trip(self, node: ast.For | ast.While, item: Any) -> _Jumps:
        if isinstance(node, ast.For):
            self.evaluate.bind(node.target, item)
        self._loops.append(jumps := _Jumps())
        if (end := self._block(node.body, self.scope.save())) is not None:
            jumps.continues.append(end)
        return self._loops.pop()

    def _over_generator(self, node: ast.For, generator: Suspended, unrolls: bool) -> State | None:
        """Walk a generator, and the loop's body at each `yield`, with notes of its own there."""
        m, outer, first = self.m, self.m.notes, len(self._returns)
        exits: dict[Notes, tuple[bool, list[tuple[State, Any]]]] = {}

        def receive(item: Any) -> bool | None:
            inner = m.notes
            m.notes = inner.inner.setdefault((m.site, "body"), Notes(outer.file, outer.caller))
            self._note(node, "item", self.scope.state)
            jumps = self._trip(node, item)
            exits[m.notes], self._returns[first:] = (bool(jumps.breaks), self._returns[first:]), []
            state = self._meet(node, "head", [*jumps.continues, *jumps.breaks])
            m.notes = inner
            if state is None:
                return None
            self.scope.restore(state)
            return bool(jumps.continues)

        variables = [Foreign(self.scope, name) for name in self.variables.at_head[node]]
        variables += self.scope.borrowed if yields(*node.body) else ()
        first_jump = len(self._jumps)
        ends = generator.run(consumer := Consumer(receive, variables, unrolls))
        if not consumer.is_certain:
            self._doubt(node, first_jump)
        self._returns += (x for _, returns in exits.values() for x in returns)
        state, breaks = self.scope.save(), any(broke for broke, _ in exits.values())
        self._note(node, "else", state)
        end = self._block(node.orelse, state) if ends else None
        merged = self._meet(node, "after", [end, state if breaks else None])
        self._note(node, "after", merged or {})
        return merged

    def _unrolled(self, node: Any, items: Any) -> tuple[State | None, list[State]]:
        state, breaks = self._meet(node, "head", [self.scope.save()]), []
        for item in items:
            if state is not None:
                self.scope.restore(state)
                jumps = self._trip(node, item)
                breaks += jumps.breaks
                state = self._meet(node, "head", jumps.continues)
        return state, breaks

    def _to_fixed_point(
        self, node: ast.For | ast.While, item: Any
    ) -> tuple[State | None, list[State]]:
        """Walk a loop until no type changes. Its head and its exits share one set of types."""
        scope, returns, first = self.scope, len(self._returns), len(self._jumps)
        names: list[Any] = [*self.variables.at_head[node]]
        names += scope.borrowed if yields(*node.body) else ()

        def carried(state: State) -> State:
            return {name: to_unknown(self.m, state[name]) for name in names if name in state}

        head = scope.save() | carried(scope.save())
        while True:
            del self._returns[returns:], self._jumps[first:]  # with the types of an earlier try
            scope.restore(head)
            goes_on = self.evaluate.test(node.test) if isinstance(node, ast.While) else None
            end = None if goes_on else scope.save()
            jumps = _Jumps() if goes_on is False else self._trip(node, item)
            states = [head, *jumps.continues, *jumps.breaks]
            changed = scope.changed([*states, *self._jumps[first:]])
            names += (x for x in changed if x not in names and (x in head or isinstance(x, str)))
            wider = carried(scope.merge(states, names, self._jumps[first:]))
            if all(
                name in head and _signature(head[name], head) == _signature(x, head)
                for name, x in wider.items()
            ):
                break
            head = head | wider
        self._note(node, "head", head)
        self._doubt(node, first)
        return end, [state | wider for state in jumps.breaks]


def _signature(x: Any, head: State) -> Any:
    return type_signature(at_loop_head(x, head))
