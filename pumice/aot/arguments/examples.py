"""Makes example arguments from annotations, for a kernel that is compiled with no launch.

    @dataclass
    class Fluid:
        density: pm.Array[pm.float32]
        dt: float                          ->    Fluid(ArraySpec(float32, 1), 1.0, 2)
        order: pm.Const[int] = 2

Each part of an argument has a *label*, such as `fluid.density`. By it the user can say what
annotations cannot: an array's number of axes, a constant's value, or a whole type.
"""

from __future__ import annotations

import ast
import dataclasses
import inspect
import typing
from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from pumice.aot.arguments import type_text
from pumice.jit.definitions import FunctionDefinition
from pumice.jit.kernel import Kernel
from pumice.jit.parameters import field_annotations, field_parameters, read_annotation
from pumice.language.names import Constant
from pumice.language.python.annotations import Annotations, Either
from pumice.language.python.classes import MISSING, is_users, own_member
from pumice.language.records import VectorType, is_struct, mat, spell_path, vec
from pumice.language.signature import ArraySpec, Bundle, Fixed, Parameter


class Undeclared(TypeError):
    """Raised when nothing gives the type of a part, or the value of a constant."""

    def __init__(self, label: str, is_constant: bool = False) -> None:
        super().__init__(f"`{label}` is unknown")
        self.label, self.is_constant = label, is_constant


class Part(NamedTuple):
    """A parameter, or a field or an item of one, as the source declares it."""

    parameter: Parameter
    """What its annotation asks. The name is its label."""
    annotations: Annotations | None = None
    """Those of the function or the class where it is written."""
    annotation: Any = Any
    default: Any = MISSING


def parts_of(kernel: Kernel[...], parameters: Sequence[Parameter]) -> list[Part]:
    """Return a part for each of a kernel's parameters. A method's `self` is of its class."""
    definition = kernel.definition
    annotations = definition.annotations if isinstance(definition, FunctionDefinition) else None
    declared = definition.signature.parameters
    parts = [
        Part(
            x, annotations, annotations[x.name] if annotations else Any, _default(declared[x.name])
        )
        for x in parameters
    ]
    if kernel.is_method and (cls := vars(kernel).get("__objclass__")):
        parts[0] = parts[0]._replace(annotation=cls)
    return parts


def _default(parameter: inspect.Parameter) -> Any:
    return MISSING if parameter.default is parameter.empty else parameter.default


