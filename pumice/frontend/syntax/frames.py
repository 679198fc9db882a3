"""The call of a function that is being inlined, and how its names are looked up."""

from __future__ import annotations

import ast
import builtins
import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any, Protocol, TypeAlias

from pumice.frontend.syntax.aliases import check_change
from pumice.frontend.syntax.analyses.summary import Summary, summary_of
from pumice.frontend.syntax.changes import ChangeLog, unused
from pumice.frontend.syntax.loop_memory import LoopMemory
from pumice.frontend.values import objects
from pumice.frontend.values.control.scope import (
    GENERATED,
    Conflict,
    Foreign,
    PartlyBound,
    Scope,
    State,
    content_of,
)
from pumice.frontend.values.kinds import SourceFunction, Traced
from pumice.frontend.values.layouts import NOTHING
from pumice.frontend.values.scalars.value import Truth
from pumice.frontend.values.trace import Trace, span
from pumice.language.captures import MISSING, Captures
from pumice.language.errors import CompileError, Location, Note
from pumice.language.python import stand_ins
from pumice.language.python.lazy import cached_property
from pumice.language.python.source import FunctionNode, NoSource, Source
from pumice.language.rewriting.simplifying import simplified
from pumice.language.states import dict_tuple

_INLINED = "complexes containers conversion derived factorizations matrices numbers reductions"
_INLINED += " spectral warps"
LIBRARY = ("pumice.random", stand_ins.__name__, *(f"pumice.library.{x}" for x in _INLINED.split()))
"""The modules of ours whose functions kernels inline. Their operations get the user's line."""


@dataclass(frozen=True, eq=False)
class Function(SourceFunction):
    """A function with source: a Python one, or one defined inside a kernel's `outer` frame."""

    DESCRIPTION = "a function"

    node: FunctionNode
    lines: Sequence[str]
    python: Any
    """This function, or the Python one that it is inside: the home of its globals."""
    defaults: tuple[Any, ...]
    keyword_defaults: dict[str, Any]
    outer: Frame | None = None

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "<lambda>")

    @cached_property
    def is_spatial(self) -> bool:
        """Whether it is in `pumice.spatial`, whose operations get the user's line too."""
        return str(self.python.__module__).startswith("pumice.spatial.")

    @cached_property
    def summary(self) -> Summary:
        return summary_of(self.node)

    @property
    def body(self) -> list[ast.stmt]:
        return self.summary.body

    @cached_property
    def signature(self) -> inspect.Signature:
        given, kinds = self.node.args, inspect.Parameter
        positional = [(x.arg, kinds.POSITIONAL_ONLY) for x in given.posonlyargs]
        positional += [(x.arg, kinds.POSITIONAL_OR_KEYWORD) for x in given.args]
        defaults = dict(
            zip((name for name, _ in reversed(positional)), reversed(self.defaults), strict=False)
        )
        defaults |= self.keyword_defaults
        rest = [(given.vararg.arg, kinds.VAR_POSITIONAL)] if given.vararg else []
        named = [(x.arg, kinds.KEYWORD_ONLY) for x in given.kwonlyargs]
        named += [(given.kwarg.arg, kinds.VAR_KEYWORD)] if given.kwarg else []
        everything = (*positional, *rest, *named)
        return inspect.Signature(
            [
                kinds(name, kind, default=defaults.get(name, kinds.empty))
                for name, kind in everything
            ]
        )

    def bind(self, t: Trace, args: Sequence[Traced], keywords: Arguments) -> Arguments:
        """Return the value of each parameter in a call."""
        try:
            bound = self.signature.bind(*args, **keywords)
        except TypeError as error:
            raise t.error("arguments", f"in this call of `{self.name}`: {error}") from None
        bound.apply_defaults()
        if rest := self.node.args.kwarg:
            bound.arguments[rest.arg] = dict_tuple(bound.arguments[rest.arg])
        return {name: objects.admit(t, x, name) for name, x in bound.arguments.items()}


Arguments: TypeAlias = dict[str, Traced]
"""Values by the names of a function's parameters."""
Resolve = Callable[[object], Function | None]
"""Gives the function that a call of some value would inline, if it is sure to inline one."""


