"""A kernel's hidden arguments: what it reads through `self`, and the arrays that it captures.

    class Wave:                                    launched as
        @pm.kernel
        def step(self, dt):                        step(Wave(u=..., c=...), dt, damping)
            self.u[i] += self.c * damping[i] * dt

Only the front end can tell what a kernel reads. So a launch passes what is known to be needed, and
if the front end asks for more, it learns that and starts again. The syntax of a method tells most
of it at once, so that a kernel from the disk cache seldom needs the front end.
"""

import ast
import inspect
import keyword
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from types import FunctionType
from typing import Any, TypeVar

from pumice.jit.arguments import spec_of
from pumice.jit.definitions import Definition, FunctionDefinition
from pumice.jit.specialization import is_array_operation
from pumice.jit.states import is_object, map_parts, parameters_of_items
from pumice.language.captures import Captured, UnlistedAttribute, UnlistedCapture, holds_array
from pumice.language.errors import CompileError
from pumice.language.python.classes import attributes_of, bases_of, is_method, origin_of, own_member
from pumice.language.python.source import NoSource, Source
from pumice.language.signature import Group, Parameter, Spec, constants_in, without_constants

R = TypeVar("R")

MAX_REMEMBERED = 256
"""For how many sets of argument types a kernel remembers the arrays that it captures."""


class HiddenArguments:
    """What one kernel's launches have learned of its hidden arguments."""

    def __init__(
        self, definition: Definition, drop_launches: weakref.WeakMethod[Any] | None = None
    ) -> None:
        """`drop_launches` makes the kernel let go of the compile-time arguments that it has had."""
        self._definition, self._drop_launches = definition, drop_launches
        self.attributes: dict[tuple[type, str], tuple[str, ...]] = {}
        self._captured: dict[Hashable, tuple[Captured, ...]] = {}

    def forget(self) -> None:
        self._captured.clear()

    @property
    def has_captured(self) -> bool:
        return bool(self._captured)

    def captured(self, specs: Sequence[Spec]) -> tuple[Captured, ...]:
        """Return the captured arrays for arguments of these types. A function may be one."""
        known = self._captured.get(_key_of(specs), ()) if self._captured else ()
        return known and tuple(x for x in known if holds_array(x.read()))

    def note_self(self, instance: Any) -> None:
        """Learn what the kernel's own text reads through `self`, for the class of this one."""
        if is_object(instance) and (type(instance), "self") not in self.attributes:
            if isinstance(self._definition, FunctionDefinition):
                found: dict[tuple[type, str], dict[str, None]] = {(type(instance), "self"): {}}
                _Reads(found).of_method(self._definition.function, instance, "self")
                self.attributes = self.attributes | {x: tuple(y) for x, y in found.items()}

    def learn_attribute(self, miss: UnlistedAttribute, passed: "Passed") -> bool:
        """Pass an attribute from now on. Return whether the object is one that a launch passes."""
        labels = [*_labels_of(miss.kind, passed.parameters, passed.specs)]
        for key in ((origin_of(miss.kind), label) for label in labels):
            names = (*self.attributes.get(key, ()), miss.name)
            self.attributes = self.attributes | {key: tuple(dict.fromkeys(names))}
        return bool(labels)

    def learn_capture(self, miss: UnlistedCapture, passed: "Passed") -> bool:
        """Pass a captured array from now on, and drop those that the kernel no longer reads."""
        if is_array_operation(self._definition):  # whose callers plan by the arrays that they pass
            return False
        names = (miss.place[2], miss.name, "captured")
        stem = next(x for x in names if x.isidentifier() and not keyword.iskeyword(x)).strip("_")
        taken = {x.name for x in self._definition.parameters} | {x.parameter for x in miss.earlier}
        name = next(x for n in count(1) if (x := stem + f"_{n}" * (n > 1)) and x not in taken)
        if len(self._captured) >= MAX_REMEMBERED:
            self.forget()
        specs = passed.specs[: len(self._definition.parameters)]
        if self.captured(specs) == passed.captured:  # or another thread is ahead of this one
            if (key := _key_of(specs)) not in self._captured:
                self._watch(key, specs)
            self._captured[key] = (*miss.earlier, Captured(*miss.place, name))
        return True

    def _watch(self, key: Hashable, specs: Sequence[Spec]) -> None:
        """A closure or an object that is passed may hold arrays, which must not outlive its use.

        So each new one makes the kernel let go of the earlier ones. Those that the program still
        holds find their code in the cache, and what was learned of the others goes with them.
        """
        values = (getattr(x.value, "__self__", x.value) for x in constants_in(specs))
        mortals = [x for x in values if type(x).__weakrefoffset__ and not isinstance(x, type)]
        for value in mortals:
            weakref.finalize(value, self._captured.pop, key, None).atexit = False
        if mortals and self._drop_launches and (drop := self._drop_launches()):
            drop()


