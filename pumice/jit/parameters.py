"""What an annotation asks of an argument, or of a field of one.

    x: pm.In[pm.float32]    ->    Parameter("x", ArraySpec, float32, read_only=True)
    x: torch.Tensor         ->    Parameter("x")

An annotation that is not Pumice's asks nothing. A mistake in one of Pumice's is an error.
"""

from __future__ import annotations

import inspect
import typing
from dataclasses import replace
from types import FunctionType, ModuleType, NoneType
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from pumice.language import records
from pumice.language.errors import CompileError, Diagnostic, Location
from pumice.language.items import as_item
from pumice.language.python.annotations import Annotations, Either
from pumice.language.python.scopes import Unknown
from pumice.language.signature import (
    COMPILE_TIME,
    READ_ONLY,
    ArraySpec,
    Bundle,
    Fixed,
    Group,
    Parameter,
    Scalar,
)
from pumice.runtime.views.view import View

# A constant of the first class may be any of these.
_CONSTANT_CLASSES: dict[type, tuple[type, ...]] = {
    int: (int, np.integer),
    float: (float, int, np.floating),
    bool: (bool, np.bool_),
}
_QUALIFIERS: tuple[Any, ...] = (typing.Final, typing.ClassVar)
_HELP = "use `pm.Array[dtype]`, `pm.In[dtype]`, `pm.Const[int]`, a scalar type or none"

_fields: WeakKeyDictionary[type, dict[str, Parameter]] = WeakKeyDictionary()


def read_annotation(annotations: Annotations, annotation: Any, name: str) -> Parameter:
    """Return what an annotation, or a part of one, asks. A mistake in it is a `TypeError`."""
    return _Reader(annotations, name).parameter(annotation)


def read_parameter(
    annotations: Annotations, name: str, location: Location, label: str | None = None
) -> Parameter:
    """Return what the annotation of `name` asks, or raise a `CompileError` at `location`."""
    try:
        return read_annotation(annotations, annotations[name], name)
    except (TypeError, ValueError) as error:
        message = f"the annotation of `{label or name}` means nothing here: {error}"
        raise CompileError([Diagnostic("annotation", message, location, _HELP)]) from None


def or_none(asked: Parameter) -> Parameter:
    """Let a parameter take `None` too, as one whose default that is must."""
    if asked.kind is None or asked.kind is Fixed:
        return asked
    choices = asked, Parameter(asked.name, Fixed, classes=(NoneType,))
    return Parameter(asked.name, read_only=asked.read_only, choices=choices)


def field_parameters(cls: type) -> dict[str, Parameter]:
    """Return what the annotations of a class and of its bases ask of each annotated attribute.

    The class may be a dataclass, a named tuple or any other. Do not change the result.
    """
    if (found := _fields.get(cls)) is None:
        found = _fields[cls] = {
            name: read_parameter(annotations, name, _location_of(cls), f"{cls.__name__}.{name}")
            for name, annotations in field_annotations(cls).items()
        }
    return found


def field_annotations(cls: type) -> dict[str, Annotations]:
    """Return, for each annotated attribute, the annotations of the class that declares it last."""
    declared = [Annotations(base) for base in reversed(cls.__mro__[:-1])]
    return {name: annotations for annotations in declared for name in annotations.written}


def _location_of(cls: type) -> Location:
    file = getattr(inspect.getmodule(cls), "__file__", None) or "<unknown>"
    return Location(file, vars(cls).get("__firstlineno__", 1))


