"""Writes a `kernel.call` for a Python function of numbers, and translates it once a signature.

    y = softplus(x) + softplus(z)    ->    %a = kernel.call @softplus(%x)
                                           %b = kernel.call @softplus(%z)

The first call is translated in place, like any other, so its errors and its constant results are
those of inlining. If it turns out to have computed only numbers from numbers, its operations move
into a `kernel.func`, and later calls with the same signature only call that.

A call hides how its results were computed, which a few of the front end's checks ask. They then
assume the worst, and a kernel that is refused is translated again with every call inlined.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.ir import SSAValue

from pumice.dialects.function import FuncOp
from pumice.frontend.growth import Attempt
from pumice.frontend.outlining import extraction
from pumice.frontend.outlining.signatures import (
    NotNumbers,
    Template,
    Templates,
    aggregates_in,
    can_be_filled,
    fill,
    objects_in,
)
from pumice.frontend.syntax.calls import MAX_CALL_DEPTH
from pumice.frontend.syntax.frames import Arguments, Frame, Function, Resolve
from pumice.frontend.values.compound.aggregates import changes_of, numbers
from pumice.frontend.values.control.scope import Cells
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.value import Value
from pumice.frontend.values.sequences import MAX_COPIES
from pumice.frontend.values.trace import MAX_NESTING

MIN_OPERATIONS = 8
"""A function of fewer operations and statements is cheaper to translate again than to call."""
MIN_OWN_OPERATIONS = 100
"""The same for Pumice's own functions, such as those of `pm.random`."""
OWN_CALLS_INLINED = 2
"""How often one of those is inlined first. Making a function costs half as much as translating."""


@dataclass(frozen=True)
class _Extent:
    """What inlining a call adds to the counts that the front end limits or watches."""

    operations: int
    effects: int
    choices: int
    nesting: int
    """How deeply its branches and loops nest."""
    copies: int
    """How often its unrolled loops repeat a statement."""
    depths: dict[Hashable, int]
    """The functions that it calls, itself included, each with how far below it they are."""


@dataclass(frozen=True)
class _Outlined:
    function: FuncOp
    result: Template
    """Its slots count the function's parameters, and then the function's results."""
    extent: _Extent


class Outliner:
    """Makes the calls of one translation. Those that are inlined go through its `growth`."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._growth = attempt, attempt.growth
        self._known: dict[Hashable, _Outlined | None] = {}
        """By signature. `None` is for a call that must be inlined."""
        self._inlined = Counter[Hashable]()
        """How often each of our own functions has been inlined, by signature."""
        self._entered: list[tuple[Hashable, int]] = []
        """Every call so far, as its function and its depth."""

    def call(
        self, frame: Frame, arguments: Arguments, write: Callable[[], Traced], resolve: Resolve
    ) -> Traced:
        """Return the result of the frame's call. `write` inlines the call in full."""
        function, templates = frame.function, Templates()
        self._entered.append((_identity(function), len(frame.translation.stack)))
        if self._growth:
            write = partial(self._growth.call, frame, arguments, write, resolve)
        try:
            signature = templates.of((function, *arguments.values()))
        except NotNumbers:
            return write()
        if not templates.positions or frame.t.stage:
            return write()
        if signature in self._known:
            known = self._known[signature]
            if known is None or not _is_within_limits(frame, known.extent):
                return write()
            self._count(frame, known.extent)
            for name, value in arguments.items():
                frame.scope[name] = value  # which names the values that have no name yet
            return _call(frame, known, list(templates.positions))
        if _is_ours(function) and self._inlined[signature] < OWN_CALLS_INLINED:
            # No one needs to see our own functions whole, so only long, repeated ones are called.
            self._inlined[signature] += 1
            before, result = frame.t.operations, write()
            if frame.t.operations - before < MIN_OWN_OPERATIONS:
                self._known[signature] = None
            return result
        self._known[signature], result = self._outline(frame, arguments, templates, write)
        return result

    def _outline(
        self, frame: Frame, arguments: Arguments, templates: Templates, write: Callable[[], Traced]
    ) -> tuple[_Outlined | None, Traced]:
        """Inline a call, and replace what that wrote with a `kernel.call` if it can be one."""
        t, translation, given = frame.t, frame.translation, list(templates.positions)
        last, changes, slices = t.block.last_op, len(translation.changed), translation.slices
        cells = Cells(translation.cells)
        result, extent = self._measure(frame, write)
        ops = extraction.written_after(last, t.block)
        everything = extraction.with_nested(ops)
        if (
            extent.operations < MIN_OPERATIONS
            or translation.slices > slices
            or cells.changed()
            or _shares_objects(arguments, translation.changed[changes:], result)
            or not extraction.is_self_contained(everything, given)
            or (self._growth and self._growth.is_sketch)
        ):
            return None, result
        try:
            template = templates.of(result)
        except NotNumbers:
            return None, result
        returned = list(templates.positions)[len(given) :]
        if not returned or not can_be_filled(template):
            return None, result
        parameters = dict(_parameter_names(arguments))
        function = extraction.extract(t, frame.function.name, ops, parameters, returned)
        self._attempt.has_calls = t.write_backs.is_blind = True
        outlined = _Outlined(function, template, extent)
        return outlined, _call(frame, outlined, given)

    def _measure(self, frame: Frame, write: Callable[[], Traced]) -> tuple[Traced, _Extent]:
        t, translation, first = frame.t, frame.translation, len(self._entered) - 1
        operations, effects, choices = t.operations, t.effects, t.choices
        deepest, most_copies = t.deepest, translation.most_copies
        t.deepest, translation.most_copies = t.nesting, translation.copies
        result = write()
        depths: dict[Hashable, int] = {}
        for function, depth in self._entered[first:]:
            depths[function] = max(depths.get(function, 0), depth - len(translation.stack))
        extent = _Extent(
            t.operations - operations,
            t.effects - effects,
            t.choices - choices,
            t.deepest - t.nesting,
            translation.most_copies // max(translation.copies, 1),
            depths,
        )
        t.deepest = max(t.deepest, deepest)
        translation.most_copies = max(translation.most_copies, most_copies)
        return result, extent

    def _count(self, frame: Frame, extent: _Extent) -> None:
        """Count a call as if it had been inlined, which it may yet be."""
        t, translation = frame.t, frame.translation
        t.count_operations(extent.operations)
        t.effects += extent.effects
        t.choices += extent.choices
        t.deepest = max(t.deepest, t.nesting + extent.nesting)
        translation.most_copies = max(translation.most_copies, translation.copies * extent.copies)
        self._entered += ((x, len(translation.stack) + n) for x, n in extent.depths.items())


