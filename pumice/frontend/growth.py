"""Finds out early that inlining would take a kernel past the limit on its size.

    def f2(x): return f1(x) + f1(x + 1)

Twenty such functions make a million calls, and writing them until the limit is met takes half a
minute. So once a kernel is large, two shortcuts apply. Neither overestimates its size.

- A call like an earlier one is only counted. That leaves a sketch and not a kernel, so if it stays
  within the limit, the kernel is translated again in full. Two calls with different constants are
  alike only if no constant chose what the first one wrote.
- The statements that a function runs whatever its arguments are counted from its syntax.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from pumice.frontend.syntax.analyses.liveness import may_leave, own_nodes
from pumice.frontend.syntax.frames import Arguments, Frame, Function, Resolve
from pumice.frontend.values.compound.aggregates import numbers
from pumice.frontend.values.control.scope import Cells, content_of
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.layouts import is_static, layout_of
from pumice.frontend.values.scalars.value import is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language.errors import CompileError
from pumice.language.signature import Fixed

LARGE = 2_500
"""A kernel of fewer operations than this pays nothing for the shortcuts."""
WORTH_SKIPPING = 500
"""The fewest operations in a call that repay the second translation which skipping it needs."""

_CONDITIONAL = (ast.IfExp, ast.BoolOp, ast.Compare, ast.Lambda, ast.GeneratorExp)
_ALWAYS_EVALUATED = (ast.Expr, ast.Assign, ast.AugAssign, ast.Return)

T = TypeVar("T")


class _Written(NamedTuple):
    """What inlining one call took, and what it gave."""

    operations: int
    effects: int
    result: Any


class Growth:
    """The shortcuts for one translation. `is_sketch` says whether any call has been skipped."""

    def __init__(self) -> None:
        self.is_sketch = False
        self._written: dict[Hashable, _Written] = {}
        self._least: dict[Hashable, int] = {}

    def call(
        self, frame: Frame, arguments: Arguments, write: Callable[[], Traced], resolve: Resolve
    ) -> Traced:
        """Return the result of a call, which `write` inlines unless a shortcut applies."""
        t = frame.t
        if t.operations < LARGE:
            return write()
        if not self._least:  # The kernel has only now become large.
            for outer in frame.translation.stack:
                self._check_least(Frame(frame.translation, outer.function, frame.caller), resolve)
        self._check_least(frame, resolve)
        form, constants = _likeness(t, frame.function, arguments)
        if known := self._written.get(form) or self._written.get((form, constants)):
            self.is_sketch = True
            t.effects += known.effects
            t.choices += form not in self._written
            t.count_operations(known.operations, _too_many_calls(frame.function, known.operations))
            return known.result
        operations, effects, choices = t.operations, t.effects, t.choices
        cells, result = Cells(frame.translation.cells), write()
        if t.operations - operations >= WORTH_SKIPPING and not cells.changed():
            has_constants = any(x is not None and is_static(x) for x in numbers(result))
            key = (form, constants) if has_constants or t.choices > choices else form
            self._written[key] = _Written(t.operations - operations, t.effects - effects, result)
        return result

    def _check_least(self, frame: Frame, resolve: Resolve) -> None:
        least = self._least_statements(frame, resolve)
        frame.t.check_size(least, _too_many_calls(frame.function, least))

    def _least_statements(self, frame: Frame, resolve: Resolve) -> int:
        """Return how many statements any call of this frame's function inlines, at least."""
        function = frame.function
        key = function.node, function.python, function.outer
        if key not in self._least:
            self._least[key] = count = 0  # Recursion has an error of its own.
            for statement in function.body:
                count += 1
                for name in _surely_called(statement):
                    with suppress(CompileError):  # The frame has not run, so it has no locals.
                        callee = resolve(frame.lookup(name))
                        if callee and not callee.summary.is_generator:
                            inner = Frame(frame.translation, callee, frame.caller)
                            count += self._least_statements(inner, resolve)
                may_end = may_leave([statement]) or function.summary.is_generator
                if may_end or isinstance(statement, ast.While):
                    break
            self._least[key] = count
        return self._least[key]


def _surely_called(statement: ast.stmt) -> Iterator[str]:
    evaluated = [statement] if isinstance(statement, _ALWAYS_EVALUATED) else []
    for node in own_nodes(evaluated, _CONDITIONAL):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            yield node.func.id


def _likeness(t: Trace, function: Function, arguments: Arguments) -> tuple[Hashable, Hashable]:
    """Return the form of a call, and its constants.

    Two calls that agree in both write as many operations, and give like results.
    """
    given = list(arguments.values())
    for closure in [function, *(x for x in numbers(tuple(given)) if isinstance(x, Function))]:
        while (outer := closure.outer) is not None:
            variables = outer.scope.bindings.items()
            given += (content_of(x) for name, x in variables if isinstance(name, str))
            closure = outer.function
    first_places: dict[int, int] = {}
    aliases = tuple(first_places.setdefault(id(x), n) for n, x in enumerate(numbers(tuple(given))))
    constants = {
        n: x for n, x in enumerate(numbers(tuple(given))) if is_numeric(x) and is_static(x)
    }
    form = function.node, function.python, layout_of(t, tuple(given)), aliases, tuple(constants)
    return form, tuple(map(Fixed, constants.values()))


def _too_many_calls(function: Function, size: int) -> str:
    return (
        f"every call is inlined, and one of `{function.name}` takes at least {size}: "
        "call it in a loop over a `range`, in place of calling it from many places"
    )


@dataclass
class Attempt:
    """One translation of a kernel, with the shortcuts that it may take."""

    growth: Growth | None
    may_call: bool
    """Whether a function of numbers may become a `kernel.call`. See `outlining`."""
    has_calls: bool = False


def translate_within_limit(translate: Callable[[Attempt], T]) -> T:
    """Translate with every shortcut, and again without one that has made the outcome doubtful."""
    attempt = Attempt(Growth(), may_call=True)
    while True:
        growth, may_call = attempt.growth, attempt.may_call
        try:
            result = translate(attempt)
            if not (growth and growth.is_sketch):
                return result
            growth = None
        except CompileError as error:
            if attempt.has_calls:  # which hide what a check may need to know
                growth, may_call = Growth(), False
            elif growth and growth.is_sketch and error.diagnostics[0].code != "too-large":
                growth = None  # A sketch reuses results, so any other complaint may be false.
            else:
                raise
        attempt = Attempt(growth, may_call)
