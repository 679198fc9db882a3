"""The hooks that an instrumented function calls, which apply type inference's notes for a site."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from pumice.debug.execution.generators import resumed, trips
from pumice.debug.execution.instrument import HOOKS, codes_in, instrument
from pumice.debug.execution.machine import Execution, Loop
from pumice.debug.functions import containers, lookup, parallel
from pumice.debug.machine import Notes
from pumice.debug.operations import (
    access,
    calls,
    containment,
    exceptions,
    generators,
    objects,
    sequences,
    stores,
)
from pumice.debug.operations.operators import convert, update_view
from pumice.debug.syntax import UFUNCS, Site
from pumice.debug.values.kinds import mark_negatives
from pumice.debug.values.lists import List
from pumice.debug.values.memory import Array
from pumice.debug.values.numbers import OPERATORS
from pumice.language.python.source import FunctionNode
from pumice.language.rewriting.intrinsics import INTRINSICS
from pumice.language.states import dict_tuple

_PYTHON_OPERATORS = {op: OPERATORS[ufunc] for op, ufunc in UFUNCS.items() if ufunc in OPERATORS}


class _Fetched(NamedTuple):
    """The first half of an augmented assignment."""

    site: Site
    owner: Any
    steps: tuple[Any, ...]
    value: Any
    suspensions: int
    """How often the work item had let others run by then."""


class Hooks:
    Unbound = NameError
    slice = slice
    intrinsic = staticmethod(INTRINSICS.__getitem__)
    hold = staticmethod(dict_tuple)

    def __init__(self, m: Execution) -> None:
        self._m, self.admit = m, m.admit
        m.captured |= sequences.shown_axes(m)
        self._kept: Any = None
        self._instrumented: dict[FunctionType, FunctionType] = {}
        self._own_codes: set[CodeType] = set()
        m.run_function = self._run

    def instrumented(
        self, function: FunctionType, node: FunctionNode | None = None
    ) -> FunctionType:
        """Return a function with the same globals and closure, whose code calls these hooks."""
        if function.__code__ in self._own_codes:  # it was defined inside such a function
            return function
        if function not in self._instrumented:
            code = instrument(node or calls.tree_of(function), function.__code__, self._m.has_lists)
            self._own_codes.update(codes_in(code))
            cells = dict(
                zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
            )
            cells[HOOKS] = CellType(self)
            closure = tuple(cells[name] for name in code.co_freevars)
            defaults = tuple(map(self.admit, function.__defaults__ or ()))
            made = FunctionType(code, function.__globals__, None, defaults, closure)
            named = function.__kwdefaults__ or {}
            made.__kwdefaults__ = {name: self.admit(x) for name, x in named.items()}
            self._instrumented[function] = made
        return self._instrumented[function]

    def _at(self, site: Site, operands: Any) -> Any:
        m = self._m
        m.site = site
        return mark_negatives(operands, m.notes.negatives.get(site))

    def keep(self, value: Any) -> Any:
        """Hold a value for `kept`, which comes before anything else can run."""
        self._kept = value
        return value

    def kept(self) -> Any:
        return self._kept

    def meet(self, key: Hashable, value: Any) -> Any:
        m = self._m
        if (like := m.notes.types.get(key)) is None:
            return value
        if isinstance(key, tuple):
            m.site = key if isinstance(key[0], int) else key[0]
        return convert(m, m.admit(value), like)

    def truth(self, site: Site, value: Any) -> bool:
        """Test a value, by a call if its class has a `__bool__` or a `__len__`, and `keep` it."""
        m, holds = self._m, NotImplemented
        if (site, "truth") in m.notes.types:
            m.site = site
            holds = objects.overloaded(m, bool, value)
        holds = bool(value) if holds is NotImplemented else holds
        self.keep(value)
        return holds

    def operate(self, site: Site, op: str, *operands: Any, in_place: bool = False) -> Any:
        if op in _PYTHON_OPERATORS:
            self._m.check_overflow(_PYTHON_OPERATORS[op], *operands)
        if site in self._m.notes.constants:
            return self._m.notes.constants[site]
        self._m.site, operands = site, containment.prepared(op, operands)
        if (own := containment.operate(self._m, op, operands, in_place)) is not NotImplemented:
            return own
        if (own := calls.overloaded(self._m, op, operands, in_place)) is not NotImplemented:
            return own
        if calls.makes_tuple(op, operands):
            return calls.make_tuple(op, *operands)
        if in_place and isinstance(view := operands[0], Array):
            return update_view(self._m, UFUNCS[op], view, operands[1], self._m.updating(op))
        return calls.operate(self._m, op, *self._at(site, operands))

    def read(self, site: Site, owner: Any, *steps: Any) -> Any:
        return self.meet(site, access.read(self._m, owner, self._at(site, steps)))

    def argument(self, site: Site, function: Any, owner: Any, *steps: Any) -> Any:
        """Read a call's first argument."""
        copies = not calls.is_in(function, parallel.ATOMICS)
        return self.meet(site, access.read(self._m, owner, self._at(site, steps), copies))

    def write(self, site: Site, value: Any, owner: Any, *steps: Any) -> Any:
        return stores.assign(self._m, owner, self._at(site, steps), value)

    def fetch(self, site: Site, op: str, owner: Any, *steps: Any) -> _Fetched:
        with self._m.updating(op):
            value = self.read(site, owner, *steps)
        return _Fetched(site, owner, steps, value, self._m.item.suspensions)

    def update(self, site: Site, op: str, target: _Fetched, operand: Any) -> Any:
        m, old = self._m, target.value
        with m.updating(op) as is_atomic:
            if is_atomic and m.item.suspensions > target.suspensions:
                # Other items have run while this one computed the operand.
                old = self.read(target.site, target.owner, *target.steps)
        value = self.operate(site, op, old, operand, in_place=isinstance(old, List | Array))
        if isinstance(old, Array) and value is old:
            return target.owner
        with m.updating(op):
            return self.write(target.site, value, target.owner, *target.steps)

    def unpack(self, site: Site, value: Any) -> tuple[Any, ...]:
        self._m.site = site
        return sequences.unpack(self._m, generators.iterable(self._m, value))

    def fit(self, site: Site, value: Any, star: int | None, *inner: Any) -> tuple[Any, ...]:
        """Unpack for some targets. Each of `inner` is `None`, or says how its own item unpacks."""
        m, count = self._m, len(inner)
        m.site, value = site, parallel.ids_to_unpack(value, count if star is None else None)
        items = sequences.unpack_into(m, generators.iterable(m, value), count, star)
        pairs = zip(items, inner, strict=True)
        return tuple(x if shape is None else self.fit(site, x, *shape) for x, shape in pairs)

    def fit_each(self, site: Site, items: Iterator[Any], *shape: Any) -> Iterator[Any]:
        return (self.fit(site, item, *shape) for item in items)

    def fail(self, site: Site, text: object) -> None:
        self._m.site = site
        self._m.fault("assert", f"assertion failed: {text}")

    def raised(self, site: Site, cls: type, *args: Any) -> exceptions.Raised:
        self._m.site = site
        self._m.fault("assert", exceptions.message_of(cls, args))
        return exceptions.Raised()

    def generate(self, expression: Iterator[Any]) -> Iterator[Any]:
        return resumed(self._m, expression, self._m.notes)

    def call(self, site: Site, function: Any, /, *args: Any, **keywords: Any) -> Any:
        m = self._m
        notes, depth = m.notes, len(m.item.loops)
        m.site = site
        function, args, keywords = calls.of_function(m, function, args, keywords)
        m.check_overflow(function, *args)
        function, args = generators.prepared(m, function, args)
        if site in notes.constants:
            is_typed = isinstance(notes.constants[site], np.integer)
            if is_typed and calls.is_in(function, containers.ACCUMULATING):
                lookup.handler_of(m, function)(m, *args, **keywords)  # for its warnings
            for generator in filter(inspect.isgenerator, args):
                self.unpack(site, generator)  # for its side effects
            return notes.constants[site]
        m.site, args = site, tuple(map(m.admit, args))
        if rearrange := objects.rearranging(function):
            return rearrange(*args, **keywords)
        if not keywords and (own := objects.overloaded(m, function, *args)) is not NotImplemented:
            return own
        args = self._at(site, args)
        if calls.has_source(function):
            return self._run(function, args, keywords)
        result = lookup.handler_of(m, function)(m, *args, **keywords)
        m.notes = notes  # `any` and `all` may leave a generator part-way
        del m.item.loops[depth:]
        return self.meet(site, result)

    def _run(self, function: FunctionType, args: Any, keywords: dict[str, Any]) -> Any:
        m = self._m
        notes, site, depth = m.notes, m.site, len(m.item.loops)
        m.notes = notes.inner.get((site, "call")) or Notes(function.__code__.co_filename, m.place)
        inner, result = m.notes, self.instrumented(function)(*args, **keywords)
        m.notes, m.site = notes, site
        del m.item.loops[depth:]  # those that it returned from
        if inspect.isgeneratorfunction(function):
            return resumed(m, result, inner)
        return convert(m, result, inner.types.get("return"))

    def iterate(self, site: Site, iterable: Any, may_spin: bool) -> Iterator[Any]:
        m = self._m
        m.site = site
        if inspect.isgenerator(iterable := generators.iterable(m, iterable)):
            return trips(m, iterable, site, may_spin)
        is_unpacked = (site, "unpacked") in m.notes.types
        sequence = sequences.as_sequence(
            m, sequences.unpack(m, iterable) if is_unpacked else iterable
        )

        def items() -> Iterator[Any]:
            m.item.loops.append(loop := Loop(m.notes))
            for k in range(sequence.count):
                if not m.begin_trip(may_spin):
                    break
                m.notes, m.site = loop.notes, site
                item = self.meet((site, "item"), sequence.item(k))
                m.notes = loop.notes.inner.get((site, k), loop.notes)
                yield item
            self.leave()

        return items()

    def enter(self) -> None:
        self._m.item.loops.append(Loop(self._m.notes))

    def again(self, condition: Any) -> bool:
        if condition and self._m.begin_trip(may_spin=True):
            return True
        self.leave()
        return False

    def leave(self) -> None:
        self._m.notes = self._m.item.loops.pop().notes