class CallShortcuts(Protocol):
    """May give the result of a call without inlining it. See `growth` and `outlining`."""

    def call(
        self, frame: Frame, arguments: Arguments, write: Callable[[], Traced], resolve: Resolve
    ) -> Traced:
        """Return the result of the frame's call. `write` inlines the call in full."""


@dataclass
class Consumer:
    """What runs at each `yield` of a generator: the body of a loop, or an unpacking."""

    receive: Callable[[Traced], Truth]
    """Writes the code for one item, and returns whether that has left the loop."""
    variables: Sequence[Foreign] = ()
    """Those that `receive` may bind, and that someone may then read."""
    may_stop: bool = False
    unrolls: bool = False
    """Whether the number of items must be known, so that the generator's loops unroll."""


@dataclass
class Translation:
    """The state that all the frames of one kernel share."""

    trace: Trace
    shortcuts: CallShortcuts | None = None
    """Given only where the translation can be repeated, which a shortcut may make necessary."""
    stack: list[Frame] = field(default_factory=list)
    suspended: list[Frame] = field(default_factory=list)
    """The frames of the generators that wait at a `yield`."""
    copies: int = 1
    """How often the unrolled loops around the place being written repeat it."""
    most_copies: int = 1
    """The most that `copies` has been."""
    changed: list[Traced] = field(default_factory=list)
    """The records and vectors that have been changed, as they were before."""
    slices: int = 0
    """How many slices have had two run-time bounds. Their lengths depend on how those arose."""
    open_loop: LoopMemory | None = None
    """The memory of the innermost loop that is being written, in this function or in a caller."""
    cells: list[Foreign] = field(default_factory=list)
    """The variables that a call may bind through `nonlocal`."""
    raise_goes_on: set[FunctionNode] = field(default_factory=set)
    """The functions that a `raise` cannot leave. See `raising`."""
    _functions: dict[FunctionType, Function] = field(default_factory=dict)

    def function_of(self, python: FunctionType, source: Source | None = None) -> Function:
        if python not in self._functions:
            captures = self.trace.captures
            code = captures.attribute(python, "__code__")
            source = source if source and source.code is code else Source.of(python)
            try:
                node = simplified(source.node())
            except NoSource as error:
                help = "define it in a file or a notebook, reload it, or use `ir.KernelBuilder`"
                raise self.trace.error("no-source", str(error), help) from None
            has_defaults = node.args.defaults or node.args.kwonlyargs
            defaults = captures.attribute(python, "__defaults__") if has_defaults else None
            given: Any = captures.attribute(python, "__kwdefaults__") if has_defaults else None
            keywords = objects.keywords_of(self.trace, given or {})
            self._functions[python] = Function(node, source.lines, python, defaults or (), keywords)
        return self._functions[python]


