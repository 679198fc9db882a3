"""Finds what a user's class defines itself, and which methods Python calls for an operation.

A kernel holds a named tuple by its items, and an `IntEnum` or another subclass of a number by its
value. The class may still change what an operator or an attribute means:

    methods_for(operator.mul, (float, Dual))    ->    Dual.__rmul__, with the operands swapped
"""

import math
import operator
from collections import namedtuple
from collections.abc import Callable, Iterator, Sequence
from enum import Flag
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any, ClassVar, NamedTuple, TypeGuard

import numpy as np

MISSING: Any = object()

STABLE_MODULES = ("builtins", "math", "cmath", "operator", "numpy", "ml_dtypes", "pumice")
"""Modules whose attributes are taken never to change. That keeps each launch's checks short."""

VALUE_CLASSES: tuple[type[Any], ...] = (tuple, int, float, complex, str, np.generic)
FIELD = type(vars(namedtuple("Pair", "first"))["first"])
"""The class of the descriptor that reads a field of a named tuple."""

Operation = Callable[..., Any]

OPERATORS: dict[str, Operation] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "MatMult": operator.matmul,
    "Div": operator.truediv,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "Pow": operator.pow,
    "LShift": operator.lshift,
    "RShift": operator.rshift,
    "BitAnd": operator.and_,
    "BitOr": operator.or_,
    "BitXor": operator.xor,
    "USub": operator.neg,
    "UAdd": operator.pos,
    "Invert": operator.invert,
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
}
"""The function for each operator, by the name of its syntax node."""

_ARITHMETIC = "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor"
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_REFLECTED = _MIRRORED | {stem: f"r{stem}" for stem in (*_ARITHMETIC.split(), "divmod")}
_IN_PLACE = {stem: f"i{stem}" for stem in _ARITHMETIC.split()}
_FUNCTIONS = (operator.getitem, operator.contains, abs, pow, divmod, round, len, bool)
_FUNCTIONS += (operator.abs, int, float, complex, math.floor, math.ceil, math.trunc)

STEMS: dict[Operation, str] = {
    x: x.__name__.rstrip("_") for x in (*OPERATORS.values(), *_FUNCTIONS)
}
"""Each operation that a class can define, and its method's name without the underscores."""
TESTS = (bool, operator.contains)
"""The operations for which Python converts the method's result to a `bool`."""

_OF_FLAGS = ("and", "or", "xor", "invert", "contains")
_OF_ANY_OBJECT = {"eq": ["__eq__"], "ne": ["__eq__", "__ne__"], "bool": ["__bool__", "__len__"]}
"""The operations that a kernel allows on objects outside `VALUE_CLASSES`, with their methods."""
_C_METHODS = (type(int.__repr__), type(int.__format__))


class Method(NamedTuple):
    name: str
    function: Any
    is_reflected: bool


class StandIn(tuple[Any, ...]):
    """A tuple that a kernel holds in place of an instance of another class. See `states`."""

    __slots__ = ()
    _origin: ClassVar[type]
    _fields: ClassVar[tuple[str, ...]]


def origin_of(cls: type) -> type:
    """Return the class that the user knows: `cls` itself, unless it is a stand-in."""
    return cls._origin if issubclass(cls, StandIn) else cls


class Bound:
    """A kernel that has been read from an instance. In another kernel it is a plain method."""

    __slots__ = ("__func__", "__self__")

    def __init__(self, kernel: Any, instance: object) -> None:
        self.__func__, self.__self__ = kernel, instance


def as_method(x: Any) -> Any:
    return MethodType(x.__func__, x.__self__) if isinstance(x, Bound) else x


def is_method(member: object) -> bool:
    """Return whether a member of a class is a function or a kernel, of any kind of binding."""
    is_kernel = type(member).__module__.startswith("pumice.jit.")
    return is_kernel or isinstance(member, FunctionType | classmethod | staticmethod)


