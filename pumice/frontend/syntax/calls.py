"""Makes a call from a kernel: of a function with source, or of a known one."""

import ast
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

from pumice.frontend import extensions
from pumice.frontend.builtins import containers, library, reducers
from pumice.frontend.syntax import generators, kernel_calls
from pumice.frontend.syntax.frames import Arguments, Consumer, Frame, Function
from pumice.frontend.values import objects, sequences
from pumice.frontend.values.compound.aggregates import numbers
from pumice.frontend.values.compound.iterators import (
    Counted,
    Generator,
    GeneratorCall,
    HeldIterator,
    OneShot,
    Unrolled,
)
from pumice.frontend.values.compound.tiles import Tile, elementwise
from pumice.frontend.values.control.loops import is_too_narrow, narrow_sum
from pumice.frontend.values.control.scope import Cells
from pumice.frontend.values.kinds import Traced, UserObject
from pumice.frontend.values.ordering import Extremum
from pumice.frontend.values.scalars.conversions import type_of
from pumice.frontend.values.scalars.value import describe, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language import host_only, records, remedies
from pumice.language.callees import Launchable
from pumice.language.python import classes
from pumice.language.python.iteration import own_iter
from pumice.language.python.stand_ins import (
    CACHED,
    OF_GENERATORS,
    STAND_INS,
    WITH_DEFAULT,
    stand_in,
)
from pumice.language.rewriting.yields import (
    FIRST,
    as_generator_function,
    assigned_inside,
)
from pumice.language.states import DictTuple, as_dict
from pumice.language.whole_arrays import is_for_whole_arrays

MAX_CALL_DEPTH = 32
_OF_NUMBERS = ("pumice.library.conversion", "pumice.random")
"""The modules whose functions are written in Pumice, yet apply to each element of a tile."""

_BUILT_IN = ("pumice.language", "numpy")
"""The modules whose Python functions a kernel never inlines, but for the stand-ins."""

_DECLINED: Any = object()
_GENERATORS = (Generator, GeneratorCall)

Run = Callable[[Frame, Arguments], Any]
"""Writes the body of a frame's function on these arguments."""