class _Reader:
    def __init__(self, annotations: Annotations, name: str) -> None:
        self._resolve, self._name = annotations.resolve, name

    def parameter(self, annotation: Any) -> Parameter:
        name, annotation = self._name, self._resolve(annotation)
        origin: Any = typing.get_origin(annotation) or annotation
        arguments = typing.get_args(annotation)
        if isinstance(annotation, Unknown):
            return self._unknown(annotation)
        if isinstance(annotation, Either):
            return self._union([self._member(x) for x in annotation.members])
        if arguments and origin in _QUALIFIERS:
            return self.parameter(arguments[0])
        if origin is typing.Annotated:
            return self._marked(arguments[0], [x for x in arguments[1:] if isinstance(x, str)])
        if isinstance(origin, type) and issubclass(origin, View):
            return self._array(arguments[0] if arguments else Any)
        if isinstance(origin, type) and issubclass(origin, tuple):
            return Parameter(name, Group, classes=(origin,))
        if not _names_numbers(annotation):
            _refuse_if_ours(annotation)
            return Parameter(name)
        if bundle := Bundle.named(annotation):
            return Parameter(name, Bundle, bundle.dtype, weak=bundle.weak)
        scalar = Scalar.named(annotation)
        return Parameter(name, Scalar, scalar.dtype, weak=scalar.weak)

    def _unknown(self, unknown: Unknown) -> Parameter:
        if unknown.cause == "mistaken":
            raise TypeError(unknown.reason)
        may_be_ours = unknown.cause in ("lost", "failed")
        return Parameter(self._name, unreadable=unknown.reason if may_be_ours else None)

    def _marked(self, inner: Any, marks: list[str]) -> Parameter:
        if COMPILE_TIME in marks:
            return Parameter(self._name, Fixed, classes=self._classes(inner))
        found = self.parameter(inner)
        return replace(found, read_only=True) if READ_ONLY in marks else found

    def _classes(self, annotation: Any) -> tuple[type, ...]:
        """Return the classes of the values of a `pm.Const[annotation]`."""
        annotation = self._resolve(annotation)
        if isinstance(annotation, Either):
            return tuple(kind for x in annotation.members for kind in self._classes(x))
        if isinstance(annotation, Unknown) and annotation.cause == "mistaken":
            raise TypeError(annotation.reason)
        kind: Any = NoneType if annotation is None else typing.get_origin(annotation) or annotation
        if kind is typing.Annotated:
            return self._classes(typing.get_args(annotation)[0])
        return _CONSTANT_CLASSES.get(kind, (kind,)) if _can_test_for(kind) else (object,)

    def _array(self, element: Any) -> Parameter:
        element = self._resolve(element)
        if isinstance(element, Either):
            return self._union([self._array(x) for x in element.members])
        if isinstance(element, Unknown) and element.cause not in ("lost", "foreign"):
            raise TypeError(element.reason)
        if element is Any or isinstance(element, typing.TypeVar | Unknown):
            return Parameter(self._name, ArraySpec)
        return Parameter(self._name, ArraySpec, as_item(element))

    def _member(self, annotation: Any) -> Parameter:
        if annotation is None or annotation is NoneType:
            return Parameter(self._name, Fixed, classes=(NoneType,))
        return self.parameter(annotation)

    def _union(self, members: list[Parameter]) -> Parameter:
        choices = tuple(choice for x in members for choice in x.choices or [x])
        constants = [x for x in choices if x.kind is Fixed and x.classes != (NoneType,)]
        if constants and any(x.kind is not Fixed for x in choices):
            raise TypeError(
                "a parameter is either compiled in or not, so put the whole union inside "
                "`pm.Const`, as in `pm.Const[int | float]`"
            )
        arrays = [x for x in members if x.read_only or x.kind is ArraySpec]
        return Parameter(
            self._name,
            Fixed if constants else None,
            read_only=bool(arrays) and all(x.read_only for x in arrays),
            choices=choices,
            unreadable=next((x.unreadable for x in choices if x.unreadable), None),
        )


def _can_test_for(kind: Any) -> bool:
    """Return whether `isinstance` takes a class, as it does not `Any` or most protocols."""
    try:
        isinstance(None, kind)
    except TypeError:
        return False
    return isinstance(kind, type)


def _names_numbers(annotation: Any) -> bool:
    """Return whether an annotation is the type of a number, a vector or a record."""
    if isinstance(annotation, tuple):  # `(dtype, shape)`
        return len(annotation) == 2 and _names_numbers(annotation[0])
    if not isinstance(annotation, type):
        return isinstance(annotation, np.dtype | records.VectorType | Scalar | Bundle)
    if issubclass(annotation, np.generic):
        is_concrete = annotation in np.sctypeDict.values()
        return is_concrete and not issubclass(annotation, np.flexible | np.object_)
    return annotation in (int, float, bool, complex) or records.is_struct(annotation)


def _refuse_if_ours(annotation: Any) -> None:
    """Refuse a name of Pumice's that is no type, such as `pm.array` or `pm.constant`."""
    if isinstance(annotation, ModuleType):
        home = name = annotation.__name__
    elif isinstance(annotation, FunctionType | ArraySpec):
        home, name = annotation.__module__, getattr(annotation, "__name__", annotation)
    else:
        return
    if str(home).partition(".")[0] == "pumice":
        raise TypeError(f"`{name}` is not a type")