def bind(member: Any, instance: object, cls: type) -> Any:
    """Return what reading a member of a class through an instance gives, such as a bound method."""
    return as_method(member.__get__(instance, cls)) if hasattr(type(member), "__get__") else member


def is_only_its_items(x: object) -> TypeGuard[tuple[Any, ...]]:
    """Return whether `x` is a tuple or a named tuple, with no attributes that a copy would lose."""
    kind = type(x)
    return kind is tuple or (
        issubclass(kind, tuple) and hasattr(kind, "_fields") and not attributes_of(x)
    )


def is_stable(module: object) -> bool:
    """Return whether a module is one of `STABLE_MODULES`, or inside one.

    `pumice.spatial` is not, since it is written as a user would, with classes that have methods.
    """
    name = str(module)
    is_listed = name.partition(".")[0].lstrip("_") in STABLE_MODULES
    return is_listed and not name.startswith("pumice.spatial")


def is_users(cls: type) -> bool:
    """Return whether a class is a user's, and not from Python's core, NumPy or Pumice."""
    home = cls.__module__
    if home == "builtins":  # which is also the home of a class from a bare `exec`
        return isinstance(vars(cls).get("__module__"), str) and not issubclass(cls, BaseException)
    return not is_stable(home) and home not in ("enum", "abc", "typing")


def is_generated(function: FunctionType) -> bool:
    """Return whether `namedtuple`, `enum` or `dataclass` wrote a function, and not the author."""
    if "__create_fn__" in function.__code__.co_qualname:
        return True
    home = str(function.__globals__.get("__name__"))
    return home in ("collections", "enum") or home.startswith("namedtuple_")


def bases_of(cls: type, after: type | None = None) -> tuple[type, ...]:
    """Return the classes in which a member is sought: all, or those that `super(after)` sees."""
    bases = origin_of(cls).__mro__
    return bases[bases.index(after) + 1 :] if after else bases


def own_member(cls: type, name: str, after: type | None = None) -> Any:
    """Return the member that the author of a class or its bases put under `name`, or `MISSING`."""
    if issubclass(cls, StandIn) and name in cls._fields and not after:
        return MISSING
    home = next((base for base in bases_of(cls, after) if name in vars(base)), object)
    if not is_users(home):
        return MISSING
    member = vars(home)[name]
    function = getattr(member, "__func__", member)
    if isinstance(function, FunctionType):
        return MISSING if is_generated(function) else member
    # `enum` copies methods such as `int.__repr__` into its classes.
    is_copied = type(member) in _C_METHODS and member.__name__ == name
    return MISSING if is_copied or type(member) is FIELD else member


def first_defined(cls: type, names: Sequence[str]) -> str | None:
    """Return the first of `names` for which a user's class has a member of its own."""
    defined = (name for name in names if own_member(cls, name) is not MISSING)
    return next(defined, None) if is_users(cls) else None


_OPERATOR_NAMES = [
    f"__{stem}__" for stem in (*STEMS.values(), *_REFLECTED.values(), *_IN_PLACE.values())
]


def own_operator(cls: type) -> str | None:
    """Return the name of an operator method that a user's class defines, if it has any."""
    return first_defined(cls, _OPERATOR_NAMES)