class Calls:
    """Makes the calls that one frame's function holds."""

    def __init__(self, frame: Frame, run: Run) -> None:
        self.frame, self.t, self._run = frame, frame.t, run

    def call(self, function: Any, args: Sequence[Traced], keywords: Arguments) -> Traced:
        """Call anything that a kernel can call, and return the result.

        Each way of calling gives `_DECLINED` for a function of another kind. The first one wins.
        """
        for way in (
            self._try_kernel,
            self._try_state,
            self._try_overload,
            self._try_reducer,
            self._try_stand_in,
            self._try_built_in,
            self._try_function,
            self._try_wrapper,
        ):
            if (result := way(function, args, keywords)) is not _DECLINED:
                return result
        return library.call(self.t, function, *args, **keywords)  # which says why it cannot

    def _try_kernel(self, function: Any, args: Sequence[Traced], keywords: Arguments) -> Traced:
        """`clear(a)` of another kernel inlines its function. Launching is for the host."""
        if isinstance(function, Launchable):
            return self.call(*kernel_calls.of_function(self.t, function, args, keywords))
        if kernel_calls.is_launching(function):
            raise kernel_calls.nested_launch(self.t)
        if refusal := host_only.refusal_of(function):
            raise self.t.error("unsupported-call", refusal, host_only.HELP)
        return _DECLINED

    def _try_state(self, function: Any, args: Sequence[Traced], keywords: Arguments) -> Traced:
        """`super()`, a dataclass and `dataclasses.replace` only move the parts of states."""
        if not objects.is_structural(function):
            return _DECLINED
        return objects.restructure(self.t, function, args, keywords)

    def _try_overload(self, function: Any, args: Sequence[Traced], keywords: Arguments) -> Traced:
        """`abs(x)` inlines the `__abs__` of a class that has one."""
        if not classes.is_operation(function) or not args or keywords:
            return _DECLINED
        own = objects.overloaded(self.t, function, *args)
        return _DECLINED if own is NotImplemented else own

    def _try_reducer(self, function: Any, args: Sequence[Traced], keywords: Arguments) -> Traced:
        """`sum(items)` becomes a loop."""
        is_reducer = any(function is known for known in reducers.REDUCERS)
        if not is_reducer or not _reduces(function, args, keywords):
            return _DECLINED
        defaults = {"start": 1} if function is math.prod else {}
        return self._reduce(function, *args, **(defaults | keywords))

    def _try_stand_in(self, function: Any, args: Sequence[Traced], keywords: Arguments) -> Traced:
        """`map(f, items)` inlines a function of ours that does what Python's does."""
        ours = stand_in(function, OF_GENERATORS)
        if ours is function or not args or not _generates(args[0]):
            ours = stand_in(function, WITH_DEFAULT if "default" in keywords else STAND_INS)
        if ours is function:
            return _DECLINED
        return self._of_source(self.frame.translation.function_of(ours), args, keywords)

    def _try_built_in(self, function: Any, args: Sequence[Traced], keywords: Arguments) -> Traced:
        """`math.sin(x)` goes to its handler, and an extension's function to its binding."""
        if _makes_vector(function):
            args = [self.unpack(x) if isinstance(x, _GENERATORS) else x for x in args]
        if library.is_known(function):
            return self._of_library(function, args, keywords)
        if binding := extensions.binding_of(function):
            return extensions.call(self.t, binding, args, keywords)
        if is_for_whole_arrays(function):
            name = function.__name__
            message = f"`{name}` is for whole arrays, outside a kernel"
            help = remedies.instead_of(name, _has_tile(args))
            raise self.t.error("unsupported-call", message, help or "for numbers, use NumPy's")
        return _DECLINED

    def _try_function(self, function: Any, args: Sequence[Traced], keywords: Arguments) -> Traced:
        """A function that has source is inlined."""
        if isinstance(function, Function):
            return self._of_source(function, args, keywords)
        if not isinstance(function, FunctionType):
            return _DECLINED
        home = str(function.__module__)
        if home.startswith(_BUILT_IN) and home != stand_in.__module__:
            return _DECLINED
        if home in _OF_NUMBERS and _has_tile(args):
            return elementwise(self.t, lambda *own: self.call(function, own, keywords), args)
        return self._of_source(self.frame.translation.function_of(function), args, keywords)

    def _try_wrapper(self, function: Any, args: Sequence[Traced], keywords: Arguments) -> Traced:
        """A bound method, a `partial`, a class or another object leads to some other function."""
        match function:
            case MethodType(__self__=Extremum()):
                return function(*args)
            case MethodType():
                return self.call(
                    function.__func__, [UserObject(function.__self__), *args], keywords
                )
            case partial() if not classes.first_defined(type(function), ["__call__"]):
                return self._call_partial(function, args, keywords)
            case type() if issubclass(function, tuple) and hasattr(function, "_fields"):
                return objects.construct(self.t, function, args, keywords)
            case object() if type(function) is CACHED:
                return self.call(self.t.captures.attribute(function, "__wrapped__"), args, keywords)
            case object() if isinstance(method := _call_method(self.t, function), FunctionType):
                return self.call(method, [UserObject(function), *args], keywords)
            case BuiltinMethodType(__self__=int() | float()) if not args and not keywords:
                return function()
            case _:
                return _DECLINED

    def keywords(self, given: Iterable[tuple[str | None, Traced]]) -> Arguments:
        """Return the keywords of a call. A name of `None` is for a dict that `**` spreads."""
        keywords: Arguments = {}
        for name, value in given:
            if name is not None:
                entries = {name: value}
            elif isinstance(value, DictTuple):
                entries = as_dict(value)
            else:
                raise self.t.error("type", f"`**` takes a dict, not {describe(value)}")
            if repeated := keywords.keys() & entries.keys():
                raise self.t.error("arguments", f"this call gives `{min(repeated)}` twice")
            keywords |= entries
        return keywords

    def _of_library(self, function: Any, args: Sequence[Traced], keywords: Arguments) -> Traced:
        self._check_arguments(function, (*args, *keywords.values()))
        cells = Cells(self.frame.translation.cells)
        result = library.call(self.t, function, *args, **keywords)
        if (name := cells.changed()) and getattr(function, "__module__", "builtins") != "builtins":
            message = (
                f"`{function.__name__}` calls its function in no fixed order, "
                f"so that cannot assign the `nonlocal` variable `{name}`"
            )
            raise self.t.error("unsupported-call", message, "return the value as part of a tuple")
        return result

    def _check_arguments(self, function: object, args: Sequence[Traced]) -> None:
        """Refuse arguments with methods of their own, which a built-in function would ignore."""
        if function is isinstance or function in containers.HANDLERS:
            return
        if function in (zip, reversed, len) and any(isinstance(x, _GENERATORS) for x in args):
            message = f"`{function.__name__}` needs a length, and a generator has none"  # pyright: ignore
            help = "loop over `enumerate` of it, or make a `tuple` of it if its length is fixed"
            raise self.t.error("type", message, help)
        objects.watch_dtypes(self.t, args)
        is_measure = function is len  # which has had its turn at the class's own `__len__`
        objects.check_plain(self.t, args, () if is_measure else objects.SEQUENCE_METHODS)
        if library.is_pure(function):
            objects.check_plain(self.t, args, objects.CONVERSIONS)

    def _call_partial(
        self, function: partial[object], args: Sequence[Traced], keywords: Arguments
    ) -> Traced:
        t = self.t
        t.captures.evaluate(len, (function.keywords,))  # in case one is added
        named = objects.keywords_of(t, function.keywords)
        named = {name: objects.admit(t, x, name) for name, x in named.items()}
        fixed = objects.admit(t, function.args, "partial")
        return self.call(function.func, [*fixed, *args], named | keywords)

    def unpack(self, x: Traced) -> tuple[Any, ...]:
        """Return the items of a sequence or a generator whose length is known while compiling."""
        if isinstance(x, Generator):
            return self._reduce(tuple, x)
        if isinstance(x := self.iterable(x), GeneratorCall):
            return generators.items_from(self.t, partial(self.consume, x))
        return sequences.unpack(self.t, x)

    def iterable(self, x: Traced) -> Traced:
        """Return what a loop over `x` goes through: the result of its `__iter__`, or `x` itself."""
        x = x.iterator if isinstance(x, HeldIterator) else x
        if isinstance(x, Generator):
            first = self._held(x.first)
            return GeneratorCall(
                self._defined(as_generator_function(x.node)), {FIRST: first}, self.t.here
            )
        if not own_iter(cls := objects.class_of(x)):
            return x
        return self.call(self.t.captures.attribute(classes.origin_of(cls), "__iter__"), [x], {})

    def consume(self, call: GeneratorCall, consumer: Consumer) -> bool:
        """Write a generator's body, and return whether it may run out of items."""
        self._check_nesting(call.function)
        frame = generators.start(self.frame.translation, call, consumer)
        self._run(frame, call.arguments)
        return frame.has_returned

    def _of_source(self, function: Function, args: Sequence[Traced], keywords: Arguments) -> Traced:
        """Call a function with source: inline it, unless a shortcut gives its result."""
        translation = self.frame.translation
        args = list(map(self._passed, args))
        keywords = {name: self._passed(x) for name, x in keywords.items()}
        if function.summary.is_generator:
            return GeneratorCall(function, function.bind(self.t, args, keywords), self.t.here)
        frame, arguments = self._enter(function, args, keywords)
        if translation.shortcuts is None or _has_iterator(arguments.values()):
            return self._run(frame, arguments)
        write = partial(self._run, frame, arguments)
        return translation.shortcuts.call(frame, arguments, write, self._surely_inlined)

    def _passed(self, x: Traced) -> Traced:
        """Return an argument. A generator expression takes this frame's variables with it."""
        return self.iterable(x) if isinstance(x, Generator) else x

    def _check_nesting(self, function: Function) -> None:
        """Refuse recursion. A function may well be called again by what it was handed to run."""
        t, translation = self.t, self.frame.translation
        if function.python not in STAND_INS.values() and any(
            function.node is frame.function.node
            and function.outer is frame.function.outer
            and function.python is frame.function.python
            and not _has_iterator(frame.scope.bindings.values())
            for frame in translation.stack
        ):
            raise t.error("recursion", f"`{function.name}` calls itself", "write it as a loop")
        if len(translation.stack) > MAX_CALL_DEPTH:
            raise t.error("too-deep", f"calls nest past {MAX_CALL_DEPTH} levels here")

    def _enter(
        self, function: Function, args: Sequence[Traced], keywords: Arguments
    ) -> tuple[Frame, Arguments]:
        """Return the frame for a call, and the value of each of the function's parameters."""
        self._check_nesting(function)
        frame = Frame(self.frame.translation, function, self.t.here)
        return frame, function.bind(self.t, args, keywords)

    def _surely_inlined(self, function: object) -> Function | None:
        if isinstance(function, FunctionType) and not classes.is_stable(function.__module__):
            is_inlined = not library.is_known(function) and not extensions.binding_of(function)
            return self.frame.translation.function_of(function) if is_inlined else None
        return function if isinstance(function, Function) else None

    def _defined(self, node: ast.FunctionDef) -> Function:
        """Return a generated function, as if this frame's own had defined it."""
        outer = self.frame.function
        return Function(node, outer.lines, outer.python, (), {}, self.frame)

    def _held(self, x: Traced) -> Traced:
        """Return an iterable in a form that a generated function may take as a parameter."""
        x = self.iterable(x) if isinstance(x, Generator) else x
        return HeldIterator(x) if isinstance(x, Counted | Unrolled | GeneratorCall) else x

    def _reduce(
        self, function: Callable[..., object], items: Traced, start: Traced = 0, key: Traced = None
    ) -> Any:
        """Write `sum`, `min` or their like over an iterable, as the loop that `reducers` makes."""
        if isinstance(items, Generator) and assigned_inside([items.node]):
            items = self.iterable(items)
        is_generator = isinstance(items, Generator)
        node = items.node if is_generator else None
        made = reducers.as_function(function, node, self.frame.node)
        first, defined = self._held(items.first if is_generator else items), self._defined(made)
        if function in (min, max):
            extremum = Extremum(self.t, "minimum" if function is min else "maximum", key)
            best = self._run(*self._enter(defined, [first, extremum.enter, extremum.better], {}))
            # With no items it faults. `False` is the weakest 0, which takes any type that it meets.
            return False if best is None else extremum.item(best)
        result = self._run(*self._enter(defined, [first, start], {}))
        if function is sum and is_numeric(total := next(numbers(result), None)):
            plain = next(numbers(start), None)
            if is_numeric(plain) and is_too_narrow(self.t, plain, type := type_of(self.t, total)):
                raise narrow_sum(self.t, "this total", type)
        return result


