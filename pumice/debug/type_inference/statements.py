"""Walks a function's statements for type inference, down both arms of every run-time branch."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

from pumice.debug.machine import Notes
from pumice.debug.operations import calls
from pumice.debug.operations.operators import join, to_unknown, type_signature
from pumice.debug.syntax import body_of, name_of, site_of, variables_of
from pumice.debug.type_inference.expressions import Closure, Expressions, Scope, State, meet
from pumice.debug.type_inference.machine import TypeInference


def infer_types(m: TypeInference, kernel: Closure, arguments: Sequence[Any]) -> None:
    """Fill the machine's notes for a kernel. After a refusal, `m.place` says where it arose."""

    def call(function: Any, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        if not isinstance(function, Closure):
            function = Closure.of(function, calls.tree_of(function))
        bound = function.signature.bind(*args, **keywords)
        bound.apply_defaults()
        caller = m.place
        m.notes = m.notes.inner.setdefault((m.site, "call"), Notes(function.file, caller))
        result = _Statements(m, function, dict(bound.arguments)).run()
        m.notes, m.site = caller.notes, caller.site
        return result

    m.run_function = call
    state = dict(zip(kernel.signature.parameters, arguments, strict=True))
    _Statements(m, kernel, state).run()


@dataclass
class _Jumps:
    breaks: list[State] = field(default_factory=list)
    continues: list[State] = field(default_factory=list)


class _Statements:
    """One call of a function. Each statement takes a state, and gives one unless it jumps."""

    def __init__(self, m: TypeInference, function: Closure, arguments: State) -> None:
        self.m, self.function, self.variables = m, function, variables_of(function.node)
        self.scope = Scope(self.variables.local, arguments, function.outer)
        self.evaluate = Expressions(m, function, self.scope)
        self._loops: list[_Jumps] = []
        self._returns: list[tuple[State, Any]] = []

    def run(self) -> Any:
        if (end := self._block(body_of(self.function.node), self.scope.state)) is not None:
            self._returns.append((end, None))
        if not self._returns:
            return None
        self.scope.state = self._returns[-1][0]  # for the closures that outlive the call
        results = [value for _, value in self._returns]
        result = reduce(partial(join, self.m), results)
        self.m.note_type("return", result if len(results) > 1 else None)
        return result

    def _block(self, block: Sequence[ast.stmt], state: State | None) -> State | None:
        state = None if state is None else dict(state)
        for node in block:
            if state is None:
                break
            self.scope.state, self.m.site = state, site_of(node)
            state = self._statement(node)
        return state

    def _statement(self, node: ast.stmt) -> State | None:
        evaluate = self.evaluate
        match node:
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
                evaluate.store(
                    target, owner, steps, evaluate.at(node).operate(name_of(op), *operands)
                )
            case ast.If(test, body, orelse):
                holds, before = evaluate.test(test), self.scope.state
                arms = (body, orelse) if holds is None else (body if holds else orelse,)
                return self._meet(node, "after", [self._block(arm, before) for arm in arms])
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.Break() | ast.Continue():
                jumps = self._loops[-1]
                (jumps.breaks if isinstance(node, ast.Break) else jumps.continues).append(
                    self.scope.state
                )
                return None
            case ast.Return(value):
                result = value and evaluate(value)
                self._returns.append((self.scope.state, result))
                return None
            case ast.Assert(test, message):
                if evaluate.test(test) is not True and message:
                    evaluate(message)
            case ast.FunctionDef(name, decorator_list=[]):
                self.scope.state[name] = evaluate.define(node)
            case ast.Pass() | ast.AnnAssign():
                pass
            case _:
                raise evaluate.unsupported(node)
        return self.scope.state

    def _names(self, node: ast.stmt, where: str) -> list[str]:
        return (self.variables.at_head if where == "head" else self.variables.after)[node]

    def _meet(self, node: ast.stmt, where: str, paths: Sequence[State | None]) -> State | None:
        states, names = [state for state in paths if state is not None], self._names(node, where)
        merged = meet(self.evaluate.at(node), states, names)
        for name in names:
            self.m.note_type((site_of(node), where, name), merged.get(name) if states[1:] else None)
        return merged if states else None

    def _loop(self, node: ast.For | ast.While) -> State | None:
        unrolls, items = False, iter(())
        if isinstance(node, ast.For):
            unrolls, items = self.evaluate.trips(node.iter, self.evaluate(node.iter))
        if unrolls:
            end, breaks = self._unrolled(node, items)
        else:
            end, breaks = self._to_fixed_point(node, next(items, None))
        return self._meet(node, "after", [self._block(node.orelse, end), *breaks])

    def _trip(self, node: ast.For | ast.While, item: Any) -> _Jumps:
        if isinstance(node, ast.For):
            self.evaluate.bind(node.target, item)
        self._loops.append(jumps := _Jumps())
        if (end := self._block(node.body, self.scope.state)) is not None:
            jumps.continues.append(end)
        return self._loops.pop()

    def _unrolled(self, node: Any, items: Any) -> tuple[State | None, list[State]]:
        state, breaks = self._meet(node, "head", [self.scope.state]), []
        for item in items:
            if state is not None:
                self.scope.state = dict(state)
                jumps = self._trip(node, item)
                breaks += jumps.breaks
                state = self._meet(node, "head", jumps.continues)
        return state, breaks

    def _to_fixed_point(
        self, node: ast.For | ast.While, item: Any
    ) -> tuple[State | None, list[State]]:
        """Walk a loop until no type changes. Its head and its exits share one set of types."""
        names, returns = self.variables.at_head[node], len(self._returns)

        def carried(state: State) -> State:
            return {name: to_unknown(self.m, state[name]) for name in names if name in state}

        head = self.scope.state | carried(self.scope.state)
        while True:
            del self._returns[returns:]  # they had the types of an earlier try
            self.scope.state = dict(head)
            goes_on = self.evaluate.test(node.test) if isinstance(node, ast.While) else None
            end = None if goes_on else dict(self.scope.state)
            jumps = _Jumps() if goes_on is False else self._trip(node, item)
            wider = carried(meet(self.m, [head, *jumps.continues, *jumps.breaks], names))
            if all(
                name in head and type_signature(head[name]) == type_signature(x)
                for name, x in wider.items()
            ):
                break
            head = head | wider
        for name in names:
            self.m.note_type((site_of(node), "head", name), head.get(name))
        return end, [state | wider for state in jumps.breaks]
