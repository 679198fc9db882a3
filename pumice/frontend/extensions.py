"""Writes a call of a function that stands for an operation of another package's."""

import inspect
import typing
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import NamedTuple

from xdsl.ir import SSAValue
from xdsl.traits import NoMemoryEffect

from pumice.dialects.extension import Extension
from pumice.dialects.types import VALUE_TYPES
from pumice.frontend.values import objects
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.scalars.conversions import adopt, promote, python_type, type_of
from pumice.frontend.values.scalars.value import Value, describe, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language.names import OPERATION
from pumice.language.signature import Scalar


class Binding(NamedTuple):
    """A Python function, and the operation that a call of it writes."""

    function: FunctionType
    kind: type[Extension]


def binding_of(function: object) -> Binding | None:
    """Return the function's own binding, if any.

    `functools.wraps` copies the attribute to a wrapper, which must keep its own meaning.
    """
    found = vars(function).get(OPERATION) if isinstance(function, FunctionType) else None
    return found if found and found.function is function else None


def call(
    t: Trace, binding: Binding, args: Sequence[object], keywords: Mapping[str, object]
) -> Value | None:
    function, kind = binding
    try:
        bound = inspect.signature(function).bind(*args, **keywords)
    except TypeError as error:
        raise t.error("arguments", f"in this call of `{function.__name__}`: {error}") from None
    if len(bound.arguments) < len(bound.signature.parameters):
        t.captures.attribute(function, "__defaults__")
        objects.keywords_of(t, t.captures.attribute(function, "__kwdefaults__") or {})
    bound.apply_defaults()
    try:
        given, hints = bound.arguments, typing.get_type_hints(function)
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        message = f"an annotation of `{function.__name__}` means nothing here: {error}"
        raise t.error("annotation", message) from None
    free = [type_of(t, x) for name, x in given.items() if is_numeric(x) and name not in hints]
    common = promote(t, *free) if free else None

    def declared(name: str) -> Scalar | None:
        if name not in hints:
            return common
        try:
            return None if hints[name] is type(None) else python_type(t, Scalar.named(hints[name]))
        except TypeError:
            message = (
                f"`{function.__name__}` must annotate `{name}` with a scalar type, or not at all"
            )
            raise t.error("annotation", message) from None

    def operand(name: str, x: object) -> SSAValue:
        if isinstance(x, ArrayValue) and x.is_whole:
            return x.ssa
        if not is_numeric(x) or not (wanted := declared(name)):
            found = "a view of one" if isinstance(x, ArrayValue) else describe(x)
            message = f"`{function.__name__}` takes real numbers and whole arrays, not {found}"
            raise t.error("type", message)
        if promote(t, type_of(t, x), wanted).dtype != wanted.dtype:
            raise t.error("type", f"`{name}` must be {wanted}, not {type_of(t, x)}", "cast it")
        return adopt(t, x, wanted)

    operands, result = [operand(*item) for item in given.items()], declared("return")
    op = t.insert(kind, operands, [VALUE_TYPES[result.dtype]] if result else [])
    t.effects += not op.has_trait(NoMemoryEffect)
    return result and Value(t, op.results[0], result)
