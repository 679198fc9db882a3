"""Walks a function's statements from last to first, as every analysis of liveness does."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

Live = TypeVar("Live")


class Jumps(NamedTuple, Generic[Live]):
    """What is live at the places to which `break` and `continue` lead."""

    at_break: Live
    at_continue: Live


class BackwardWalk(ABC, Generic[Live]):
    """A walk whose steps each take what is live below some code, and return what is above it."""

    def block(self, statements: Sequence[ast.stmt], live: Live, jumps: Jumps[Live]) -> Live:
        for statement in reversed(statements):
            live = self._statement(statement, live, jumps)
        return live

    def _statement(self, node: ast.stmt, live: Live, jumps: Jumps[Live]) -> Live:
        match node:
            case ast.If(test, body, orelse):
                return self._branch(test, *(self.block(x, live, jumps) for x in (body, orelse)))
            case ast.For() | ast.While():
                return self._loop(node, live, jumps)
            case ast.Break():
                return jumps.at_break
            case ast.Continue():
                return jumps.at_continue
            case _:
                return self._simple(node, live)

    @abstractmethod
    def _branch(self, test: ast.expr, then: Live, otherwise: Live) -> Live:
        """Return what is live above an `if`, given what is live at the top of each arm."""

    @abstractmethod
    def _loop(self, node: ast.For | ast.While, live: Live, jumps: Jumps[Live]) -> Live: ...

    @abstractmethod
    def _simple(self, node: ast.stmt, live: Live) -> Live:
        """Return what is live above any other statement, `return` included."""
