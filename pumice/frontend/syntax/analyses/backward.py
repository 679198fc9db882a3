"""Walks a function's statements from last to first, as every analysis of liveness does."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Live = TypeVar("Live")


@dataclass(frozen=True)
class Jumps(Generic[Live]):
    """What is live where `break` and `continue` lead."""

    at_break: Live
    at_continue: Live


class BackwardWalk(ABC, Generic[Live]):
    """Each step is told what is live below a piece of code, and gives what is live above it."""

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
        """Given what is live at the top of each arm."""

    @abstractmethod
    def _loop(self, node: ast.For | ast.While, live: Live, jumps: Jumps[Live]) -> Live: ...

    @abstractmethod
    def _simple(self, node: ast.stmt, live: Live) -> Live:
        """Of any other statement, `return` included."""