class Passed:
    """The arguments of one launch, with the hidden ones after those that the caller gave."""

    def __init__(
        self,
        hidden: HiddenArguments,
        parameters: Sequence[Parameter],
        given: Sequence[Any],
        take_in: Callable[[Parameter, Any], Any],
        is_example: bool = False,
    ) -> None:
        self._hidden, self.parameters, self.given = hidden, parameters, given
        if parameters and parameters[0].name == "self":
            hidden.note_self(given[0])
        take_apart = partial(map_parts, take_in, attributes=hidden.attributes)
        type_of = partial(spec_of, is_example=is_example)
        self.values = list(map(take_apart, parameters, given))
        """Each argument, with states as tuples and with each part as `take_in` has returned it."""
        self.specs = tuple(map(type_of, parameters, self.values))
        self.captured = hidden.captured(self.specs)
        for place in self.captured:
            parameter, value = Parameter(place.parameter), place.read()
            self.parameters, self.given = (*self.parameters, parameter), (*self.given, value)
            self.values.append(take_apart(parameter, value))
            self.specs += (type_of(parameter, self.values[-1]),)

    @contextmanager
    def learning(self) -> Iterator[None]:
        """Compile inside this. If the kernel reads more than was passed, it raises `Learned`."""
        try:
            yield
        except UnlistedAttribute as miss:
            is_learned = self._hidden.learn_attribute(miss, self)
            raise Learned(miss.error, self.specs) if is_learned else miss.error from None
        except UnlistedCapture as miss:
            is_learned = self._hidden.learn_capture(miss, self)
            raise Learned(miss.error, self.specs) if is_learned else miss.error from None


class Learned(Exception):
    """A launch has found a hidden argument, and must start again. See `until_learned`."""

    def __init__(self, error: CompileError, specs: Sequence[Spec]) -> None:
        self.error, self.state = error, (error.diagnostics, specs)


def until_learned(attempt: Callable[[], R]) -> R:
    """Repeat an attempt, which makes its own `Passed`, for as long as it learns something new."""
    states: list[object] = []
    while True:
        try:
            return attempt()
        except Learned as learned:
            # A property that makes a new object each time gives an array no place to be read from.
            if learned.state in states:
                raise learned.error from None
            states.append(learned.state)


def _key_of(specs: Sequence[Spec]) -> Hashable:
    """Return a key for some types that does not keep their constants alive."""
    return *map(without_constants, specs), *(x.identity for x in constants_in(specs))


def _labels_of(kind: type, parameters: Sequence[Parameter], specs: Sequence[Spec]) -> Iterator[str]:
    """Yield the label of each state of this kind among some arguments."""
    for parameter, spec in zip(parameters, specs, strict=True):
        if isinstance(spec, Group):
            if spec.kind is kind:
                yield parameter.name
            inner = parameters_of_items(parameter, spec.kind, len(spec.items))
            yield from _labels_of(kind, inner, spec.items)


class _Reads:
    """Finds the chains such as `self.grid.mass` in a method, and in the methods that it names."""

    def __init__(self, found: dict[tuple[type, str], dict[str, None]]) -> None:
        self._found = found
        self._entered: set[tuple[FunctionType, str]] = set()

    def of_method(self, function: Any, instance: Any, label: str) -> None:
        function = inspect.unwrap(function) if is_method(function) else None
        if not isinstance(function, FunctionType) or (function, label) in self._entered:
            return
        self._entered.add((function, label))
        with suppress(NoSource):  # which the front end reports, if it comes to that
            node = Source.of(function).node()
            for own in (*node.args.posonlyargs, *node.args.args)[:1]:
                for part in ast.walk(node):
                    self._follow(part, own.arg, instance, label)

    def _follow(self, node: ast.AST, own: str, instance: Any, label: str) -> tuple[Any, str] | None:
        """Note what a chain reads. If it ends at an object, return that with its label."""
        if isinstance(node, ast.Name) and node.id == own:
            return instance, label
        if not isinstance(node, ast.Attribute) or label.count(".") > 8:
            return None
        if (start := self._follow(node.value, own, instance, label)) is None:
            return None
        (owner, label), name = start, node.attr
        member = own_member(type(owner), name)
        if is_method(member) or isinstance(member, property) or name == "__class__":
            for found in (vars(base).get(name) for base in bases_of(type(owner))):  # for `super()`
                self.of_method(found.fget if isinstance(found, property) else found, owner, label)
            return None
        self._found.setdefault((type(owner), label), {})[name] = None
        inner = attributes_of(owner).get(name)
        return (inner, f"{label}.{name}") if is_object(inner) else None