@dataclasses.dataclass
class Examples:
    """Makes example arguments. Each mapping is by label."""

    types: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Examples, types, or text as `type_text` reads it, which go before annotations."""
    constants: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    ranks: Mapping[str, int] = dataclasses.field(default_factory=dict)
    usual_rank: int = 1
    scope: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The names that text may use."""

    def __post_init__(self) -> None:
        self.labels: list[str] = []
        """Every part that has been made so far."""
        self.arrays: list[str] = []
        self.compiled_in: list[str] = []
        """Those of them that take a rank, and those that take a constant."""
        self.structs: list[Any] = []
        """Those that the annotations name, since a dtype has no name of its own."""
        self._enclosing: list[type] = []

    def of(self, part: Part) -> Any:
        label, asked = part.parameter.name, _without_none(part.parameter)
        self.labels.append(label)
        if part.annotations:
            self.structs += _structs_in(part.annotations, part.annotation)
        if label in self.types:
            return self.of_type(self.types[label], label)
        if asked.kind is Fixed:
            self.compiled_in.append(label)
            if (value := self.constants.get(label, part.default)) is MISSING:
                raise Undeclared(label, is_constant=True)
            return value
        if part.parameter.kind is None and _is_compiled_in(self.constants.get(label, MISSING)):
            self.compiled_in.append(label)
            return self.constants[label]  # such as `None` for an optional array
        if asked.dtype is not None:
            if asked.kind is not ArraySpec:
                return _value(asked.dtype, asked.weak)
            self.arrays.append(label)
            rank = self.ranks.get(label, self.usual_rank) if asked.ndim is None else asked.ndim
            return ArraySpec(asked.dtype, rank)
        if (state := self._declared_state(part)) is not MISSING:
            return state
        if part.default is not None and _is_compiled_in(part.default):
            return part.default
        raise Undeclared(label)

    def of_type(self, given: Any, label: str) -> Any:
        """Return an example from text, from a type, or from what is an example already."""
        if not isinstance(given, str):
            return self._from_object(given, label)
        try:
            return self.of_syntax(type_text.parse(given), label)
        except (SyntaxError, ValueError) as error:
            reason = error.msg if isinstance(error, SyntaxError) else error
            raise ValueError(f"cannot read {given!r}, the type of `{label}`: {reason}") from None

    def of_syntax(self, node: ast.expr, label: str) -> Any:
        """Return an example from an expression such as `Fluid(float32[:, :], dt=float32)`."""
        match node:
            case ast.Tuple(items):
                return tuple(self.of_syntax(x, _label(label, n)) for n, x in enumerate(items))
            case ast.Dict(keys, values):
                pairs = zip(map(type_text.key, keys), values, strict=True)
                return {key: self.of_syntax(x, _label(label, key)) for key, x in pairs}
            case ast.Call(function, arguments, keywords):
                cls = type_text.named(function, self.scope)
                fields = list(_fields(cls))
                if not fields and _is_in_self(label) and isinstance(cls, type):
                    fields = list(dict.fromkeys([*field_annotations(cls), *_names(keywords)]))
                nodes = type_text.by_field(cls, fields, arguments, keywords)
                given = {name: self.of_syntax(x, _label(label, name)) for name, x in nodes.items()}
                return self._state(cls, label, given)
            case _:
                return self._from_object(type_text.leaf(node, self.scope), label)

    def _from_object(self, given: Any, label: str) -> Any:
        if _is_state(given, label):
            return self._state(given, label, {})
        if any(given is x for x in (bool, int, float, complex)):
            return given(1)
        is_scalar_type = isinstance(given, type) and issubclass(given, np.generic)
        if is_scalar_type or isinstance(given, VectorType) or is_struct(given):
            return _value(np.dtype(given), is_weak=False)
        return given

    def _declared_state(self, part: Part) -> Any:
        """Return an example of the tuple or the class that a part is annotated with, if it is."""
        annotations, label = part.annotations, part.parameter.name
        if annotations is None:
            return MISSING
        annotation = _bare(annotations, part.annotation)
        kind, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
        if kind is tuple and arguments and ... not in arguments:
            items = [
                Part(read_annotation(annotations, x, _label(label, n)), annotations, x)
                for n, x in enumerate(arguments)
            ]
            return tuple(self.of(_run_time(x)) for x in items)
        is_new = _is_state(kind, label) and kind not in self._enclosing
        return self._state(kind, label, {}) if is_new else MISSING

    def _state(self, cls: type, label: str, given: Mapping[str, Any]) -> Any:
        """Return an instance, with no call of its constructor, which could not take examples."""
        parameters, annotations = field_parameters(cls), field_annotations(cls)
        values: dict[str, Any] = {}
        self._enclosing.append(cls)
        for name, default in (self._fields_to_make(cls, label) | dict.fromkeys(given)).items():
            parameter = replace(parameters.get(name, Parameter(name)), name=_label(label, name))
            home = annotations.get(name)
            part = Part(parameter, home, home[name] if home else Any, default)
            try:
                part = _run_time(part) if issubclass(cls, dict) else part
                values[name] = given[name] if name in given else self.of(part)
            except Undeclared as error:
                if error.is_constant or not _may_be_absent(cls, part):
                    raise
        self._enclosing.pop()
        if issubclass(cls, tuple):
            return tuple.__new__(cls, values.values())
        if issubclass(cls, dict):
            return values
        instance = object.__new__(cls)
        for name, value in values.items():
            object.__setattr__(instance, name, value)
        return instance

    def _fields_to_make(self, cls: type, label: str) -> dict[str, Any]:
        """Return each field with its default. Any attribute of `self` that has a type is one."""
        if not _is_in_self(label) or issubclass(cls, tuple | dict):
            return _fields(cls)
        named = [x.removeprefix(f"{label}.") for x in self.types if x.startswith(f"{label}.")]
        names = [*field_annotations(cls), *filter(str.isidentifier, named)]
        return {name: _plain_member(cls, name) for name in names} | _fields(cls)