def items_of(x: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return a tuple's items, bypassing its class's `__iter__`, `__len__` and `__getitem__`."""
    return x if type(x) is tuple else tuple(tuple.__iter__(x))


def attributes_of(x: object) -> dict[str, Any]:
    """Return an instance's own attributes, without calling its class's `__getattr__`."""
    return vars(x) if type(x).__dictoffset__ else {}


def is_held(cls: type) -> bool:
    """Return whether a user's class is one whose instances may hold run-time values."""
    return (issubclass(cls, VALUE_CLASSES) or hasattr(cls, "__pumice_struct__")) and is_users(cls)


def methods_for(
    operation: Operation,
    classes: Sequence[type],
    in_place: bool = False,
    look_up: Callable[[type, str], Any] = own_member,
) -> Iterator[Method]:
    """Yield the methods of users' states, structs and numbers that Python tries, in order."""

    def find(cls: type, stem: str, is_reflected: bool = False) -> list[Method]:
        function = look_up(cls, f"__{stem}__") if is_held(cls) else MISSING
        return [] if function is MISSING else [Method(f"__{stem}__", function, is_reflected)]

    stem, left, right = STEMS[operation], classes[0], classes[-1]
    if in_place:
        yield from find(left, _IN_PLACE[stem])
    forward = find(left, stem)
    if stem == "bool" and not hasattr(origin_of(left), "__bool__"):
        forward = find(left, "len")
    is_comparison = stem in _MIRRORED
    is_same = origin_of(left) is origin_of(right)
    if stem not in _REFLECTED or len(classes) != 2 or (is_same and not is_comparison):
        yield from forward
        return
    if not is_same and issubclass(origin_of(right), origin_of(left)):  # A subclass goes first.
        backward = find(right, _REFLECTED[stem], True)
        if is_comparison and not backward:
            return  # It has inherited the built-in comparison, which never declines.
        if is_comparison or backward != find(left, _REFLECTED[stem], True):
            yield from (*backward, *forward)
            return
    yield from forward
    if forward or not _is_built_in(origin_of(left), origin_of(right), is_comparison):
        yield from find(right, _REFLECTED[stem], True)


def inverts_equality(classes: Sequence[type]) -> bool:
    """Return whether `!=`, for which no method was found, is the opposite of a user's `__eq__`."""
    has_default = not any(issubclass(origin_of(x), VALUE_CLASSES) for x in classes)
    return has_default and any(methods_for(operator.eq, classes))


def _is_built_in(left: type, right: type, is_comparison: bool) -> bool:
    """Return whether the left operand's built-in method accepts the right one.

    If it does, Python never tries the right operand's reflected method.
    """
    if issubclass(left, np.generic):
        # NumPy takes a sequence for an array, and leaves any other object to its own methods.
        return getattr(right, "__array_ufunc__", True) is not None and (
            issubclass(right, VALUE_CLASSES) or hasattr(right, "__len__")
        )
    for base in (tuple, str):
        if issubclass(left, base):
            return is_comparison and issubclass(right, base)
    tower = (int, float, complex)
    return any(
        issubclass(left, x) and issubclass(right, tower[: n + 1]) for n, x in enumerate(tower)
    )


def is_operation(function: Any) -> bool:
    """Return whether a class can define what a function does. No user's `__hash__` is called."""
    return type(function) in (type, BuiltinFunctionType) and function in STEMS


def in_place(operation: Operation) -> Operation:
    """Return the in-place form of an operation: `operator.iadd` for `operator.add`."""
    return getattr(operator, _IN_PLACE[STEMS[operation]])


def is_of_plain_flags(operation: Operation, classes: Sequence[type]) -> bool:
    """Return whether an operation is `enum.Flag`'s own, with no operator of the user's.

    A flag's `~` gives the other flags, and not a negative number.
    """
    is_flags = STEMS[operation] in _OF_FLAGS and any(issubclass(cls, Flag) for cls in classes)
    return is_flags and not any(map(own_operator, classes))


def is_left_to_python(operation: Operation, classes: Sequence[type], in_place: bool) -> bool:
    """Return whether Python's own rules, not the kernel's, apply to an operation on constants.

    A tuple's methods are never left to Python, since they may use what only a kernel has.
    """
    if methods := list(methods_for(operation, classes, in_place)):
        return not any(issubclass(classes[-x.is_reflected], tuple) for x in methods)
    if is_of_plain_flags(operation, classes):
        return True
    stem = STEMS[operation]
    objects = (cls for cls in classes if is_users(cls) and not issubclass(cls, VALUE_CLASSES))
    bases = (base for cls in objects for base in cls.__mro__ if base is not object)
    return any(name in vars(base) for base in bases for name in _OF_ANY_OBJECT.get(stem, ()))