class Frame:
    """One call of a function that is being inlined, with its variables."""

    def __init__(
        self, translation: Translation, function: Function, caller: Location | None
    ) -> None:
        self.translation, self.function, self.caller = translation, function, caller
        self.t, self.scope = translation.trace, Scope(translation.cells)
        self.node: ast.stmt | ast.expr = function.body[0]
        self.changes = ChangeLog(self.t)
        self.consumer: Consumer | None = None
        """In a generator, what receives its items."""
        self.has_raised = False
        """Whether any path ends in a `raise`."""
        self.has_returned = False
        """Whether any path reaches a `return`, or the end of the function."""
        self.updated_names: set[str] = set()
        """The names on which an augmented assignment, such as `+=`, has been translated."""
        self.mispredicted_names: set[Hashable] = set()
        """The names whose types in a loop were predicted wrongly. See `accumulators`."""
        self._locations: dict[ast.AST, Location] = {}

    @property
    def raise_leaves(self) -> bool:
        """Whether a `raise` jumps to the end of this function."""
        is_unpacked = self.consumer is not None and self.consumer.unrolls
        return not is_unpacked and self.function.node not in self.translation.raise_goes_on

    def locate(self, node: ast.stmt | ast.expr) -> Location:
        function = self.function
        if self.caller and (function.is_spatial or function.python.__module__ in LIBRARY):
            return self.caller
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        file, line = function.python.__code__.co_filename, node.lineno
        return span(file, line, function.lines[line - 1], node.col_offset, end, self.caller)

    @property
    def location(self) -> Location:
        """Where the translation is in this frame. Most nodes write nothing, and never ask."""
        if (found := self._locations.get(self.node)) is None:
            found = self._locations[self.node] = self.locate(self.node)
        return found

    def at(self, node: ast.stmt | ast.expr) -> _Visit:
        """Inside `with frame.at(node):`, operations and errors get the location of `node`."""
        return _Visit(self, node)

    def change(self, name: str, value: Traced) -> None:
        """Bind a name to a changed copy of its record or vector, while at the target."""
        if name in self.scope.nonlocals:
            self.changes.note_nonlocal(name)
        elif name not in self.function.summary.local_names:
            raise self.t.error("lost-change", *unused(name))
        old = content_of(self.scope[name])
        self.translation.changed.append(old)
        is_ours = self.function.python.__module__ in LIBRARY  # which relies on rows being copies
        if not check_change(self, name, old, value, in_function=not is_ours):
            self.changes.note_unshared(self.node)
        self.scope[name] = self.changes.make(self.node, name, old, value)

    def owner_of(self, name: str) -> Frame | None:
        """Return the frame in which a name is a local variable: this one, or one around it."""
        frame: Frame | None = self
        while frame is not None and name not in frame.function.summary.local_names:
            frame = frame.function.outer
        return frame

    def lookup(self, name: str) -> Traced:
        """Return the value of a name: a local, a closure's variable, a global or a built-in."""
        if owner := self.owner_of(name):
            binding = owner.scope[name]
            if name.endswith(GENERATED) and not isinstance(binding, Conflict):
                return content_of(binding)
            return self.read(binding, f"`{name}`")
        python, captures = self.function.python, self.t.captures
        if name in python.__code__.co_freevars and python.__closure__:
            value = captures.cell(python.__closure__[python.__code__.co_freevars.index(name)])
        else:
            namespace = python.__globals__
            is_ours = namespace.get("__name__") in LIBRARY  # `functools.wraps` copies `__module__`
            value = namespace.get(name, MISSING) if is_ours else captures.name(namespace, name)
            value = _built_in(captures, name) if value is MISSING else value
        if value is MISSING:
            raise self.t.error("unknown-name", f"the name `{name}` is not defined")
        return objects.admit(self.t, value, name)

    def read(self, binding: State, what: str) -> Traced:
        """Return what a variable holds, or raise unless it holds one thing on every path."""
        if isinstance(binding, Conflict):
            note = Note(f"{what} is read here", self.t.here)
            raise CompileError(
                replace(x, notes=(*x.notes, note)) for x in binding.error.diagnostics
            )
        if binding is NOTHING or isinstance(binding, PartlyBound):
            help = "give it a value before the branch or the loop that binds it"
            raise self.t.error("unbound", f"{what} may be read before it has a value", help)
        return binding


class _Visit:
    """The context manager of `Frame.at`. It is a class since it runs for every node."""

    __slots__ = "_frame", "_node", "_outer"

    def __init__(self, frame: Frame, node: ast.stmt | ast.expr) -> None:
        self._frame, self._node = frame, node

    def __enter__(self) -> None:
        frame = self._frame
        self._outer = frame.t.source, frame.node
        frame.t.source, frame.node = frame, self._node

    def __exit__(self, error: type[BaseException] | None, *details: object) -> None:
        if error is None:  # Otherwise, whoever catches it can still see where it was raised.
            self._frame.t.source, self._frame.node = self._outer


def _built_in(captures: Captures, name: str) -> Traced:
    """Return a name from `builtins`. Python's own never change, but a program may add others."""
    value = getattr(builtins, name, MISSING)
    is_pythons = value is NotImplemented or getattr(value, "__module__", None) == "builtins"
    return value if is_pythons or name == "__debug__" else captures.name(builtins.__dict__, name)