def _plain_member(cls: type, name: str) -> Any:
    member = own_member(cls, name)
    return MISSING if hasattr(type(member), "__get__") else member


def _names(keywords: Sequence[ast.keyword]) -> list[str]:
    return [x.arg for x in keywords if x.arg]


def _label(label: str, step: str | int) -> str:
    return label + spell_path((step,))


def _run_time(part: Part) -> Part:
    if part.parameter.kind is Fixed:
        raise TypeError(
            f"`{part.parameter.name}` cannot be `pm.Const`, which no launch would see in a plain "
            "tuple or a dict: use a named tuple or a dataclass"
        )
    return part


def _is_in_self(label: str) -> bool:
    return label.partition(".")[0] == "self"


def _is_state(cls: Any, label: str) -> bool:
    """Return whether instances of a class are passed part by part. Within `self`, any may be."""
    is_plain = isinstance(cls, type) and is_users(cls) and not issubclass(cls, Enum | tuple)
    if is_plain and _is_in_self(label) and not is_struct(cls):
        return label == "self" or bool(field_annotations(cls))
    return bool(_fields(cls))


def _may_be_absent(cls: type, part: Part) -> bool:
    """Return whether a launch would pass a field only to a kernel that reads it."""
    if issubclass(cls, tuple | dict) or part.default is not MISSING:
        return False
    kind = typing.get_origin(part.annotation) or part.annotation
    return _is_in_self(part.parameter.name) or kind is list or kind is set


def _fields(cls: Any) -> dict[str, Any]:
    """Return each field of a class of state with its default. Any other class has none."""
    if not isinstance(cls, type) or is_struct(cls):
        return {}
    if dataclasses.is_dataclass(cls):
        defaults = {x.name: x.default for x in dataclasses.fields(cls)}
        return {name: MISSING if x is dataclasses.MISSING else x for name, x in defaults.items()}
    if issubclass(cls, tuple):
        defaults = getattr(cls, "_field_defaults", {})
        return {name: defaults.get(name, MISSING) for name in getattr(cls, "_fields", ())}
    return dict.fromkeys(field_annotations(cls), MISSING) if typing.is_typeddict(cls) else {}


def _without_none(parameter: Parameter) -> Parameter:
    """Return what an optional part asks when it is present."""
    others = [x for x in parameter.choices if x.classes != (NoneType,)]
    return others[0] if len(others) == 1 else parameter


def _bare(annotations: Annotations, annotation: Any) -> Any:
    """Return an annotation with no `Optional` or `Annotated` around it."""
    annotation = annotations.resolve(annotation)
    if typing.get_origin(annotation) in (typing.Annotated, typing.Final):
        return _bare(annotations, typing.get_args(annotation)[0])
    if isinstance(annotation, Either):
        others = [x for x in annotation.members if x is not None and x is not NoneType]
        return _bare(annotations, others[0]) if len(others) == 1 else annotation
    return annotation


def _structs_in(annotations: Annotations, annotation: Any) -> list[Any]:
    annotation = _bare(annotations, annotation)
    inner = [x for x in typing.get_args(annotation) if not isinstance(x, str)]
    found = [struct for x in inner for struct in _structs_in(annotations, x)]
    return [annotation] if is_struct(annotation) else found


def _is_compiled_in(value: Any) -> bool:
    """Return whether a launch takes a value as a constant, whatever its annotation says."""
    return value is None or callable(value) or isinstance(value, str | np.dtype | Enum | Constant)


def _value(dtype: np.dtype[Any], is_weak: bool) -> Any:
    """Return a number, a vector or a record of some type."""
    if dtype.names:
        return np.zeros((), dtype)[()]
    if dtype.shape:
        ones = np.ones(dtype.shape, dtype.base)
        if ones.ndim > 2 or ones.dtype.names:
            return Bundle(dtype)
        return (vec if ones.ndim == 1 else mat)(ones)
    return dtype.type(1).item() if is_weak else dtype.type(1)
