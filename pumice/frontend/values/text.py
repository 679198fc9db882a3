"""The text of f-strings and messages.

The kernel only passes numbers on, and Python formats them.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import i64
from xdsl.ir import SSAValue

from pumice.dialects.types import INTEGERS, bit_width, is_integer
from pumice.dialects.writer import verbatim
from pumice.frontend.values import objects
from pumice.frontend.values.compound.aggregates import Aggregate, Complex, Record, Vector
from pumice.frontend.values.compound.launch_axes import read_axes
from pumice.frontend.values.compound.lists import List
from pumice.frontend.values.compound.members import IntMember, Member, code_of, possible
from pumice.frontend.values.scalars.conversions import cast, type_of
from pumice.frontend.values.scalars.value import Value, describe
from pumice.frontend.values.trace import Trace
from pumice.language.dtypes import is_number
from pumice.language.names import Axes
from pumice.language.python.classes import VALUE_CLASSES, first_defined, items_of
from pumice.plan.artifact import FAULT_VALUES, IMAGINARY, Message
from pumice.plan.texts import choice_type

_FORMATTING = ("__format__", "__str__", "__repr__")


@dataclass(frozen=True, eq=False)
class Text:
    """A template for `str.format`, with the words that fill it and their types."""

    DESCRIPTION = "a string that depends on the run"

    template: str = ""
    words: tuple[SSAValue, ...] = ()
    types: tuple[str, ...] = ()

    def __add__(self, other: Text) -> Text:
        return Text(
            self.template + other.template, self.words + other.words, self.types + other.types
        )

    def simplified(self) -> Text | str:
        """Return this text as a plain string, if no run-time number is in it."""
        return self if self.words else self.template.format()


@dataclass(frozen=True, eq=False)
class ChosenText(Text):
    """One of some constants, such as the names of an enum's members, which `code` chooses."""

    code: Any = None
    options: tuple[tuple[Any, object], ...] = ()


def plain(text: str) -> Text:
    return Text(verbatim(text))


def joined(separator: str, texts: Iterable[Text]) -> Text:
    parts = [part for text in texts for part in (plain(separator), text)]
    return sum(parts[1:], Text())


def chosen(code: Any, texts: Mapping[Any, object]) -> Text:
    """Return the one of some texts that a run-time integer chooses."""
    type = choice_type({key: str(x) for key, x in texts.items()})
    return ChosenText("{}", (code.ssa,), (type,), code, tuple(texts.items()))


def _word(t: Trace, x: object) -> SSAValue:
    """Return the bits of a number in a 64-bit word."""
    bits = cast(t, x, type_of(t, x).dtype)
    if not is_integer(bits.type):
        bits = t.convert(arith.BitcastOp, bits, INTEGERS[bit_width(bits.type)])
    return t.resize(bits, i64, signed=False)


def show(t: Trace, x: object, conversion: str = "", spec: str = "") -> Text:
    """Return the text that `f"{x!conversion:spec}"` gives."""
    field = f"{{{conversion and '!'}{conversion}{spec and ':'}{spec}}}"
    x = read_axes(t, x) if isinstance(x, Axes) else x
    if isinstance(x, Member) or (isinstance(x, IntMember) and _has_names(x, conversion)):
        x = ChosenText(code=code_of(x), options=tuple((code_of(y), y) for y in possible(t, x.enum)))
    if isinstance(x, ChosenText):
        return chosen(x.code, {k: show(t, y, conversion, spec).simplified() for k, y in x.options})
    if own := first_defined(type(x), _FORMATTING):
        if not objects.is_python_object(x):
            raise t.error("format", f"a kernel cannot run the `{own}` of {describe(x)}")
        if isinstance(x, (*VALUE_CLASSES, Enum)):
            return plain(objects.evaluate(t, str.format, field, x))
    try:
        if isinstance(x, Value | Complex):
            parts = x.parts if isinstance(x, Complex) else (x,)
            scalar = type_of(t, parts[0])
            types = (str(scalar) if scalar.weak else f"numpy.{scalar}", IMAGINARY)[: len(parts)]
            Message(field, types, None).format([0] * len(parts))
            return Text(field, tuple(_word(t, part) for part in parts), types)
        if is_number(x) or x is None or isinstance(x, str | range | np.dtype | Enum):
            return plain(field.format(x))
    except (ValueError, TypeError, IndexError, KeyError) as error:
        raise t.error("format", f"{describe(x)} cannot be formatted so: {error}") from None
    if spec or not isinstance(x, Text | tuple | List | Aggregate):
        raise t.error("format", f"a kernel cannot format {describe(x)}{' so' if spec else ''}")
    if isinstance(x, Text):
        return x
    if isinstance(x, List):
        return plain("[") + joined(", ", (show(t, part, "r") for part in x.items)) + plain("]")
    if isinstance(x, tuple) and (names := getattr(type(x), "_fields", None)):
        pairs = zip(names, items_of(x), strict=True)
        fields = joined(", ", (plain(f"{name}=") + show(t, part, "r") for name, part in pairs))
        return plain(f"{type(x).__name__}(") + fields + plain(")")
    if isinstance(x, tuple):
        x = items_of(x)
        return (
            plain("(")
            + joined(", ", (show(t, part, "r") for part in x))
            + plain(",)" if len(x) == 1 else ")")
        )
    if not isinstance(x, Vector):
        return _field(t, x)
    name = ("vec", "mat")[len(x.shape) - 1]
    return plain(f"{name}(") + joined(", ", (show(t, part, "s") for part in x.parts)) + plain(")")


def _has_names(x: IntMember, conversion: str) -> bool:
    """Return whether the text of an `IntEnum` may be anything but that of its number."""
    is_number = x.enum.__str__ is int.__repr__ and not first_defined(x.enum, _FORMATTING)
    return not is_number or conversion in ("r", "a")


def _field(t: Trace, x: object) -> Text:
    """Return the text of a record, or of a part of one, as NumPy prints it."""
    if not isinstance(x, Record | Vector | tuple):
        return show(t, x, "s")
    items = x if isinstance(x, tuple) else x.parts
    inside = joined(", ", (_field(t, item) for item in items))
    if isinstance(x, Record):
        return plain("(") + inside + plain(",)" if len(items) == 1 else ")")
    return plain("[") + inside + plain("]")


def within_limit(t: Trace, text: Text) -> Text:
    if len(text.words) > FAULT_VALUES:
        raise t.error(
            "too-large", f"one message holds {FAULT_VALUES} numbers, not {len(text.words)}"
        )
    return text
