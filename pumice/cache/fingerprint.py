"""Captured values in terms that another process can compare.

The front end's records become paths, each from an object met earlier. Following the same paths in
another process gives the same digest only if the front end would see the same things there.
"""

from __future__ import annotations

import builtins
import dataclasses
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, Flag
from functools import cache, partial
from importlib import import_module
from types import (
    CodeType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from pumice.language import names, records
from pumice.language.callees import Launchable
from pumice.language.captures import MISSING, Captured, Captures, Evaluation, Kind, Record
from pumice.language.python.annotations import is_annotator
from pumice.language.python.classes import (
    FIELD,
    STABLE_MODULES,
    STEMS,
    Bound,
    StandIn,
    attributes_of,
    is_generated,
    is_method,
    is_stable,
    is_users,
    items_of,
    origin_of,
)
from pumice.language.python.source import Source

_PLAIN_TYPES = (type(None), bool, int, float, complex, str, bytes, range, type(...))
_OBSERVABLE_METHODS = (
    "__eq__",
    "__bool__",
    "__len__",
    "__iter__",
    "__getitem__",
    "__index__",
    "__float__",
)
"""Special methods through which the front end could observe an object without recording it."""
_LIMIT_TYPES = (np.finfo, np.iinfo, ml_dtypes.finfo)
_OPERATIONS = {x.__name__: x for x in (*STEMS, isinstance, issubclass)}


class CapturePath(NamedTuple):
    """One step to a captured value, from objects that the fingerprint has numbered already.

    It reads `name` from one object or, with no `kind`, applies the operation `name` to several.
    """

    kind: Kind | None
    objects: Sequence[int]
    name: str


class Span(NamedTuple):
    """The range of lines that one function occupies in its file."""

    file: str
    first: int
    last: int


class Opaque(Exception):
    """Raised for a value that cannot be compared between processes, and so cannot be in a key."""


@contextmanager
def _errors_as_opaque() -> Iterator[None]:
    """Turn any error into `Opaque`, since inspecting a user's object runs that user's code."""
    try:
        yield
    except Exception:
        raise Opaque from None


class Fingerprint:
    """A running hash of a function's code, its constants and the values that it captures."""

    @_errors_as_opaque()
    def __init__(self, function: FunctionType, source: Source, constants: Iterable[Any]) -> None:
        self.spans: list[Span] = []
        self._root, self._source = function, source
        self._objects: list[Any] = []
        self._numbers: dict[int, int] = {}
        self._hash = hashlib.sha256()
        self._add(function, *constants)
        self._add_code(function)

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()[:32]

    @_errors_as_opaque()
    def trace(self, captures: Captures) -> tuple[CapturePath, ...]:
        """Hash the values that the front end read, and return the paths that lead to them."""
        paths: list[CapturePath] = []
        for record in captures.records:
            if isinstance(record.owner, Evaluation):
                paths.append(self._path_to(record.owner))
                self._add(record.seen)
            elif (owner := self._numbers.get(id(record.owner))) is not None:
                paths.append(CapturePath(record.kind, [owner], record.name))
                self._add_record(record)
            elif not _is_ours(record.owner) and type(record.owner) not in _LIMIT_TYPES:
                raise Opaque
        return tuple(paths)

    @_errors_as_opaque()
    def follow(self, paths: Sequence[CapturePath]) -> Captures:
        """Hash the values that these paths lead to now, and return them as captures."""
        captures = Captures()
        for kind, numbers, name in paths:
            objects = tuple(self._objects[number] for number in numbers)
            if kind is None:
                self._add(captures.evaluate(_OPERATIONS[name], objects))
            else:
                self._add_record(
                    Record(kind, objects[0], name, captures.read(kind, objects[0], name))
                )
        return captures

    def _path_to(self, evaluation: Evaluation) -> CapturePath:
        name = getattr(evaluation.operation, "__name__", "")
        is_reached = all(id(x) in self._numbers for x in evaluation.operands)
        if _OPERATIONS.get(name) is not evaluation.operation or not is_reached:
            raise Opaque
        return CapturePath(None, [self._numbers[id(x)] for x in evaluation.operands], name)

    def _add_record(self, record: Record) -> None:
        if isinstance(record.owner, FunctionType) and record.name == "__code__":
            self._add_code(record.owner)
        elif record.kind == "name" and record.seen is MISSING:
            self._add(MISSING, getattr(builtins, record.name, MISSING))
        else:
            self._add(record.seen)

    def _hash_words(self, *words: object) -> None:
        self._hash.update(repr(words).encode())

    def _add_code(self, function: FunctionType) -> None:
        """Hash a function's text and bytecode, but not its position in its file.

        Both are needed, since the file may have changed after it was imported.
        """
        code = function.__code__
        is_root = function is self._root and code is self._source.code
        lines = (self._source if is_root else Source.of(function)).lines
        span = Span(code.co_filename, code.co_firstlineno, _end_of_text(code, lines))
        self.spans.append(span)
        self._hash_words(lines[span.first - 1 : span.last], _describe_code(code, span.first))

    def _number_object(self, value: Any) -> bool:
        """Number an object, and return whether it is new. Shared identity is part of the digest."""
        number = self._numbers.setdefault(id(value), len(self._objects))
        self._hash_words("object", number)
        if is_new := number == len(self._objects):
            self._objects.append(value)
        return is_new

    def _add(self, *values: Any) -> None:
        self._hash_words("items", len(values))
        for value in values:
            if type(value) in (float, complex) or isinstance(value, np.generic):
                self._hash_words(type(value), np.asarray(value).dtype, np.asarray(value).tobytes())
            elif type(value) is int:
                self._hash_words("int", hex(value))
            elif type(value) in _PLAIN_TYPES or isinstance(value, np.dtype):
                self._hash_words(value)
            elif value is MISSING:
                self._hash_words("missing", None)
            elif type(value) is tuple:
                self._add(*value)
            elif self._number_object(value):
                self._hash_words(name := _stable_names().get(id(value)))
                if name is None:
                    self._hash_words(type(value).__qualname__)
                    self._add(*self._parts(value))

    def _parts(self, value: Any) -> Iterable[Any]:
        """Return what the front end may learn of an object, other than by recorded reads."""
        match value:
            case FunctionType():
                for scope in (value.__globals__, *(value.__closure__ or ())):
                    self._number_object(scope)
                home = is_stable(value.__module__) and value.__module__
                if (home and not _is_ours(value)) or names.OPERATION in vars(value):
                    raise Opaque
                return home, value.__name__
            case WrapperDescriptorType() | MethodDescriptorType():  # such as `tuple.__add__`
                return (repr(value),)
            case MethodType() | Bound():
                return value.__func__, value.__self__
            case property():
                return (value.fget,)
            case Captured():  # Its owner's number tells which of the kernel's reads it stands for.
                if value.kind != "attribute":
                    self._number_object(value.owner)
                return value.name, value.parameter, value.kind == "attribute" and value.owner
            case Launchable() if callee := value.as_callee():
                given = callee.signature.parameters.values()
                defaults = [x.default for x in given if x.default is not x.empty]
                return callee.function, dict(callee.supplied), defaults, repr(callee.conversions)
            case partial():
                return type(value) is partial or type(value), value.func, value.args, value.keywords
            case ModuleType():
                return (value.__name__,)
            case type():
                return _parts_of_class(value)
            case dict() if type(value) is dict:
                return value.items()
            case list() if type(value) is list:
                return value
            case frozenset() if type(value) is frozenset:
                return tuple(value)
            case tuple():
                return type(value), items_of(value), attributes_of(value)
            case Enum():
                added = {name: x for name, x in vars(value).items() if not _is_reserved(name)}
                return type(value), value.name, value.value, added
            case names.Constant():
                return value.array.dtype, value.array.shape, value.item_shape, value.array.tobytes()
            case records.vec():
                return value.items
            case _ if hasattr(type(value), "__dlpack__"):  # which a kernel reads as an argument
                return ()
            case _ if type(value) in (*_LIMIT_TYPES, records.VectorType):
                return (value.dtype,)
            case _:
                return _parts_of_instance(value)


def _parts_of_class(kind: type[Any]) -> Iterable[Any]:
    if records.is_struct(kind):
        defaults = (x.default for x in kind.__pumice_struct__.parameters.values())
        inner = (x for name in kind.dtype.names for x in records.structs_in(kind.dtype[name].base))
        return kind.__name__, kind.dtype, *defaults, *inner, *_members_and_bases(kind)
    if issubclass(kind, StandIn):
        return origin_of(kind), kind._fields, vars(kind).get("_absent")
    if is_stable(kind.__module__):
        raise Opaque  # its attributes are not recorded, and it has no name that we know
    if type(kind).__eq__ is not object.__eq__:
        raise Opaque
    ancestors = tuple(x.__name__ for x in kind.__mro__)
    if not issubclass(kind, tuple | int | float | str | Enum):
        dataclass = [(x.name, x.compare) for x in _fields_of(kind)]
        return ancestors, getattr(kind, "dtype", None), dataclass, *_members_and_bases(kind)
    # That a tuple or a number lacks a method is not always recorded, so it must have none.
    own = (x for x in kind.__mro__ if x.__module__ not in ("builtins", "enum"))
    if not all(_is_generated(name, item) for x in own for name, item in vars(x).items()):
        raise Opaque
    members = {name: x.value for name, x in getattr(kind, "__members__", {}).items()}
    fields = getattr(kind, "_fields", None) or (members if issubclass(kind, Flag) else (*members,))
    defaults = getattr(kind.__new__, "__defaults__", None), getattr(kind, "_field_defaults", None)
    return ancestors, fields, *defaults


def _fields_of(kind: Any) -> Sequence[dataclasses.Field[Any]]:
    return dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()


def _members_and_bases(kind: type) -> Iterable[Any]:
    """That a class lacks a method is not always recorded, and `super()` reads from its bases."""
    methods = [name for name, x in vars(kind).items() if is_method(x) or isinstance(x, property)]
    return methods, *filter(is_users, kind.__bases__)


def _is_reserved(name: str) -> bool:
    return name.startswith("_") and name.endswith("_")


def _is_generated(name: str, item: Any) -> bool:
    """Return whether `namedtuple` or `enum` put this member in a class, and not its author."""
    function = getattr(item, "__func__", item)
    if isinstance(function, FunctionType):
        return is_generated(function) or is_annotator(name)
    if isinstance(item, Enum) or type(item).__module__ == "enum" or type(item) is FIELD:
        return True
    return name in ("_fields", "_field_defaults") or _is_reserved(name)


def _parts_of_instance(value: Any) -> Iterable[Any]:
    kind = type(value)
    overridden = [
        x for x in _OBSERVABLE_METHODS if getattr(kind, x, None) is not getattr(object, x, None)
    ]
    shared = kind.__call__ if callable(value) else None, getattr(value, "dtype", None)
    if not overridden and isinstance(shared[0], FunctionType | None):
        return kind, *shared
    if kind is SimpleNamespace:
        return (vars(value),)
    if overridden == ["__eq__"] and dataclasses.is_dataclass(value):
        if kind.__eq__.__code__.co_filename == "<string>":  # the generated one
            compared = (x.name for x in dataclasses.fields(value) if x.compare)
            return kind, *shared, {name: getattr(value, name) for name in compared}
    raise Opaque


def _is_ours(value: Any) -> bool:
    """Return whether a value is part of Pumice, whose code and tables are in every key already."""
    if not isinstance(value, FunctionType):
        return type(value).__module__.startswith("pumice.")
    is_inside = str(value.__globals__.get("__name__")).startswith("pumice.")
    return is_inside and "<locals>" not in value.__qualname__


@cache
def _stable_names() -> dict[int, str]:
    """Map the `id` of each object that means the same in every process to its dotted name."""
    scopes = {name: vars(import_module(name)) for name in STABLE_MODULES}
    scopes |= {
        f"pumice.{name}": {key: getattr(x, key) for key in vars(x) if not key.startswith("_")}
        for name, x in scopes["pumice"].items()
        if isinstance(x, type) and x.__module__ == names.__name__
    }
    return {
        id(value): f"{home}.{name}"
        for home, scope in scopes.items()
        for name, value in sorted(scope.items())
        if not name.startswith("_") and not isinstance(value, ModuleType)
        if is_stable(getattr(value, "__module__", home))  # and was not put there by the user
    }


def _nested_code(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _last_line(code: CodeType) -> int:
    own = (last or 0 for _, last, _, _ in code.co_positions())
    return max(code.co_firstlineno, *own, *map(_last_line, _nested_code(code)))


def _end_of_text(code: CodeType, lines: Sequence[str]) -> int:
    """Return the last line of a function's text.

    Statements may follow the last one that has bytecode, as an `assert` does under `python -O`.
    """

    def indent(line: str) -> int:
        return len(line) - len(line.lstrip())

    last = _last_line(code)
    for number in range(last, len(lines) if code.co_name != "<lambda>" else 0):
        if lines[number].strip()[:1] not in ("", "#"):
            if indent(lines[number]) <= indent(lines[code.co_firstlineno - 1]):
                break
            last = number + 1
    return last


def _describe_code(code: CodeType, first: int) -> tuple[object, ...]:
    def constant(x: Any) -> object:
        if isinstance(x, CodeType):
            return _describe_code(x, first)
        return sorted(map(repr, x)) if isinstance(x, frozenset) else x

    places = [(line and line - first, column) for line, _, column, _ in code.co_positions()]
    variables = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    return code.co_name, code.co_code, [*map(constant, code.co_consts)], variables, places
