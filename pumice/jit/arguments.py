"""The arguments of a launch: their types, and whether they suit the kernel's parameters."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from enum import Enum
from functools import partial
from inspect import Signature
from typing import Any

import numpy as np

from pumice.jit.states import is_group, parameters_of_items
from pumice.language import dtypes
from pumice.language.captures import holds_array
from pumice.language.dtypes import FLOAT64, KINDS, DType
from pumice.language.errors import LaunchError, Misuse, PumiceError
from pumice.language.names import Constant
from pumice.language.python.classes import items_of, origin_of, own_operator
from pumice.language.records import VectorType, alignment, spelling
from pumice.language.signature import (
    ArraySpec,
    Bundle,
    Fixed,
    Group,
    Parameter,
    Scalar,
    Spec,
)
from pumice.runtime.views.view import View

_ACCEPTS = {"bool": ("bool",), "signed": ("bool", "signed"), "unsigned": ("bool", "signed")}
"""The kinds of Python number that a parameter of each kind takes. A float takes them all."""


def bind(
    name: str, signature: Signature, args: Sequence[Any], keywords: dict[str, Any], title: str = ""
) -> list[Any]:
    """Return an argument for each parameter, in their order."""
    try:
        bound = signature.bind(*args, **keywords)
    except TypeError as error:
        raise LaunchError(
            f"{title}`{name}({', '.join(signature.parameters)})` cannot take "
            f"{len(args) + len(keywords)} arguments: {error}"
        ) from None
    bound.apply_defaults()
    return list(bound.arguments.values())


def spec_of(parameter: Parameter, argument: Any, is_example: bool = False) -> Spec:
    """Return the type of an argument as it is given. In an example, a type stands for an array."""
    if is_example and isinstance(argument, ArraySpec):
        return argument
    if parameter.kind is Fixed and not isinstance(argument, View | np.ndarray):
        return Fixed(argument)
    if is_group(parameter, argument):
        group: Any = argument
        kind, items = type(group), items_of(group)
        inner = zip(parameters_of_items(parameter, kind, len(items)), items, strict=True)
        return Group(kind, tuple(spec_of(*pair, is_example) for pair in inner))
    if isinstance(argument, View):
        if argument.is_closed:
            raise Misuse(f"`{parameter.name}` is an array that has been closed")
        return argument.layout.spec
    if isinstance(argument, np.ndarray):
        with blaming(parameter):
            return host_spec(argument)
    if dtypes.is_subclass_number(argument) and parameter.kind is None:
        if name := own_operator(type(argument)):
            raise LaunchError(
                f"`{parameter.name}` is a {type(argument).__name__}, whose `{name}` a run-time "
                "number would lose. Annotate the parameter with a number's type to take only the "
                "value, or with `pm.Const` to keep the class."
            )
    if dtypes.is_number(argument):
        return Scalar.of(argument)
    with blaming(parameter):
        if bundle := Bundle.of(argument):
            return bundle
    if (
        argument is None
        or callable(argument)
        or isinstance(argument, str | np.dtype | VectorType | Enum | Constant)
    ):
        return Fixed(argument)
    is_in_state = not parameter.name.isidentifier()
    if is_in_state and not isinstance(argument, list | set | dict | bytearray):
        return Fixed(argument)
    raise LaunchError(
        f"`{parameter.name}` is a {type(argument).__name__}, which a kernel cannot take. "
        + _remedy(argument)
    )


def _remedy(argument: Any) -> str:
    """`pm.Const` is offered only where it can work: it refuses what could change unseen."""
    if isinstance(argument, list) and holds_array(argument):
        return "Make it a tuple."
    if isinstance(argument, list):
        return "Make it an array, with `pm.asarray`."
    if isinstance(argument, dict):
        return "Pass a plain dict, whose keys must be strings."
    if isinstance(argument, tuple | set):
        return "Put its items in a plain tuple or a named tuple."
    return (
        "Put the numbers and arrays that it holds in a dataclass, "
        "or annotate the parameter with `pm.Const` to compile the value in."
    )


@contextmanager
def blaming(parameter: Parameter) -> Iterator[None]:
    """Turn an error about an argument into a `LaunchError` that names its parameter."""
    try:
        yield
    except PumiceError:
        raise
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        raise LaunchError(f"`{parameter.name}`: {error}") from None


def host_spec(array: np.ndarray) -> ArraySpec:
    spec, unit = ArraySpec(array.dtype, array.ndim), alignment(array.dtype)
    strides = (stride for stride, n in zip(array.strides, array.shape, strict=True) if n > 1)
    if array.size and (array.ctypes.data % unit or any(x % array.itemsize for x in strides)):
        raise TypeError("it is not aligned to its elements, as in a packed record: pass a copy")
    if hasattr(array, "mask"):
        raise TypeError("it is a masked array, whose mask a kernel would not see: pass `.filled()`")
    return spec


def _describe(spec: Spec) -> str:
    if isinstance(spec, Group):
        return f"a {spec.kind.__name__}"
    if isinstance(spec, Bundle):
        return f"a value of type {spec}"
    if isinstance(spec, ArraySpec):
        return f"a {spec.ndim}-D array of {spec.dtype.name}"
    return (
        f"a number of type {spec}" if isinstance(spec, Scalar) else f"a {type(spec.value).__name__}"
    )


def _wanted(parameter: Parameter) -> str:
    """Say what a parameter's annotation asks for."""
    kind, dtype, first = parameter.kind, parameter.dtype, parameter.classes[0]
    if parameter.choices:
        return " or ".join(map(_wanted, parameter.choices))
    if kind is ArraySpec:
        array = "an array" if parameter.ndim is None else f"a {parameter.ndim}-D array"
        item = dtype is not None and (spelling(dtype) if dtype.shape else dtype.name)
        return f"{array} of {item}" if item else array
    if dtype is not None:
        return _describe((Bundle if kind is Bundle else Scalar)(dtype, parameter.weak))
    if first is type(None):
        return "None"
    return f"a compile-time {first.__name__}" if kind is Fixed else f"a {first.__name__}"


