"""The text of an expression, with what C makes of it.

The IR's integers are signless and wrap. C leaves signed overflow undefined and promotes narrow
types, so each expression knows whether C reads it as unsigned, and is cast where that matters.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute


class Binds(IntEnum):
    """How tightly an expression binds. The bit operators count as loose, so they get brackets."""

    CHOICE, OR, AND, BITS, COMPARISON, SUM, PRODUCT, PREFIX, ATOM = range(9)


class Expression(NamedTuple):
    text: str
    type: Attribute
    binds: Binds = Binds.ATOM
    unsigned: bool = False
    literal: int | None = None
    """Its signed value, if it is an integer literal."""

    def within(self, binds: int) -> str:
        """Return the text, bracketed unless it binds at least so tightly."""
        return self.text if self.binds >= binds else f"({self.text})"


class Infix(NamedTuple):
    symbol: str
    binds: Binds
    unsigned: bool | None = None
    """How the operator must read its operands, if that matters."""


_BRACKETED_BELOW = {Binds.BITS: Binds.PREFIX, Binds.COMPARISON: Binds.SUM, Binds.OR: Binds.BITS}
"""Operators whose operands get more brackets than C needs, since few remember their precedence."""


def join(a: Expression, infix: Infix, b: Expression, type: Attribute) -> Expression:
    tight = _BRACKETED_BELOW.get(infix.binds)
    text = f"{a.within(tight or infix.binds)} {infix.symbol} {b.within(tight or infix.binds + 1)}"
    return Expression(text, type, infix.binds, a.unsigned and type != i1)


def call(
    function: str, operands: Sequence[Expression], type: Attribute, unsigned: bool = False
) -> Expression:
    text = f"{function}({', '.join(x.text for x in operands)})"
    return Expression(text, type, Binds.ATOM, unsigned)


def negated(condition: Expression) -> Expression:
    return Expression(f"!{condition.within(Binds.PREFIX)}", i1, Binds.PREFIX)
