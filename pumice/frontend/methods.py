"""Gives the builder the methods of states and structs, which are inlined by their source.

    tree = b.state("tree", like)
    tree.nearest(p)        ->    the body of `BVH.nearest`, as a decorated kernel would get it

Python would run a method's `if` and `for` itself, on values that only the launch knows. So the
builder hands out each state as an instance of a subclass, whose methods and properties inline.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any, NoReturn

from pumice.frontend.syntax.inlining import call_with_source
from pumice.frontend.values.compound.aggregates import Record
from pumice.frontend.values.compound.iterators import GeneratorCall
from pumice.frontend.values.objects import class_of
from pumice.frontend.values.trace import Trace
from pumice.frontend.variables import AggregateVariable, Variable
from pumice.language.python import classes
from pumice.language.python.classes import is_users, items_of, origin_of, own_member

_STEMS = [side + stem for stem in classes.STEMS.values() for side in ("", "r", "i")]
_SPECIAL = [f"__{stem}__" for stem in (*_STEMS, "call", "setitem")]
"""The methods that Python looks up in the class, and not through `__getattribute__`."""


@dataclass(frozen=True)
class Method:
    """A method that has been read from a state. Calling it writes its body."""

    trace: Trace
    bound: Any

    def __call__(self, *args: object, **keywords: object) -> Any:
        return inline(self.trace, for_compiler(self), args, keywords)


@dataclass(frozen=True)
class Items:
    """What calling a generator method gives. Only `for_each` can loop over it."""

    DESCRIPTION = "a generator"

    trace: Trace
    call: GeneratorCall

    def __iter__(self) -> NoReturn:
        message = "Python cannot loop over this generator, whose items only the launch knows"
        raise self.trace.error("type", message, "write `@b.for_each(...)` above `def _(item):`")


def inlines_itself(function: object) -> bool:
    """Return whether this is a method that has been read from a state or from a record."""
    return isinstance(function, Method) or getattr(function, "__module__", "") == Record.__module__


def inline(t: Trace, function: Any, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
    """Inline a function that the builder's user calls, and return the result in their form."""
    if t.source is not None:
        return call_with_source(t, function, args, keywords)
    named = {name: for_compiler(x) for name, x in keywords.items()}
    return for_user(t, call_with_source(t, function, for_compiler(tuple(args)), named))


def for_user(t: Trace, x: Any) -> Any:
    """Return a value in which each state has methods that inline."""
    if isinstance(x, GeneratorCall):
        return Items(t, x)
    if not classes.is_only_its_items(x):
        return x
    kind, items = type(x), (for_user(t, item) for item in items_of(x))
    return tuple.__new__(_inlining_class(t, kind) if _has_code(kind) else kind, items)


def for_compiler(x: Any) -> Any:
    """Undo `for_user`, and replace each variable with what it holds now."""
    if isinstance(x, Variable | AggregateVariable):
        return x.get()
    if isinstance(x, Items):
        return x.call
    if isinstance(x, Method):
        own = x.bound
        is_bound = isinstance(own, MethodType)
        return MethodType(own.__func__, for_compiler(own.__self__)) if is_bound else own
    if classes.is_only_its_items(x):
        kind = type(x).__bases__[0] if is_state(x) else type(x)
        return tuple.__new__(kind, map(for_compiler, items_of(x)))
    return x


def is_state(x: object) -> bool:
    """Return whether `x` is a state that `for_user` has made."""
    return isinstance(x, tuple) and type(x).__module__ == __name__


def has_operators(x: object) -> bool:
    return is_state(x) and classes.own_operator(type(x).__bases__[0]) is not None


def is_method(function: FunctionType, first: object) -> bool:
    """Return whether a function is a method of its first argument, a state or a record."""
    is_own = is_state(first) or isinstance(first, Record | AggregateVariable)
    return is_own and own_member(class_of(for_compiler(first)), function.__name__) is function


def _has_code(kind: type) -> bool:
    members = (own_member(kind, name) for name in dir(origin_of(kind)))
    return is_users(origin_of(kind)) and any(
        classes.is_method(x) or isinstance(x, property) for x in members
    )


def _inlining_class(t: Trace, kind: Any) -> Any:
    def get(state: Any, name: str) -> Any:
        member = own_member(kind, name)
        if isinstance(member, property):
            return inline(t, member.fget, [state], {})
        if classes.is_method(member):
            return Method(t, classes.bind(member, state, origin_of(kind)))
        return kind.__getattribute__(state, name)

    def special(name: str) -> Callable[..., Any]:
        return lambda state, /, *args, **keywords: get(state, name)(*args, **keywords)

    members = {x: special(x) for x in _SPECIAL if isinstance(own_member(kind, x), FunctionType)}
    others = {"__getattribute__": get, "__module__": __name__, "__slots__": ()}
    return type(kind.__name__, (kind,), members | others)
