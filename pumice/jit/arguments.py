"""The arguments of a launch: their types, and whether they suit the kernel's parameters."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from inspect import Signature
from typing import Any

import numpy as np

from pumice.language import dtypes
from pumice.language.dtypes import FLOAT64, KINDS, DType
from pumice.language.errors import LaunchError, Misuse, PumiceError
from pumice.language.names import Constant
from pumice.language.python.classes import own_operator
from pumice.language.records import alignment
from pumice.language.signature import (
    ArraySpec,
    Bundle,
    Fixed,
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


def spec_of(parameter: Parameter, argument: Any) -> Spec:
    """Return the type of an argument as it is given."""
    if parameter.kind is Fixed and not isinstance(argument, View | np.ndarray):
        return Fixed(argument)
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
        or isinstance(argument, str | np.dtype | Enum | Constant)
    ):
        return Fixed(argument)
    raise LaunchError(
        f"`{parameter.name}` is a {type(argument).__name__}, which a kernel cannot take. "
        + _remedy(argument)
    )


def _remedy(argument: Any) -> str:
    """`pm.Const` is offered only where it can work: it refuses what could change unseen."""
    if isinstance(argument, list):
        return "Make it an array, with `pm.asarray`."
    holds_arrays = isinstance(argument, tuple) and any(
        isinstance(item, View | np.ndarray) for item in argument
    )
    if holds_arrays or isinstance(argument, dict):
        return "Pass each of its items as an argument of its own."
    return (
        "Pass each number or array that it holds as an argument of its own, "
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
    if isinstance(spec, Bundle):
        return f"a value of type {spec}"
    if isinstance(spec, ArraySpec):
        return f"a {spec.ndim}-D array of {spec.dtype.name}"
    return (
        f"a number of type {spec}" if isinstance(spec, Scalar) else f"a {type(spec.value).__name__}"
    )


def conform(parameter: Parameter, given: Spec, float_type: DType | None) -> Spec:
    """Return the type that an argument has inside the kernel, or raise a `LaunchError`."""

    def refuse(wanted: str) -> LaunchError:
        return LaunchError(f"`{parameter.name}` must be {wanted}, not {_describe(given)}")

    if parameter.kind is ArraySpec:
        wanted = f"{'an' if parameter.ndim is None else f'a {parameter.ndim}-D'} array"
        fits = isinstance(given, ArraySpec) and parameter.ndim in (None, given.ndim)
        if not fits or not (
            parameter.dtype is None
            or (isinstance(given, ArraySpec) and given.dtype == parameter.dtype)
        ):
            raise refuse(
                wanted if parameter.dtype is None else f"{wanted} of {parameter.dtype.name}"
            )
    elif parameter.kind is Fixed:
        if not isinstance(given, Fixed) or not isinstance(given.value, parameter.classes):
            raise refuse(f"a compile-time {parameter.classes[0].__name__}")
    elif parameter.kind is Bundle and parameter.dtype is not None:
        declared = Bundle(parameter.dtype, parameter.weak)
        if isinstance(given, Fixed | ArraySpec) or not _adapts(given, declared):
            raise refuse(_describe(declared))
        return declared
    elif parameter.kind is Scalar and parameter.dtype is not None:
        declared = Scalar(parameter.dtype, parameter.weak)
        if not isinstance(given, Scalar) or not _converts(given, declared):
            raise refuse(_describe(declared))
        given = declared
    is_python_float = isinstance(given, Scalar) and given.weak and given.dtype == FLOAT64
    return Scalar(float_type) if float_type and is_python_float else given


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