def _choose(union: Parameter, given: Spec) -> Parameter | None:
    """Return the member of a union that takes an argument as it is, or else the first that can."""
    fitting: list[Parameter] = []
    for choice in union.choices:
        with suppress(LaunchError):
            if conform(choice, given, None) == given and choice.kind is not None:
                return choice
            fitting.append(choice)
    return next((x for x in fitting if x.kind is not None), next(iter(fitting), None))


def conform(parameter: Parameter, given: Spec, float_type: DType | None) -> Spec:
    """Return the type that an argument has inside the kernel, or raise a `LaunchError`."""

    def refuse() -> LaunchError:
        wanted = _wanted(parameter)
        return LaunchError(f"`{parameter.name}` must be {wanted}, not {_describe(given)}")

    if parameter.unreadable and isinstance(given, Scalar | Bundle) and not given.dtype.names:
        raise LaunchError(
            f"`{parameter.name}` is a number, and its annotation, which may convert it, cannot be "
            f"read: {parameter.unreadable}. Write the type itself, or let Python evaluate the "
            "annotation at once: use no quotes and no `from __future__ import annotations`."
        )
    if parameter.choices:
        if (choice := _choose(parameter, given)) is None:
            raise refuse()
        return conform(replace(choice, name=parameter.name), given, float_type)
    if parameter.kind is ArraySpec:
        if not isinstance(given, ArraySpec) or not (array := _as_declared(parameter, given)):
            raise refuse()
        return array
    elif parameter.kind is Fixed:
        if not isinstance(given, Fixed) or not isinstance(given.value, parameter.classes):
            raise refuse()
    elif parameter.kind is Group:
        if not isinstance(given, Group) or not issubclass(origin_of(given.kind), parameter.classes):
            raise refuse()
    elif parameter.kind is Bundle and parameter.dtype is not None:
        declared = Bundle(parameter.dtype, parameter.weak)
        if not isinstance(given, Scalar | Bundle) or not _adapts(given, declared):
            raise refuse()
        return declared
    elif parameter.kind is Scalar and parameter.dtype is not None:
        declared = Scalar(parameter.dtype, parameter.weak)
        if not isinstance(given, Scalar) or not _converts(given, declared):
            raise refuse()
        given = declared
    if isinstance(given, Group):
        inner = parameters_of_items(parameter, given.kind, len(given.items))
        if parameter.items is not None:
            return _conform_declared(parameter, inner, given, float_type)
        items = tuple(map(partial(_conform_item, float_type), inner, given.items))
        return Group(given.kind, items, tuple(n for n, x in enumerate(inner) if x.read_only))
    is_python_float = isinstance(given, Scalar) and given.weak and given.dtype == FLOAT64
    return Scalar(float_type) if float_type and is_python_float else given