def _makes_vector(function: object) -> bool:
    return (
        function is records.vec or function is records.mat or type(function) is records.VectorType
    )


def _has_tile(args: Iterable[Traced]) -> bool:
    return any(isinstance(x, Tile) for x in args)


def _has_iterator(args: Iterable[Traced]) -> bool:
    return any(isinstance(x, OneShot) for x in args)


def _generates(x: Traced) -> bool:
    return isinstance(x, _GENERATORS) or bool(own_iter(objects.class_of(x)))


def _reduces(function: object, args: Sequence[Traced], keywords: Arguments) -> bool:
    """Return whether a call is on one iterable, with at most the start of a sum or a `key`."""
    if function is sum:
        return len(args) + len(keywords) in (1, 2) and bool(args) and set(keywords) <= {"start"}
    if function is math.prod:  # of constants, Python's own gives a constant
        is_constant = library.is_plain((*args, *keywords.values()))
        return len(args) == 1 and set(keywords) <= {"start"} and not is_constant
    if function in (min, max):
        return len(args) == 1 and set(keywords) <= {"key"} and not isinstance(args[0], tuple)
    return len(args) == 1 and not keywords


def _call_method(t: Trace, x: object) -> object:
    """Return the `__call__` of `x`'s class, if that class is a user's."""
    cls = objects.class_of(x)
    return objects.member(t, cls, "__call__") if classes.is_users(cls) else None