def _call(frame: Frame, outlined: _Outlined, given: Sequence[SSAValue]) -> Traced:
    t, end = frame.t, outlined.function.body.block.last_op
    assert end is not None
    t.operations -= 1  # The limit is on the kernel with its calls inlined.
    results = t.call(outlined.function, given)
    for result, returned in zip(results, end.operands, strict=True):
        result.name_hint = returned.name_hint
    return fill(t, outlined.result, [*given, *results])


def _identity(function: Function) -> Hashable:
    return function.node, function.python


def _is_ours(function: Function) -> bool:
    return str(function.python.__globals__.get("__name__")).startswith("pumice.")


def _is_within_limits(frame: Frame, extent: _Extent) -> bool:
    """Return whether inlining a call here would surely neither recur nor nest too deeply."""
    translation = frame.translation
    return (
        frame.t.nesting + extent.nesting <= MAX_NESTING
        and translation.copies * extent.copies <= MAX_COPIES
        # A `sum` or its like at the deepest place takes further levels.
        and len(translation.stack) + max(extent.depths.values()) + 2 < MAX_CALL_DEPTH
        and not any(_identity(x.function) in extent.depths for x in translation.stack)
    )


def _shares_objects(arguments: Arguments, changed: Sequence[Traced], result: Traced) -> bool:
    """Return whether a call has changed or returned a record or vector that others may hold."""
    if any(changes_of(x) is not None for x in aggregates_in(tuple(changed))):
        return True
    given, returned = set(objects_in(tuple(arguments.values()))), objects_in(result)
    is_returned_twice = len(set(returned)) < len(returned)
    return is_returned_twice or not given.isdisjoint((*returned, *objects_in(tuple(changed))))


def _parameter_names(arguments: Arguments) -> Iterator[tuple[SSAValue, str]]:
    """Yield each IR value among the arguments once, with a name of its own."""
    seen, taken = set[SSAValue](), set[str]()
    for parameter, argument in arguments.items():
        for position, x in enumerate(numbers(argument)):
            if isinstance(x, Value) and x.ssa not in seen:
                name = parameter if x is argument else f"{parameter}{position}"
                while name in taken:
                    name += "_"
                seen.add(x.ssa)
                taken.add(name)
                yield x.ssa, name