def _conform_declared(
    parameter: Parameter, inner: Sequence[Parameter], given: Group, float_type: DType | None
) -> Group:
    """A kernel from the builder takes only the state that it was built for."""
    declared = parameter.items or ()
    wanted, found = ([x.name for x in items] for items in (declared, inner))
    if wanted != found:
        raise LaunchError(f"`{parameter.name}` must hold {wanted}, not {found}")
    pairs = zip(declared, given.items, strict=True)
    return Group(given.kind, tuple(conform(x, spec, float_type) for x, spec in pairs))


def declaration(name: str, spec: Spec) -> Parameter:
    """Return the parameter that takes arguments of one type, which must hold no constant."""
    match spec:
        case Group(kind, items):
            inner = parameters_of_items(Parameter(name), kind, len(items))
            declared = tuple(declaration(x.name, y) for x, y in zip(inner, items, strict=True))
            return Parameter(name, Group, classes=(origin_of(kind),), items=declared)
        case ArraySpec():
            return Parameter(name, ArraySpec, spec.item_type, spec.leading_ndim)
        case Fixed():
            raise TypeError(f"`{name}` is no array or number, so a built kernel cannot take it")
        case _:
            return Parameter(name, type(spec), spec.dtype, weak=spec.weak)


def _conform_item(float_type: DType | None, field: Parameter, given: Spec) -> Spec:
    """Python checks no field's annotation, so its own types, such as `float`, refuse nothing.

    They only widen a Python number, so that `dt=1` and `dt=0.5` share their code.
    """
    parts = field.choices or (field,)
    is_ours = any(x.kind in (ArraySpec, Scalar, Bundle) and not x.weak for x in parts)
    # A field that is declared an array often holds `None` until it is needed.
    if field.kind is Fixed or field.unreadable or (is_ours and given != Fixed(None)):
        return conform(field, given, float_type)
    if isinstance(given, Scalar) and given.weak and not given.is_subclass:
        with suppress(LaunchError):
            return conform(field, given, float_type)
    return conform(Parameter(field.name), given, float_type)


def _as_declared(parameter: Parameter, given: ArraySpec) -> ArraySpec | None:
    """A declared dtype decides which axes are the items', and a declared `ndim` counts the rest."""
    item = given.item_type if parameter.dtype is None else parameter.dtype
    leading = given.ndim - item.ndim
    fits = given.dtype == item.base and leading >= 0 and parameter.ndim in (None, leading)
    return ArraySpec(item, leading) if fits else None


def without_items(spec: Spec) -> Spec:
    """Return a type in which arrays of vectors and matrices are arrays of their numbers."""
    if isinstance(spec, Group):
        return replace(spec, items=tuple(map(without_items, spec.items)))
    return ArraySpec(spec.dtype, spec.ndim) if isinstance(spec, ArraySpec) else spec


def _adapts(given: Scalar | Bundle, declared: Bundle) -> bool:
    """As with numbers, a Python value takes the declared type, and a typed one must have it."""
    if not (given.weak or declared.weak) or given.dtype.names or declared.dtype.names:
        return given.dtype == declared.dtype
    is_wider = np.can_cast(given.dtype.base, declared.dtype.base, "same_kind")
    return is_wider and given.dtype.shape == declared.dtype.shape


def _converts(given: Scalar, declared: Scalar) -> bool:
    """A Python number takes the declared type, and a Python type any NumPy number of its kind."""
    kind = "signed" if declared.weak and KINDS[given.dtype] == "unsigned" else KINDS[given.dtype]
    if given.weak or declared.weak:
        return kind in _ACCEPTS.get(KINDS[declared.dtype], (kind,))
    return given.dtype == declared.dtype
